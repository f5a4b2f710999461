//! The protocol has no hook for a command's output, so a bound agent gets a script in place of its shell.
//! That runs each command under `copilot-ask filter`.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs, io};

use super::profiles::{Profile, ShellHook};
use crate::context::{Gate, Workspace};
use crate::platform::{files, os};
use crate::policy::shell::literal;

/// Unset where another program holds this crate as a library.
pub static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
/// Only a crash leaves a script behind.
const MAX_AGE: Duration = Duration::from_secs(24 * 3600);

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
