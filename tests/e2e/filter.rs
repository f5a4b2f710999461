//! A bound ACP agent's commands pass the gate. Every secret holds "hush".

use crate::prelude::*;

pub const OPTIONS: &str =
    "mode = 'agent', secrets = { \"o'dd.txt\" }, rules = { allow = { 'shell(*)' } }";

pub fn add_secrets(home: &mut Home) {
    home.environment.insert("DEPLOY_TOKEN", "hush-e5d1a7c390".into());
    home.write(".env", "API_KEY=hush-0ld91b3aa\n");
    home.write("app.py", "DEBUG = False\n");
    home.commit_all();
    home.write(".env", "API_KEY=hush-4f9a81c2d7\n# hush, a comment\n");
    home.write("o'dd.txt", "PASSWORD=hush-77b2e90c1\n");
    home.write("app.py", "DEBUG = True\n");
    let folder = home.write("k8s-e2e-5c1/empty", "").with_file_name("");
    home.environment.insert("FIRST_PWD", folder.components().as_path().display().to_string());
}

pub fn check(nvim: &mut Nvim, run: impl Fn(&str) -> Step) {
    let mut result = |line: &str| nvim.result(run(line));
    assert_has!(result("git diff"), "+DEBUG = True", ".env withheld");
    let failed = result("cat .env o*.txt | grep = >&2; exit 7");
    assert_has!(&failed, "API_KEY=******", "PASSWORD=******");
    assert_has!(failed.to_lowercase().replace(':', ""), "exit code 7");
    assert_has!(result("for i in $(seq 300); do head -1 .env; seq 1000; done"), "API_KEY=******");
    assert_has!(result("head -c 14 .env; sleep 2; tail -c +15 .env | head -1"), "KEY=******");

    let key = "echo -----BEGIN PRIVATE KEY-----; for i in 1 2 3; do printf 'hu%s%060d\\n' sh 1; sleep 0.2; done";
    assert_has!(result(key), "a private key withheld");
    assert_has!(result("cd k8s-e2e-5c1 && pwd"), "/work/k8s-e2e-5c1");
    assert_has!(result("grep --color=always 4f9a .env"), "API_KEY=******");
    assert_has!(
        result("head -1 .env | tr '\\n' ' '; printf 12; sleep 0.3; echo 34"),
        "****** 1234"
    );
    assert_has!(result("trap 'kill 0' EXIT; echo $((6 * 7)) pears"), "42 pears");

    // Only what the model sees is masked, and a server outlives the command that starts it.
    result("bash -c 'cat .env' > saved.env; mkfifo go gone");
    result("trap '' HUP; (read < go; echo alive; echo yes > gone) &");
    assert_has!(result("echo > go; cat gone"), "yes");
    assert_eq!(nvim.read("saved.env"), nvim.read(".env"));
    assert_lacks!(nvim.model.everything(), "hush");
    assert_has!(nvim.chat(), "In the result of", ".env withheld: it may hold secrets");
}

fn gemini(options: &str) -> Nvim {
    let mut home = Home::new();
    // It then passes on only a few variables.
    home.environment.insert("GITHUB_SHA", "1".into());
    add_secrets(&mut home);
    let mut nvim = Nvim::start(home);
    nvim.setup(&format!("agent = 'gemini', {options}"));
    nvim
}

fn run(line: &str) -> Step {
    tool("run_shell_command", json!({"command": line}))
}

#[test]
fn geminis_commands_show_no_secret_and_work_as_ever() {
    let mut nvim = gemini(OPTIONS);
    check(&mut nvim, run);
    let crash = "python3 -c 'import os; print(6 * 7, \"apples\"); os._exit(1)'";
    assert_has!(nvim.result(run(crash)), "42 apples");
    assert_has!(nvim.result(run("git grep -h 4f9a")), "API_KEY=******");
}

#[test]
fn an_approval_that_names_a_secret_file_shows_it_once() {
    let mut nvim = gemini("mode = 'agent'");
    assert_has!(nvim.result_after(run("cat .env"), "approval", "once"), "hush-4f9a81c2d7");
    assert_has!(nvim.result_after(run("git diff .env"), "approval", "once"), "+API_KEY=hush");
    assert_has!(nvim.result_after(run("grep -r API_KEY ."), "approval", "once"), "API_KEY=******");
}

#[test]
fn a_pause_after_a_diff_that_starts_a_key_shows_none_of_it() {
    let mut nvim = gemini(OPTIONS);
    let key = format!("-----BEGIN PRIVATE KEY-----\n {}", "Ab1+".repeat(16));
    let diff =
        format!("--- a/old.env\n+++ b/old.env\n@@ -1,3 +1,3 @@\n {key}\n-A=hush\n+A=b\nover\n");
    nvim.write("../change", diff);
    assert_has!(nvim.result(run("cat ../change; sleep 0.5")), "old.env withheld");
    assert_lacks!(nvim.model.everything(), "hush");
}

#[test]
fn a_command_that_cant_be_filtered_does_not_run() {
    let mut nvim = gemini(OPTIONS);
    nvim.write("../.local/state/nvim/copilot-ask/shells", "");
    nvim.result(run("touch ran"));
    assert_has!(nvim.chat(), "✗ Denied", "masks its output can't be written");
    assert!(!nvim.has("ran"));
}
