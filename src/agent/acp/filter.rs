//! The protocol has no hook for a command's output, so a bound agent gets a script in place of its shell.
//! That runs each command under this program, which prints only what passes the gate.
//!
//! The program has a gate of its own, since an agent's sandbox would keep it from reaching the backend.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs, io};

use super::profiles::{Profile, ShellHook};
use crate::config::Settings;
use crate::context::{Gate, Passed, TextKind, Workspace};
use crate::platform::capture::Capture;
use crate::platform::{files, os, subprocess};
use crate::policy::diffs::COLOUR;
use crate::policy::shell::literal;

/// Unset where another program holds this crate as a library.
pub static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
/// Only a crash leaves a script behind.
const MAX_AGE: Duration = Duration::from_secs(24 * 3600);
/// Once a command has ended, Gemini reads its terminal only once more, and drops the rest.
const ONE_READ_BYTES: usize = 2000;
const TIME_TO_READ: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct FilterOptions {
    root: PathBuf,
    state: PathBuf,
    /// A pattern of the `secrets` option.
    #[arg(long)]
    secret: Vec<String>,
    /// A secret file that the user has let the output show.
    #[arg(long)]
    show: Vec<PathBuf>,
    program: String,
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

/// One agent's script. Dropping this deletes it.
pub struct Filter {
    program: &'static Path,
    folder: PathBuf,
    pub hook: ShellHook,
}

impl Filter {
    /// It blocks.
    pub fn new(profile: &Profile, state: &Path) -> Option<Self> {
        let program = PROGRAM.get().filter(|_| os::SHELL == os::Shell::Bash)?;
        let folder = state.join("shells").join(uuid::Uuid::new_v4().to_string());
        Some(Filter { program, hook: (profile.hook_shell)(&folder.join("bash"))?, folder })
    }

    /// Before each command, so that it has the current settings and approvals. It blocks.
    pub fn write(&self, gate: &Gate, shown: &[PathBuf]) -> io::Result<()> {
        let path = env::var_os("PATH").unwrap_or_default();
        let mut candidates = env::split_paths(&path).map(|it| it.join("bash"));
        let bash = candidates.find(|it| it.is_absolute() && it.is_file());
        let bash = bash.ok_or(io::Error::other("bash is not on the PATH"))?;
        let Workspace { root, state, .. } = &*gate.workspace;
        let mut words = vec![self.program.display().to_string(), "filter".to_owned()];
        words.extend([root, state].map(|it| it.display().to_string()));
        words.extend(gate.settings.get().secrets.added.iter().map(|it| format!("--secret={it}")));
        words.extend(shown.iter().map(|it| format!("--show={}", it.display())));
        let filter = words.iter().map(|it| literal(it)).collect::<Vec<_>>().join(" ");
        let script = format!(
            "#!{}\n{}\nexec {filter} \"$1\" -- \"${{@:2}}\"\n",
            bash.display(),
            self.hook.script
        );
        files::remove_older(&state.join("shells"), MAX_AGE);
        let file = files::unfinished(&self.folder, script.as_bytes())?.into_temp_path();
        os::set_mode(&file, 0o700)?;
        Ok(file.persist(self.folder.join("bash"))?)
    }
}

impl Drop for Filter {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// Returns the command's exit code.
pub async fn run(options: FilterOptions) -> io::Result<u8> {
    let FilterOptions { root, state, secret, show, program, arguments } = options;
    let secrets = secret.try_into().map_err(io::Error::other)?;
    let gate = Gate::new(Workspace::new(root, &state), Settings { secrets, ..Settings::default() });
    // The command may change the files that hold the values.
    gate.pass("", TextKind::Output, &[]).await;
    let mut command = subprocess::program(&program);
    command.args(arguments);
    // A signal to the whole group, as from `kill 0`, must not take the last output with it.
    let _ignored = os::interruption();
    let mut capture = Capture::start(command)
        .map_err(|error| io::Error::other(format!("`{program}` can't start ({error})")))?;
    let mut stdout = os::unbuffered_stdout()?;
    let mut held = String::new();
    let mut untold = Passed::default();
    let mut known = HashSet::new();
    let mut printed = 0;
    let mut is_last = false;
    while !is_last {
        let piece;
        (piece, is_last) = capture.next().await;
        if piece.is_empty() && !is_last {
            continue;
        }
        // A colour could split a value.
        held += &COLOUR.replace_all(&piece, "");
        let Passed { mut text, withheld } = gate.pass_start(&mut held, is_last, &show).await;
        untold.withheld.extend(withheld.into_iter().filter(|it| known.insert(it.why_withheld())));
        // After the next whole line, since a command that is killed has no end to put them at.
        if !untold.withheld.is_empty() && (is_last || text.ends_with('\n')) {
            text += &(std::mem::take(&mut untold).notes() + "\n");
        }
        printed += text.len();
        stdout.write_all(text.as_bytes())?;
    }
    if stdout.is_terminal() && printed > ONE_READ_BYTES {
        tokio::time::sleep(TIME_TO_READ).await;
    }
    capture.exit_code().await
}
