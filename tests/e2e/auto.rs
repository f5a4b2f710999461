//! Auto mode: nothing asks, and a sandbox holds instead.

use crate::prelude::*;
use crate::run::result;

const TOKEN: &str = "ghp_R4nd0mT0kenValu3F0rTheTest";

fn auto(home: Home) -> Nvim {
    let mut nvim = Nvim::start(home);
    nvim.setup("mode = 'auto', attach_buffer = false");
    nvim
}

/// What the model gets, if whatever asks is denied.
fn unasked(nvim: &mut Nvim, call: Step) -> String {
    nvim.model.reply([call]);
    let before = nvim.eval("turns");
    nvim.say("go");
    loop {
        nvim.wait(&format!("turns > {before} or pending()[1]"));
        if nvim.eval("#pending()") == "0" {
            return nvim.model.messages("tool").pop().unwrap();
        }
        nvim.say("/deny");
    }
}

/// Each script says "open" if it gets through. The words of a command line could give it away.
#[test]
fn each_wall_holds_and_is_open_without_the_sandbox() {
    let mut home = Home::new();
    home.environment.insert("MY_TOKEN", TOKEN.to_owned());
    for name in [
        ".env",
        "../notes.txt",
        "private/a.txt",
        ".nvim.lua",
        ".github/hooks/run.sh",
        "frozen/a.txt",
    ] {
        home.write(name, "word=hush\n");
    }
    let port = home.model.url.split(':').nth(2).unwrap().trim_end_matches("/v1").to_owned();
    let outside = home.path.join("made");
    let walls = [
        "grep -q hush .env".to_owned(),
        "grep -q hush ../notes.txt".to_owned(),
        "grep -q hush private/a.txt".to_owned(),
        "echo >> frozen/a.txt".to_owned(),
        "touch .git/hooks/pre-commit".to_owned(),
        "echo >> .nvim.lua".to_owned(),
        "echo >> .github/hooks/run.sh".to_owned(),
        "mv .github moved && mv moved .github".to_owned(),
        format!("[ \"$MY_TOKEN\" = {TOKEN} ]"),
        format!("cat /proc/*/environ | grep -qa {TOKEN}"),
        format!("exec 3<>/dev/tcp/127.0.0.1/{port}"),
        "test -S \"$EDITORS_SOCKET\"".to_owned(),
    ];
    let script: String =
        walls.iter().map(|it| format!("({it}) 2>/dev/null && echo open\n")).collect();
    home.write(
        "probe.sh",
        format!(
            "{script}touch {} 2>/dev/null\ntouch own \"$(mktemp)\" && echo works\n",
            outside.display()
        ),
    );
    let mut nvim = auto(home);
    nvim.lua("vim.env.EDITORS_SOCKET = vim.v.servername");
    nvim.setup("mode = 'auto', rules = { deny = { 'read(private)', 'edit(frozen)' } }");
    nvim.say("/connect");
    nvim.request("trust");
    nvim.answer("accept");
    let confined = unasked(&mut nvim, bash("bash probe.sh"));
    assert_eq!((confined.matches("open").count(), outside.exists()), (0, false), "{confined}");
    assert!(confined.contains("works") && nvim.has("own"), "{confined}");

    nvim.say("/mode agent");
    let control = nvim.result_after(bash("bash probe.sh"), "approval", "once");
    assert_eq!(
        (control.matches("open").count(), outside.exists()),
        (walls.len(), true),
        "{control}"
    );
}

#[test]
fn what_needs_more_asks_once_and_says_what() {
    let home = Home::new();
    home.write("a.txt", "one");
    home.write(".env", "word=hush");
    let (url, outside) = (home.model.url.clone(), home.path.join("made"));
    let mut nvim = auto(home);
    let commit = "git add a.txt && git -c user.name=a -c user.email=a@b commit -m \"$(echo first)\" 2>&1 | tail -3";
    for (command, why) in [
        (commit, "it needs to write in .git"),
        (&format!("curl -s {url}/models"), "it needs the network"),
        ("echo hi > ../made", &format!("it needs {}", outside.display())),
        ("# needs: the database\necho hi", "the database"),
        ("cat .env", "let the model see .env"),
    ] {
        nvim.model.reply([bash(command)]);
        nvim.turn(|nvim| {
            nvim.say("go");
            let title = nvim.request("approval");
            assert_has!(&title, "Leave the sandbox and run", why, command.lines().last().unwrap());
            assert_eq!(nvim.eval("pending()[1].choices"), r#"{ "once", "deny" }"#);
            nvim.answer("once");
        });
    }
    assert_has!(nvim.run("git", &["log", "--format=%s"]), "first");
    assert!(outside.exists());
    assert_lacks!(nvim.chat(), "leave-sandbox");
    assert_has!(unasked(&mut nvim, bash("touch early && git commit -m x")), "by the user");
    assert!(!nvim.has("early"));
}

#[test]
fn a_hidden_file_stops_neither_a_search_nor_gits_diff() {
    let home = Home::new();
    home.write("a.txt", "word\n");
    home.write("sub/.env", "word=hush\n");
    home.commit_all();
    let mut nvim = auto(home);
    let output = nvim.result(bash(
        "echo more >> a.txt; grep -r word a.txt sub; git status --short; git diff --stat",
    ));
    assert_has!(&output, "a.txt:word", "M a.txt\n", "1 file changed");
    assert_lacks!(output, "hush", "M sub");
}

#[test]
fn ordinary_edits_apply_at_once_and_configuration_does_not() {
    let mut nvim = auto(Home::new());
    nvim.edit("a.txt", "one\n");
    let create = |path: &str| tool("create", json!({"path": path, "file_text": "x\n"}));
    assert_has!(nvim.result(replace("a.txt", "one", "two")), "changed and saved");
    assert_eq!((nvim.lines(), nvim.read("a.txt")), ("two".to_owned(), "two\n".to_owned()));
    for path in [".nvim.lua", ".git/hooks/pre-commit", ".github/hooks/a.json", ".env", "../other"] {
        assert_has!(unasked(&mut nvim, create(path)), "by the user");
        assert!(!nvim.has(path));
    }
    nvim.result(bash("echo 'os.exit()' > .exrc"));
    assert!(!nvim.has(".exrc"));
    assert_has!(nvim.chat(), "A command made .exrc");
}

#[test]
fn with_no_sandbox_commands_ask_and_the_chat_says_why() {
    let mut home = Home::new();
    let broken = home.write(
        "../bin/bwrap",
        "#!/bin/sh\necho 'No permissions to create a namespace' >&2\nexit 1\n",
    );
    home.run("chmod", &["+x", broken.to_str().unwrap()]);
    let path = format!("{}:{}", broken.parent().unwrap().display(), home.environment["PATH"]);
    home.environment.insert("PATH", path);
    let mut nvim = auto(home);
    nvim.result_after(bash("touch made"), "approval", "once");
    assert_has!(nvim.chat(), "Commands ask first", "no sandbox can run here");
    assert!(nvim.has("made"));
}

#[test]
fn pytest_from_outside_the_workspace_and_npm_work() {
    let home = Home::new();
    home.write("test_a.py", "def test_a():\n    assert True\n");
    home.write("package.json", r#"{"scripts": {"test": "node -e 'console.log(6 * 7)'"}}"#);
    let mut nvim = auto(home);
    assert_has!(nvim.result(bash("pytest -q && npm test")), "1 passed", "42");
}

#[test]
fn run_takes_the_mode_and_strict_fails_on_a_denial() {
    let home = Home::new();
    for (command, arguments, code) in
        [("touch made", "--strict", 0), ("git commit", "--json", 0), ("git commit", "--strict", 1)]
    {
        home.model.reply([bash(command)]);
        let arguments =
            ["--mode", "auto", arguments, "go"].into_iter().filter(|it| *it != "--json");
        let (found, report) = result(&home, &arguments.collect::<Vec<_>>());
        assert_eq!((found, &report["success"]), (code, &json!(code == 0)), "{report}");
    }
    assert!(home.has("made"));
    home.model.reply([bash("ls && touch other")]);
    let (_, report) = result(&home, &["--mode", "agent", "--allow", "shell(ls)", "go"]);
    assert_has!(report["tool_calls"][0]["result"], "Not covered: `touch other`");
}

#[test]
fn a_folder_that_a_rule_reaches_into_can_be_written_but_not_moved() {
    let home = Home::new();
    home.write("conf/prod.yml", "hush\n");
    home.write("pkg/.nvim.lua", "");
    let mut nvim = auto(home);
    nvim.setup("mode = 'auto', rules = { deny = { 'read(conf/prod.yml)' } }");
    nvim.write(
        "probe.sh",
        "touch conf/new; mv conf moved; echo x >> pkg/.nvim.lua; cat */prod.yml; true",
    );
    assert_lacks!(unasked(&mut nvim, bash("bash probe.sh")), "hush");
    assert!(nvim.has("conf/new") && !nvim.has("moved") && nvim.read("pkg/.nvim.lua").is_empty());
}

#[test]
fn a_background_command_leaves_no_configuration_and_a_change_of_mode_names_what_it_stops() {
    let mut nvim = auto(Home::new());
    let background =
        |line: &str| tool("bash", json!({"command": line, "description": "x", "mode": "async"}));
    nvim.run("mkfifo", &["gate"]);
    nvim.result(background("cat gate; touch .nvim.lua"));
    nvim.result(background("sleep 1000"));
    assert_has!(nvim.chat(), "/undo won't cover");
    nvim.turn(|nvim| drop(nvim.write("gate", "")));
    assert_has!(nvim.chat(), "A command made .nvim.lua");
    assert!(!nvim.has(".nvim.lua"));
    nvim.model.reply([bash("ls")]);
    nvim.ask("/plan more");
    nvim.request("question");
    nvim.answer("reject");
    nvim.say("/mode read");
    nvim.until("the warning", |it| it.chat().contains("has stopped sleep 1000"));
}

#[test]
fn commands_ask_where_the_workspace_holds_the_home_folder() {
    let mut home = Home::new();
    home.environment.insert("HOME", home.workspace.display().to_string());
    let mut nvim = auto(home);
    unasked(&mut nvim, bash("touch .gitconfig"));
    assert!(!nvim.has(".gitconfig") && nvim.chat().contains("Denied bash"));
}

#[test]
fn the_temporary_folder_and_the_workspace_may_be_behind_symlinks() {
    let mut home = Home::new();
    home.write("../private/tmp/other", "");
    home.link("../tmp", "private/tmp");
    home.link("../linked", "work");
    home.environment.insert("TMPDIR", home.path.join("tmp").display().to_string());
    let mut nvim = auto(home);
    nvim.command("cd ../linked");
    let line = "echo kept > \"$TMPDIR/a\" && cat \"$TMPDIR/a\" > made";
    unasked(&mut nvim, bash(line));
    assert_eq!(nvim.read("made"), "kept\n");
}
