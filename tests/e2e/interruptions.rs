//! How often one rename asks, and the approvals that learn.

use crate::prelude::*;

const FILES: usize = 10;
const COMMANDS: [&str; 11] = [
    "git status --short && git --no-pager log --oneline -5",
    "ls tests docs | head -60",
    "head -30 CHANGES.rst",
    "pytest -q tests/test_helpers.py 2>&1 | tail -20",
    "pytest -q tests/test_helpers.py -k flag 2>&1 | tail -20",
    "pytest -x tests 2>&1 | tail -5",
    "pytest -q",
    "grep -rn \"get_debug_flag\" src tests --include=\"*.py\"",
    "ruff check --fix src tests",
    "ruff format --check src tests",
    "git --no-pager diff --stat",
];

fn project() -> Home {
    let home = Home::new();
    (0..FILES).for_each(|it| drop(home.write(format!("src/m{it}.py"), "first = 0\nsecond = 0\n")));
    home.write("tests/test_helpers.py", "def test_flag():\n    assert True\n");
    home.write("tests/apps/.env", "FOO=env\n");
    home.write("docs/index.rst", "Docs\n");
    home.write("CHANGES.rst", "Changes\n");
    home.write(".gitignore", "__pycache__\n");
    home.commit_all();
    home
}

/// Plays the rename, and takes the widest choice on offer. Returns what was asked.
fn rename(nvim: &mut Nvim, mode: &str, model: &str) -> Vec<String> {
    nvim.run("git", &["checkout", "-q", "."]);
    nvim.setup(&format!("mode = '{mode}', model = '{model}'"));
    let edit = |number: usize| {
        let (path, name) = (
            format!("src/m{}.py", number % FILES),
            if number < FILES { "first" } else { "second" },
        );
        match model.starts_with("gpt") {
            true => tool(
                "apply_patch",
                json!({"input": format!("*** Begin Patch\n*** Update File: {path}\n@@\n-{name} = 0\n+{name} = 1\n*** End Patch")}),
            ),
            false => replace(&path, &format!("{name} = 0"), &format!("{name} = 1")),
        }
    };
    let root = nvim.workspace.display().to_string();
    let commands = COMMANDS.map(|it| vec![bash(&format!("cd {root} && {it}"))]);
    let edits = [0..4, 4..7, 7..11, 11..14, 14..16]
        .map(|it| it.map(edit).chain([view("CHANGES.rst")]).collect());
    let replies = commands[..3].iter().chain(&edits).chain(&commands[3..]).cloned();
    [vec![grep("first"), view("src/m0.py")]]
        .into_iter()
        .chain(replies)
        .for_each(|it| nvim.model.reply(it));
    let mut asked = Vec::new();
    let before = nvim.eval("turns");
    nvim.say("/new rename it");
    loop {
        nvim.wait(&format!("turns > {before} or pending()[1]"));
        if nvim.eval("#pending()") == "0" {
            break;
        }
        asked.push(nvim.eval("pending()[1].title"));
        let choice = nvim.eval("pending()[1].choices[#pending()[1].choices - 1]");
        nvim.answer(&choice);
    }
    assert_eq!(nvim.read("src/m5.py"), "first = 1\nsecond = 1\n");
    assert_has!(nvim.model.last_request(), "1 passed", "10 files changed");
    assert_has!(nvim.chat(), "Changed 10 files", "src/m0.py +2 -2");
    asked
}

fn counts(model: &str) {
    let mut nvim = Nvim::start(project());
    assert_eq!(rename(&mut nvim, "auto", model), [""; 0]);
    let first = rename(&mut nvim, "agent", model);
    assert_eq!(first.len(), 9, "{first:#?}");
    let mut nvim = Nvim::start(nvim.quit());
    assert_eq!(
        rename(&mut nvim, "agent", model),
        ["Change src/m0.py, src/m1.py, src/m2.py, src/m3.py"]
    );
    assert_lacks!(nvim.run("git", &["status", "--short"]), "??");
}

#[test]
fn a_rename_with_edit_calls_asks_0_then_9_then_1_times() {
    counts("claude-sonnet-4.5");
}

#[test]
fn a_rename_with_patches_asks_0_then_9_then_1_times() {
    counts("gpt-5.4");
}

#[test]
fn a_saved_rule_shows_first_covers_no_secret_and_can_be_removed() {
    let mut nvim = Nvim::agent("");
    nvim.write("a.txt", "one");
    nvim.write(".env", "hush");
    nvim.write("../other", "far");
    nvim.model.reply([bash("head -1 a.txt"), bash("head -2 a.txt")]);
    nvim.say("go");
    nvim.see("remember saves shell(head *)");
    assert_eq!(nvim.chat().matches("? Waiting").count(), 2);
    nvim.turn(|nvim| nvim.say("/allow remember"));
    for command in ["head .env", "head ../other", "head a.txt > b.txt"] {
        assert_has!(nvim.result_after(bash(command), "approval", "deny"), "by the user");
    }
    nvim.say("/rules");
    nvim.pick("shell(head *)");
    nvim.note("Removed");
    nvim.result_after(bash("head a.txt"), "approval", "deny");
}

#[test]
fn the_terminals_approvals_count_and_a_folder_covers_its_files() {
    let mut nvim = Nvim::with_own_cli().in_agent_mode("");
    let approvals =
        json!({"tool_approvals": [{"kind": "commands", "commandIdentifiers": ["git status"]}]});
    nvim.write(
        "../.copilot/permissions-config.json",
        json!({"locations": {nvim.workspace.to_str().unwrap(): approvals}}).to_string(),
    );
    assert_has!(nvim.result(bash("git status")), "No commits yet");
    nvim.write("../library/deep/a.txt", "far");
    nvim.write("../library/.env", "hush");
    nvim.result_after(view("../library"), "approval", "always");
    assert_has!(nvim.result(view("../library/deep/a.txt")), "far");
    nvim.result_after(view("../library/.env"), "approval", "deny");
}

#[test]
fn a_replys_edits_are_one_review_in_order_with_its_commands() {
    let mut nvim = Nvim::agent("rules = { allow = { 'shell(*)' } }");
    nvim.write("a.txt", "one\n");
    nvim.write("b.txt", "one\n");
    nvim.model.reply([
        replace("a.txt", "one", "two"),
        replace("a.txt", "missing", "x"),
        view("a.txt"),
        replace("b.txt", "one", "two"),
        bash("cat a.txt; echo three > c.txt"),
        replace("c.txt", "three", "four"),
        bash("cat c.txt"),
    ]);
    nvim.say("go");
    assert_eq!(nvim.request("edit"), "Change a.txt, b.txt");
    nvim.keys(":CopilotAsk /preview<CR>ga");
    assert_eq!(nvim.eval("vim.fn.expand('%:t')"), "b.txt");
    nvim.keys("gX");
    nvim.wait("(pending()[1] or {}).title == 'Change c.txt'");
    nvim.turn(|nvim| nvim.answer("accept"));
    let results = nvim.model.messages("tool").join("\n");
    assert_has!(
        results,
        "a.txt: changed",
        "Can't change a.txt",
        "two",
        "b.txt: the user rejected",
        "two",
        "c.txt: changed",
        "Call it again"
    );
    assert_eq!(["a.txt", "b.txt", "c.txt"].map(|it| nvim.read(it)), ["two\n", "one\n", "four\n"]);
}
