//! One real CLI for the tests that need nothing of it but a session. Starting one takes a second of CPU.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::LazyLock;

use super::home::{Home, ROOT};

/// The CLI ends, and its home goes, when the tests' process closes this shell's stdin.
const SCRIPT: &str = r#"
    perl -e 'setpgrp; exec @ARGV' copilot --server --host 127.0.0.1 --port 0 --no-auto-update --no-remote --no-remote-export </dev/null &
    read -r _
    kill -KILL -$!
    rm -rf "$HOME"
"#;

static PORT: LazyLock<(String, Child)> = LazyLock::new(|| {
    let home = std::mem::ManuallyDrop::new(Home::new());
    let mut command = home.command("sh");
    command.args(["-c", SCRIPT]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut shell = command.spawn().unwrap();
    let mut lines = BufReader::new(shell.stdout.take().unwrap()).lines().map_while(Result::ok);
    let port =
        lines.find_map(|line| Some(line.split_once("listening on port ")?.1.trim().to_owned()));
    std::thread::spawn(move || lines.count());
    (port.expect("the shared CLI did not start"), shell)
});

impl Home {
    /// The CLI is not this home's: it sees none of its settings or variables, and a test can't stop it.
    pub fn with_shared_cli() -> Self {
        let mut home = Home::new();
        home.environment.insert("SHARED_CLI_PORT", PORT.0.clone());
        home.environment.insert("COPILOT_CLI_PATH", format!("{ROOT}/tests/support/shared_cli.cjs"));
        home
    }
}
