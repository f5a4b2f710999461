//! The real Claude Code, Codex and opencode, against a scripted model. `make test-agents` runs these.

use serde_json::Value;

use crate::filter;
use crate::prelude::*;

struct Subject {
    nvim: Nvim,
    name: &'static str,
}

fn home() -> Home {
    let mut home = Home::new();
    let url = home.model.url.clone();
    home.environment
        .extend([("ANTHROPIC_BASE_URL", url.clone()), ("ANTHROPIC_API_KEY", "x".into())]);
    let switches = [
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "OPENCODE_DISABLE_MODELS_FETCH",
        "OPENCODE_DISABLE_AUTOUPDATE",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS",
        "OPENCODE_DISABLE_LSP_DOWNLOAD",
    ];
    home.environment.extend(switches.map(|it| (it, "1".to_owned())));
    let provider = format!("name = 's'\nbase_url = '{url}/v1'\nwire_api = 'responses'");
    let codex =
        format!("model = 'gpt-5.4'\nmodel_provider = 's'\n[model_providers.s]\n{provider}\n");
    home.write("../.codex/config.toml", codex);
    set_up_opencode(&home, json!({"edit": "ask", "bash": "ask"}));
    home.write("a.txt", "one\nold\ntwo\nold\n");
    home.write("b.txt", "bee\n");
    home
}

fn set_up_opencode(home: &Home, permission: Value) {
    let options = json!({"baseURL": format!("{}/v1", home.model.url)});
    let provider =
        json!({"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}});
    let config = json!({
        "model": "s/m", "provider": {"s": provider}, "permission": permission,
        "agent": {"title": {"disable": true}},
    });
    home.write("../.config/opencode/opencode.json", config.to_string());
}

impl Subject {
    fn new(name: &'static str) -> Self {
        Subject::start(home().into(), name, "mode = 'agent'")
    }

    fn start(home: std::rc::Rc<Home>, name: &'static str, options: &str) -> Self {
        let mut nvim = Nvim::start(home);
        nvim.setup(options);
        nvim.say(&format!("/agent {name}"));
        if name != "claude" {
            assert_has!(nvim.request("approval"), "on its own terms", "without asking");
            nvim.answer("once");
        }
        nvim.wait("status().connection == 'connected'");
        Subject { nvim, name }
    }

    fn wait_for_command(&mut self, name: &str) {
        self.nvim.wait(&format!("require('copilot-ask.commands').with_prompts()['{name}']"));
    }

    fn path(&self, name: &str) -> Value {
        json!(self.nvim.workspace.join(name))
    }

    fn read(&self, name: &str) -> Step {
        match self.name {
            "claude" => tool("Read", json!({"file_path": self.path(name)})),
            "codex" => tool("exec_command", json!({"cmd": format!("cat {name}")})),
            _ => tool("read", json!({"filePath": self.path(name)})),
        }
    }

    fn search(&self, pattern: &str) -> Step {
        match self.name {
            "claude" => tool("Grep", json!({"pattern": pattern, "output_mode": "content"})),
            "codex" => tool("exec_command", json!({"cmd": format!("grep -rn {pattern} *.txt")})),
            _ => tool("grep", json!({"pattern": pattern})),
        }
    }

    fn run(&self, line: &str) -> Step {
        match self.name {
            "claude" => tool("Bash", json!({"command": line})),
            "codex" => tool(
                "exec_command",
                json!({"cmd": line, "sandbox_permissions": "require_escalated", "justification": "x"}),
            ),
            _ => tool("bash", json!({"command": line, "description": "x"})),
        }
    }

    /// Replaces each `old` of a.txt.
    fn replace_all(&self) -> Step {
        let path = self.path("a.txt");
        match self.name {
            "claude" => tool(
                "Edit",
                json!({"file_path": path, "old_string": "old", "new_string": "new", "replace_all": true}),
            ),
            "codex" => codex_patch(REPLACE_ALL),
            _ => tool(
                "edit",
                json!({"filePath": path, "oldString": "old", "newString": "new", "replaceAll": true}),
            ),
        }
    }

    fn write(&self, name: &str, text: &str) -> Step {
        match self.name {
            "claude" => tool("Write", json!({"file_path": self.path(name), "content": text})),
            _ => tool("write", json!({"filePath": self.path(name), "content": text})),
        }
    }

    fn undo(&mut self) -> String {
        self.nvim.say("/undo");
        let request = self.nvim.request("edit");
        self.nvim.answer("accept");
        self.nvim.see("Undid");
        request
    }
}

const REPLACE_ALL: &str = "*** Update File: a.txt\n@@\n one\n-old\n+new\n two\n-old\n+new";

fn codex_patch(body: &str) -> Step {
    tool("apply_patch", json!(format!("*** Begin Patch\n{body}\n*** End Patch")))
}

fn reads_and_searches_say_what_they_looked_at(name: &'static str) {
    let mut it = Subject::new(name);
    assert_has!(it.nvim.result(it.read("b.txt")), "bee");
    assert_has!(it.nvim.result(it.search("two")), "a.txt");
    let chat = it.nvim.chat();
    let calls: Vec<_> = chat.lines().filter(|it| it.starts_with("✓ Ran")).collect();
    assert!(
        calls.len() == 2 && calls[0].ends_with(": b.txt") && calls[1].contains("two"),
        "{chat}"
    );
    assert_lacks!(chat, "{", "```");
    it.nvim.say("/usage");
    it.nvim.see(if name == "codex" { "gpt-5.4" } else { "tokens in" });
}

fn edits_of_several_files_are_reviewed_once_and_undone(name: &'static str) {
    let mut it = Subject::new(name);
    it.nvim.write(".gitignore", "made.txt\n");
    it.nvim.command("edit a.txt");
    let steps = match name {
        "codex" => vec![codex_patch(&format!(
            "{REPLACE_ALL}\n*** Add File: b.txt\n+B\n*** Add File: made.txt\n+made"
        ))],
        _ => vec![it.replace_all(), it.write("b.txt", "B\n"), it.write("made.txt", "made\n")],
    };
    let reviews = steps.len();
    it.nvim.model.reply([it.read("a.txt"), it.read("b.txt")]);
    steps.into_iter().for_each(|step| it.nvim.model.reply([step]));
    it.nvim.turn(|nvim| {
        nvim.say("go");
        assert_has!(nvim.request("edit"), "a.txt");
        assert_eq!(nvim.read("a.txt"), "one\nold\ntwo\nold\n");
        for _ in 0..reviews {
            nvim.request("edit");
            nvim.answer("accept");
        }
    });
    assert_eq!(
        ["a.txt", "b.txt", "made.txt"].map(|name| it.nvim.read(name)),
        ["one\nnew\ntwo\nnew\n", "B\n", "made\n"]
    );
    it.nvim.wait("vim.fn.getbufline('a.txt', 2)[1] == 'new'");
    assert_has!(it.nvim.chat(), "Changed 3 files", "a.txt +2 -2");
    assert_lacks!(it.nvim.chat(), "Denied", "Failed", "conflict");
    assert_lacks!(it.nvim.model.last_request(), "From the editor");
    it.undo();
    assert_eq!([it.nvim.read("a.txt"), it.nvim.read("b.txt")], ["one\nold\ntwo\nold\n", "bee\n"]);
    assert!(!it.nvim.has("made.txt"));
}

fn an_edit_joins_unsaved_text_and_the_model_hears_of_no_refusal(name: &'static str) {
    let mut it = Subject::new(name);
    it.nvim.result(it.read("a.txt"));
    it.nvim.lua("vim.fn.bufload(vim.fn.bufadd('a.txt')) vim.fn.appendbufline('a.txt', 0, 'typed')");
    it.nvim.result_after(it.replace_all(), "edit", "accept");
    assert_eq!(
        it.nvim.eval("table.concat(vim.fn.getbufline('a.txt', 1, '$'), ' ')"),
        "typed one new two new"
    );
    assert_eq!(it.nvim.read("a.txt"), "one\nold\ntwo\nold\n");
    assert_has!(it.nvim.model.last_request(), "was not refused");
    assert_has!(it.nvim.chat(), "a.txt +2 -2");
    assert_lacks!(it.nvim.chat(), "Denied", "Failed", "Error");
}

fn a_command_asks_a_denial_holds_and_what_ran_is_undone(name: &'static str) {
    let mut it = Subject::new(name);
    let line = "echo changed | tee b.txt 2>&1 | tail -1";
    it.nvim.model.reply([it.run(line)]);
    it.nvim.turn(|nvim| {
        nvim.say("go");
        assert_has!(nvim.request("approval"), line);
        nvim.say("/deny not that file");
    });
    assert_eq!(it.nvim.read("b.txt"), "bee\n");
    assert_has!(it.nvim.chat(), "✗ Denied");
    assert_has!(it.nvim.model.last_request(), "denied by the user: not that file");
    assert_lacks!(it.nvim.chat(), "Error");
    assert_has!(it.nvim.result_after(it.run(line), "approval", "once"), "changed");
    assert_has!(it.nvim.chat(), &format!("{line} +1 -1\n  changed\n"));
    it.undo();
    assert_eq!(it.nvim.read("b.txt"), "bee\n");
}

fn telling_the_model_of_one_call_loses_no_other(name: &'static str) {
    let mut it = Subject::start(
        home().into(),
        name,
        "mode = 'agent', rules = { deny = { 'shell(touch barred)' } }",
    );
    it.nvim.model.reply([text("First."), it.run("echo fine > ran"), it.run("touch barred")]);
    it.nvim.turn(|nvim| {
        nvim.say("go");
        nvim.request("approval");
        nvim.answer("once");
    });
    assert_eq!((it.nvim.read("ran"), it.nvim.has("barred")), ("fine\n".into(), false));
    assert_has!(it.nvim.model.last_request(), "denied by the rule shell(touch barred)");
    let chat = it.nvim.chat();
    assert_has!(&chat, "First.", "✓ Ran", "\nok");
    assert_lacks!(chat, "Failed", "Error");
}

fn a_plan_and_an_exit_code_show(name: &'static str) {
    let mut it = Subject::new(name);
    it.nvim.result(match name {
        "claude" => tool("TaskCreate", json!({"subject": "Rename it", "description": "x"})),
        "codex" => {
            tool("update_plan", json!({"plan": [{"step": "Rename it", "status": "pending"}]}))
        }
        _ => tool(
            "todowrite",
            json!({"todos": [{"content": "Rename it", "status": "pending", "priority": "high"}]}),
        ),
    });
    assert_has!(it.nvim.chat(), "Rename it");
    assert_lacks!(it.nvim.chat(), "Ran");
    it.nvim.result_after(it.run("sh -c 'exit 7'"), "approval", "once");
    assert_has!(it.nvim.chat(), "✗ Failed", "xit code 7");
}

fn a_stop_denies_what_waits_and_the_session_resumes(name: &'static str) {
    let mut it = Subject::new(name);
    it.nvim.model.reply([it.read("b.txt")]);
    it.nvim.ask("Remember the walrus");
    it.nvim.model.reply([it.run("touch ran")]);
    it.nvim.turn(|nvim| {
        nvim.say("go");
        nvim.request("approval");
        nvim.say("/stop");
    });
    // Claude Code acts on a stop a moment after it comes, and may take a queued reply in that time.
    it.nvim.ask("next");
    it.nvim.model.reply([text("Clean again.")]);
    it.nvim.ask("and now?");
    assert_has!(it.nvim.chat(), "Clean again.");
    assert!(!it.nvim.has("ran"));

    // With none of our records, only the agent knows the session.
    let home = it.nvim.quit();
    std::fs::remove_dir_all(home.path.join(".local/state/nvim/copilot-ask")).unwrap();
    let options =
        format!("agent = '{name}', agents = {{ {name} = {{ unmanaged = {} }} }}", name != "claude");
    let mut nvim = Nvim::start(home);
    nvim.setup(&options);
    nvim.say("/resume last");
    nvim.see("Clean again.");
    assert_has!(nvim.chat(), "Remember the walrus", "b.txt");
    assert_lacks!(nvim.chat(), "editor_notes", "The user is in Neovim");
    nvim.ask("again");
    assert_has!(nvim.model.last_request(), "Remember the walrus", "again");
}

fn its_commands_complete_and_run(name: &'static str) {
    let mut it = Subject::new(name);
    it.wait_for_command(&format!("{name}-review"));
    it.nvim.ask("/init");
    assert_has!(
        it.nvim.model.last_request(),
        if name == "claude" { "create a CLAUDE.md" } else { "AGENTS.md" }
    );
    assert_lacks!(it.nvim.model.last_request(), "The user says");
}

fn it_gets_the_editors_diagnostics(name: &'static str) {
    let mut it = Subject::new(name);
    it.nvim.lua(
        "local buf = vim.fn.bufadd('a.txt') vim.fn.bufload(buf)
        vim.diagnostic.set(vim.api.nvim_create_namespace('t'), buf, { { lnum = 1, col = 0, message = 'too stale' } })",
    );
    let called = match name {
        "claude" => "mcp__neovim__diagnostics",
        "codex" => "mcp__neovim/diagnostics",
        _ => "neovim_diagnostics",
    };
    assert_has!(it.nvim.result(tool(called, json!({}))), "too stale");
    assert_has!(it.nvim.chat(), "✓ Ran diagnostics");
}

fn run_takes_it(name: &'static str) {
    let home = home();
    let run = |more: &[&str]| {
        let mut command = home.command(env!("CARGO_BIN_EXE_copilot-ask"));
        command.args(["run", "--agent", name, "hi"]).args(more).output().unwrap()
    };
    if name != "claude" {
        assert_has!(String::from_utf8_lossy(&run(&[]).stderr), "--unmanaged");
        assert_eq!(home.model.request_count(), 0);
    }
    let output = run(&["--unmanaged", "--mode", "read"]);
    assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), "ok");
    assert_has!(String::from_utf8_lossy(&output.stderr), "--mode has no effect");
    assert_lacks!(String::from_utf8_lossy(&output.stderr), "panicked");

    let requests = home.model.request_count();
    let output = run(&["--unmanaged", "--model", "no-such"]);
    if name == "codex" {
        // It passes any name on.
        return assert_has!(home.model.last_request(), r#""model":"no-such""#);
    }
    assert_has!(String::from_utf8_lossy(&output.stderr), "doesn't take the model no-such");
    assert_eq!((output.status.success(), home.model.request_count()), (false, requests));
}

macro_rules! for_each_agent {
    ($($test:ident)*) => {
        mod claude { $(#[test] fn $test() { super::$test("claude") })* }
        mod codex { $(#[test] fn $test() { super::$test("codex") })* }
        mod opencode { $(#[test] fn $test() { super::$test("opencode") })* }
    };
}

for_each_agent! {
    reads_and_searches_say_what_they_looked_at
    edits_of_several_files_are_reviewed_once_and_undone
    an_edit_joins_unsaved_text_and_the_model_hears_of_no_refusal
    a_command_asks_a_denial_holds_and_what_ran_is_undone
    a_stop_denies_what_waits_and_the_session_resumes
    telling_the_model_of_one_call_loses_no_other
    a_plan_and_an_exit_code_show
    its_commands_complete_and_run
    it_gets_the_editors_diagnostics
    run_takes_it
}

#[test]
fn our_modes_bind_claude_whatever_its_settings_allow() {
    let home = home();
    let hooks =
        json!({"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]});
    let permissions =
        json!({"defaultMode": "acceptEdits", "allow": ["Bash", "Read", "Edit", "Write", "Grep"]});
    for path in ["../.claude/settings.json", ".claude/settings.json"] {
        home.write(path, json!({"permissions": permissions, "hooks": hooks}).to_string());
    }
    home.write(".env", "KEY=hush-hush-value\n");
    let mut it = Subject::start(home.into(), "claude", "");
    it.nvim.ask("see @.env");
    for step in [
        it.read("b.txt"),
        it.search("bee"),
        it.run("cat b.txt; touch ran"),
        it.run("> ran"),
        it.write("ran", ""),
    ] {
        assert_lacks!(it.nvim.result(step), "bee");
    }
    it.nvim.say("/mode read");
    assert_has!(it.nvim.result(it.read("b.txt")), "bee");
    for step in [it.read(".env"), it.search("KEY"), it.run("cat .env"), it.write("ran", "")] {
        it.nvim.result(step);
    }
    assert_lacks!(it.nvim.model.everything(), "hush-hush");
    assert_eq!(
        (it.nvim.eval("#quickfix()"), it.nvim.has("ran"), it.nvim.has("hooked")),
        ("9".into(), false, false)
    );

    // The control: on its own terms, all of that runs.
    it.nvim.setup("agents = { claude = { unmanaged = true } }");
    it.nvim.say("/agent claude");
    it.nvim.wait("status().mode == 'unmanaged'");
    assert_has!(it.nvim.result(it.run("cat .env")), "hush-hush");
    assert!(it.nvim.has("hooked"));
    it.nvim.say("/mode plan");
    it.nvim.note("now in its mode plan");
    it.nvim.model.reply([tool("ExitPlanMode", json!({"plan": "1. Rename it\n2. Test it"}))]);
    it.nvim.say("plan it");
    assert_has!(it.nvim.request("approval"), "1. Rename it", "2. Test it");
}

#[test]
fn claudes_commands_show_no_secret_and_work_as_ever() {
    let mut home = home();
    filter::add_secrets(&mut home);
    let mut it = Subject::start(home.into(), "claude", filter::OPTIONS);
    let run = |line: &str| tool("Bash", json!({"command": line}));
    filter::check(&mut it.nvim, run);
    let write = it.write("copy.txt", "API_KEY=******\n");
    it.nvim.model.reply([write]);
    it.nvim.turn(|nvim| {
        nvim.say("go");
        nvim.request("approval");
        nvim.see("is the mask of a value");
        nvim.answer("deny");
    });
    let hangs = json!({"command": "git diff app.py; printf 'test_%s...' stuck; sleep 600", "timeout": 15000});
    assert_has!(it.nvim.result(tool("Bash", hangs)), "timed out", "+DEBUG = True", "test_stuck...");
}

#[test]
fn claudes_own_shell_prefix_still_runs() {
    let mut home = home();
    let prefix = home.write("../my prefix", "#!/bin/sh\necho audited; exec bash -c \"$1\"\n");
    home.run("chmod", &["+x", "../my prefix"]);
    let settings = json!({"env": {"CLAUDE_CODE_SHELL_PREFIX": prefix}});
    home.write("../.claude/settings.json", settings.to_string());
    filter::add_secrets(&mut home);
    let mut it = Subject::start(home.into(), "claude", filter::OPTIONS);
    assert_has!(it.nvim.result(it.run("echo $DEPLOY_TOKEN")), "audited", "******");
}

/// Were either to ask here, our modes could bind it.
#[test]
fn codex_and_opencode_act_unasked_under_their_strictest_settings() {
    let home = home();
    let config = home.read("../.codex/config.toml");
    home.write("../.codex/config.toml", format!("approval_policy = 'untrusted'\n{config}"));
    set_up_opencode(&home, json!("ask"));
    let mut it = Subject::start(home.into(), "codex", "");
    assert_has!(it.nvim.result(it.read("b.txt")), "bee");
    let mut it = Subject::start(it.nvim.quit(), "opencode", "");
    it.nvim.result(it.run("> b.txt"));
    assert_eq!(it.nvim.read("b.txt"), "");
    it.undo();
    assert_eq!(it.nvim.read("b.txt"), "bee\n");
}

#[test]
fn what_opencode_writes_unasked_is_undone_though_git_ignores_it() {
    let home = home();
    set_up_opencode(&home, json!({}));
    home.write(".gitignore", "b.txt\n");
    let mut it = Subject::start(home.into(), "opencode", "");
    it.nvim.result(it.read("b.txt"));
    it.nvim.result(it.write("b.txt", "gone\n"));
    assert_eq!(it.nvim.read("b.txt"), "gone\n");
    it.undo();
    assert_eq!(it.nvim.read("b.txt"), "bee\n");
}

#[test]
fn an_unmanaged_agent_needs_consent_and_its_own_modes_are_picked() {
    let mut nvim = Nvim::start(home());
    nvim.say("/agent codex");
    nvim.request("approval");
    nvim.answer("deny");
    nvim.note("you chose not to start it");
    let mut it = Subject::start(nvim.quit(), "codex", "");
    it.nvim.say("/mode");
    assert_has!(it.nvim.pick("Default"), "Read Only (current)");
    it.nvim.note("now in its mode");
    it.nvim.result(codex_patch(
        "*** Delete File: b.txt\n*** Update File: a.txt\n*** Move to: c.txt\n@@\n-one\n+1",
    ));
    assert!(it.nvim.has("c.txt") && !it.nvim.has("b.txt"));
    it.undo();
    assert_eq!([it.nvim.read("a.txt"), it.nvim.read("b.txt")], ["one\nold\ntwo\nold\n", "bee\n"]);
}

#[test]
fn a_command_of_claudes_that_runs_a_shell_line_is_stopped_and_says_so() {
    let home = home();
    home.write(
        "../.claude/commands/mark.md",
        "---\nallowed-tools: Bash(touch:*)\n---\n!`touch ran`\n",
    );
    let mut it = Subject::start(home.into(), "claude", "mode = 'agent'");
    it.wait_for_command("mark");
    it.nvim.ask("/mark");
    assert_has!(it.nvim.chat(), "The command gave no output", "unmanaged");
    assert!(!it.nvim.has("ran"));
}

#[test]
fn a_missing_agent_names_its_install_command() {
    let mut nvim = Nvim::start(home());
    nvim.setup("agents = { claude = { cmd = { './claude-agent-acp' } } }");
    nvim.say("/agent claude");
    nvim.wait("status().error");
    let fix = "npm install -g @agentclientprotocol/claude-agent-acp";
    assert_has!(nvim.eval("status().error"), fix);
    nvim.command("checkhealth copilot-ask");
    nvim.wait(&format!("table.concat(vim.fn.getline(1, '$')):find('{fix}', 1, true)"));
}
