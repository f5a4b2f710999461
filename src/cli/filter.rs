//! Runs an ACP agent's command, and prints only what passes the gate.
//!
//! It has a gate of its own, since an agent's sandbox would keep it from reaching the backend.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

use crate::config::Settings;
use crate::context::{Gate, Passed, Workspace};
use crate::platform::capture::Capture;
use crate::platform::{os, subprocess};
use crate::policy::diffs::COLOUR;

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

/// Returns the command's exit code.
pub async fn run(options: FilterOptions) -> io::Result<u8> {
    let FilterOptions { root, state, secret, show, program, arguments } = options;
    let secrets = secret.try_into().map_err(io::Error::other)?;
    let gate = Gate::new(Workspace::new(root, &state), Settings { secrets, ..Settings::default() });
    // The command may change the files that hold the values.
    gate.values().await;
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
