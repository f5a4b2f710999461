//! These run on every system, and under Wine.

use std::time::Duration;
use std::{env, fs};

use tokio::io::{AsyncBufReadExt, BufReader};

use super::paths::{canonicalize, resolve};
use super::processes::Processes;
use super::subprocess;

const PATIENCE: Duration = Duration::from_secs(60);

async fn printed(mut command: tokio::process::Command) -> String {
    let output = subprocess::output(&mut command, 1000).await.unwrap().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[tokio::test]
async fn a_shell_gets_its_line_with_the_quotes() {
    let expected = if cfg!(windows) { r#""a  b" c"# } else { "a  b c" };
    assert_eq!(printed(subprocess::shell(r#"echo "a  b" c"#)).await, expected);
}

#[cfg(windows)]
#[tokio::test]
async fn a_program_is_found_as_npm_installs_it() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("tool.cmd"), "@echo started %1\r\n").unwrap();
    let mut command = subprocess::command(folder.path().join("tool").to_str().unwrap());
    command.arg("--server");
    assert_eq!(printed(command).await, "started --server");
}

#[test]
fn a_path_resolves_to_the_form_that_other_programs_use() {
    let folder = tempfile::tempdir().unwrap();
    let root = canonicalize(folder.path()).unwrap();
    fs::write(root.join(".npmrc"), "").unwrap();
    assert!(!root.to_string_lossy().starts_with(r"\\?\"));
    assert_eq!(resolve(&folder.path().join("new/../new/a")), root.join("new").join("a"));
    if cfg!(windows) {
        assert_eq!(resolve(&root.join(".npmrc.")), root.join(".npmrc"));
        assert_eq!(resolve(&root.join(".NPMRC")), root.join(".npmrc"));
    }
}

/// The test below runs this as an agent, and as a command of that agent.
#[test]
#[ignore = "a part of another test"]
fn stand_in() {
    if env::var_os("IS_COMMAND").is_none() {
        let mut command = stand_in_command().into_std();
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        assert!(!command.env("IS_COMMAND", "1").status().unwrap().success());
    } else {
        println!("\nrunning");
        std::thread::sleep(2 * PATIENCE);
    }
}

fn stand_in_command() -> tokio::process::Command {
    let mut command = subprocess::command(env::current_exe().unwrap().to_str().unwrap());
    command.args(["--ignored", "--nocapture", "--exact", "platform::tests::stand_in"]);
    command
}

#[tokio::test]
async fn killing_an_agent_ends_its_commands() {
    let (_stdin, stdout, peer) = Processes::default().spawn(stand_in_command(), false).unwrap();
    let mut lines = BufReader::new(stdout).lines();
    while lines.next_line().await.unwrap().unwrap() != "running" {}
    peer.kill().await;
    // The pipe stays open while either lives.
    let closed = async { while lines.next_line().await.is_ok_and(|it| it.is_some()) {} };
    tokio::time::timeout(PATIENCE, closed).await.unwrap();
}

/// Claude Code's launcher leaves like this.
#[cfg(unix)]
#[tokio::test]
async fn an_agent_gets_to_save_after_its_launcher_has_left() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = subprocess::shell("cat; { sleep 0.1; echo saved > session; } &");
    command.current_dir(&folder);
    let (stdin, _stdout, peer) = Processes::default().spawn(command, false).unwrap();
    peer.stop.cancel();
    drop(stdin);
    peer.end().await;
    assert_eq!(fs::read_to_string(folder.path().join("session")).unwrap(), "saved\n");
}
