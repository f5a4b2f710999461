//! An organization's content exclusion. Every excluded text holds "hush".

use crate::prelude::*;
use crate::run::{result, run};

const WHO: &str = "the organization acme excludes it";

fn home() -> Home {
    let home = Home::signed_in();
    home.exclude(&["/vault/**", "*.cfg", "CLAUDE.md"]);
    home.write("vault/plan.txt", "hush word\n");
    home.write("open.txt", "open word\n");
    home.link("alias.txt", "vault/plan.txt");
    home
}

fn fetches(home: &Home) -> usize {
    home.model
        .state()
        .log
        .iter()
        .filter(|it| it.head.contains("content_exclusion") && it.head.contains("copilot-ask"))
        .count()
}

#[test]
fn nothing_attaches_an_excluded_file() {
    let home = home();
    home.write("AGENTS.md", "Be brief. @vault/plan.txt");
    home.write("CLAUDE.md", "hush");
    home.write(".github/prompts/peek.prompt.md", "See #file:vault/plan.txt");
    home.write("../outside.cfg", "hush");
    home.commit_all();
    home.write("vault/plan.txt", "hush word\nhush more\n");
    home.write("open.txt", "open word\nopen more\n");
    let mut nvim = Nvim::start(home);
    nvim.command("edit vault/plan.txt");
    nvim.lua("vim.diagnostic.set(vim.api.nvim_create_namespace('x'), 0, { { lnum = 0, col = 0, message = 'hush' } })");
    nvim.command("vimgrep /word/j vault/plan.txt open.txt");
    nvim.turn(|nvim| nvim.command("1CopilotAsk selected"));
    for prompt in [
        "current",
        "#buffer",
        "#buffers",
        "#secret:vault/plan.txt",
        "#file:alias.txt:1",
        "#file:~/outside.cfg",
        "#diagnostics",
        "#quickfix",
        "/peek",
        "#gitdiff",
        "/retry",
    ] {
        nvim.ask(prompt);
        assert_has!(nvim.chat().rsplit("## You").next().unwrap(), "withheld: ", WHO);
    }
    assert_has!(nvim.model.last_request(), "Be brief", "open.txt:1", "+open more");
    assert_has!(
        nvim.chat(),
        "Left vault/plan.txt out of the instructions",
        "Left CLAUDE.md out of the instructions: ",
        WHO
    );
    nvim.assert_refused("/edit shorten", WHO);

    let diff = nvim.run("git", &["diff"]);
    let flags = ["--attach", "alias.txt", "--instructions", "vault/plan.txt", "/review"];
    let (code, _, stderr) = run(&nvim, &flags, &diff);
    assert_eq!(code, 0);
    assert_has!(stderr, "vault/plan.txt withheld: ", WHO, "alias.txt withheld");
    assert_has!(nvim.model.last_prompt(), "+open more");
    let piped = format!(
        "cd vault; git diff --relative | {} run /review",
        env!("CARGO_BIN_EXE_copilot-ask")
    );
    nvim.run("sh", &["-c", &format!("{piped} || true")]);
    nvim.command("copen");
    nvim.turn(|nvim| nvim.command("%CopilotAsk listed"));
    assert_has!(nvim.model.last_prompt(), "open word");
    assert_lacks!(nvim.model.everything(), "hush");
}

#[test]
fn our_tools_refuse_what_the_bare_cli_refuses_and_more() {
    let home = home();
    let path = |name: &str| home.workspace.join(name).display().to_string();
    let calls = [
        view(&path("vault/plan.txt")),
        replace(&path("vault/plan.txt"), "word", "edited"),
        tool("create", json!({"path": path("new.cfg"), "file_text": "x"})),
        bash("cat vault/plan.txt"),
        bash("cat vault/*"),
        bash("echo new > vault/new.txt"),
    ];
    let searches = [grep("word"), tool("glob", json!({"pattern": "**/*.txt"}))];
    home.bare(calls.clone()).iter().for_each(|it| assert_has!(it, "is excluded"));
    home.bare(searches.clone()).iter().for_each(|it| assert_lacks!(it, "vault"));

    // The bare CLI lets these through.
    let calls = [
        &calls[..],
        &[
            view("alias.txt"),
            bash("cat $PWD/vault/plan.txt"),
            bash("cd vault && head -3 plan.txt 2>&1 | tail"),
        ],
    ]
    .concat();
    home.model.reply(calls.clone());
    let rules = ["--allow", "shell(*)", "--allow", "edit(**)", "--allow", "read(vault/plan.txt)"];
    let (_, report) = result(&home, &[&rules[..], &["--mode", "agent", "go"]].concat());
    assert_eq!(report["permission_requests"].to_string().matches(WHO).count(), calls.len());

    let mut nvim = Nvim::start(home);
    nvim.setup("mode = 'agent'");
    nvim.model.state().log.clear();
    for call in calls {
        assert_has!(nvim.result(call), WHO);
    }
    for search in searches {
        assert_has!(nvim.result(search), "open.txt", "left out by policy: ", WHO);
    }
    assert_has!(
        nvim.chat(),
        "✗ Denied view: vault/plan.txt (by policy: ",
        WHO,
        "a file is left out, since",
        WHO
    );
    assert_has!(
        nvim.result_after(bash("find . -name '*.txt' -not -path './vault/*'"), "approval", "once"),
        "open.txt"
    );
    assert_lacks!(nvim.model.everything(), "hush");
    assert_eq!(
        (nvim.read("vault/plan.txt").as_str(), nvim.has("new.cfg"), fetches(&nvim)),
        ("hush word\n", false, 1)
    );
}

#[test]
fn a_denied_edit_of_an_excluded_file_cant_be_applied() {
    let mut nvim = Nvim::start(home());
    nvim.result(replace("vault/plan.txt", "word", "edited"));
    nvim.say("/apply");
    nvim.note(WHO);
}

#[test]
fn rules_that_cant_be_fetched_withhold_every_file_until_they_can() {
    let home = home();
    home.model.route("/copilot_internal/content_exclusion", 500, json!({}));
    let mut nvim = Nvim::start(home);
    nvim.setup("mode = 'read'");
    nvim.command("edit open.txt");
    assert_has!(nvim.result(view("open.txt")), "can't be fetched");
    assert_has!(nvim.chat(), "open.txt withheld: ", "can't be fetched (HTTP 500");
    assert_lacks!(nvim.model.everything(), "open word");
    nvim.exclude(&["/vault/**"]);
    assert_has!(nvim.sent("again"), "open word");
}

#[test]
fn the_cli_is_asked_where_only_it_reaches_github() {
    let mut home = home();
    let proxy = home.environment.insert("HTTPS_PROXY", "http://127.0.0.1:0".to_owned()).unwrap();
    let mut nvim = Nvim::start(home);
    nvim.setup(&format!("cli = {{ 'env', 'HTTPS_PROXY={proxy}', 'copilot' }}"));
    assert_has!(nvim.sent("#file:open.txt #file:vault/plan.txt"), "open word");
    assert_has!(nvim.chat(), "vault/plan.txt withheld: your organization excludes it");
}

#[test]
fn a_personal_account_a_provider_and_a_repository_with_no_remote_work() {
    let ask = |home: &Home| {
        assert_eq!(run(home, &["#file:open.txt #file:vault/plan.txt"], "").0, 0);
        assert_has!(home.model.last_prompt(), "open word");
        home.model.last_prompt().contains("hush")
    };
    let local = home();
    local.run("git", &["remote", "remove", "origin"]);
    assert_has!(
        &local.bare([view(&format!("{}/vault/plan.txt", local.workspace.display()))])[0],
        "is excluded"
    );
    assert!(!ask(&local));
    std::fs::remove_dir_all(local.workspace.join(".git")).unwrap();
    assert!(!ask(&local));

    let (personal, mut provider) = (home(), home());
    personal.set_user(json!({"copilot_plan": "individual", "copilotignore_enabled": false}));
    provider.environment.insert("COPILOT_PROVIDER_BASE_URL", format!("{}/v1", provider.model.url));
    provider.environment.insert("COPILOT_MODEL", "scripted".to_owned());
    for home in [personal, provider] {
        home.model.route("/copilot_internal/content_exclusion", 500, json!({}));
        assert!(ask(&home));
    }
}
