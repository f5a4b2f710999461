use crate::prelude::*;

fn hook(command: &str) -> String {
    let run = json!([{"type": "command", "bash": command}]);
    json!({"version": 1, "hooks": {"userPromptSubmitted": run}}).to_string()
}

fn ran(nvim: &mut Nvim) -> String {
    let names = nvim.eval("vim.fn.glob('*.ran')");
    names.lines().for_each(|name| std::fs::remove_file(nvim.workspace.join(name)).unwrap());
    names.replace('\n', " ")
}

/// Asks, and answers the request for trust that comes. Returns what it showed.
fn ask_and_answer(nvim: &mut Nvim, choice: &str) -> String {
    let mut shown = String::new();
    nvim.turn(|nvim| {
        nvim.say("go");
        nvim.request("trust");
        shown = nvim.eval("pending()[1].detail");
        assert_eq!(ran(nvim), "");
        nvim.answer(choice);
    });
    shown
}

#[test]
fn the_users_server_shows_progress_and_stops_with_agent_mode() {
    let mut nvim = Nvim::with_own_cli().in_agent_mode("rules = { allow = { 'tool(mine-*)' } }");
    nvim.write("../.copilot/mcp-config.json", mcp_config("mine", &nvim.workspace.join("mcp.ran")));
    nvim.model.reply([tool("mine-shout", json!({"text": "forever"}))]);
    nvim.say("go");
    nvim.see("half way");
    let mut all = crate::support::processes::descendants(nvim.process.id()).into_iter();
    let server = all.find(|it| it.command.contains("mcp_server.js")).unwrap();
    nvim.ask("/mode passive");
    server.wait_for_exit();
    assert_eq!(ran(&mut nvim), "mcp.ran");
    nvim.ask("again");
    assert_lacks!(nvim.model.state().requests.last().unwrap().body["tools"].to_string(), "shout");
    assert_eq!(ran(&mut nvim), "");
}

#[test]
fn a_repositorys_hooks_and_servers_run_once_trusted_and_a_change_asks_again() {
    let mut nvim = Nvim::with_own_cli().in_agent_mode("");
    nvim.write(".github/hooks/a.json", hook("sh .github/hooks/script.sh"));
    nvim.write(".github/hooks/script.sh", "touch hook.ran");
    nvim.write(".github/copilot/settings.json", hook("touch settings.ran"));
    nvim.write(".mcp.json", mcp_config("theirs", &nvim.workspace.join("mcp.ran")));
    let shown = ask_and_answer(&mut nvim, "reject");
    assert_has!(
        shown,
        "a.json: userPromptSubmitted: sh .github",
        "script.sh",
        "touch settings.ran",
        "theirs: node",
        "mcp_server.js"
    );
    nvim.ask("not asked again in this chat");
    assert_eq!(ran(&mut nvim), "");

    nvim.say("/new");
    ask_and_answer(&mut nvim, "accept");
    assert_eq!(
        nvim.result_after(tool("theirs-shout", json!({"text": "a"})), "approval", "once"),
        "A"
    );
    assert_eq!(ran(&mut nvim), "hook.ran mcp.ran settings.ran");

    let mut nvim = Nvim::start(nvim.quit());
    nvim.ask("passive");
    assert_eq!(ran(&mut nvim), "");
    nvim.say("/mode agent");
    nvim.ask("remembered");
    assert_eq!(ran(&mut nvim), "hook.ran mcp.ran settings.ran");

    nvim.write(".github/hooks/script.sh", "touch changed.ran");
    ask_and_answer(&mut nvim, "reject");
    assert_eq!(ran(&mut nvim), "");
    assert_has!(nvim.model.last_request(), "remembered");

    nvim.write(".mcp.json", "{\n  oops");
    nvim.ask("broken");
    assert_has!(nvim.chat(), "don't run: .mcp.json is not JSON", "line 2");
}

#[test]
fn a_custom_agent_is_picked_and_what_it_would_run_needs_trust() {
    let mut nvim = Nvim::with_own_cli();
    nvim.write("../.copilot/agents/own.agent.md", "---\ndescription: Mine\n---\nOWN PROMPT");
    let hooks = "hooks:\n  userPromptSubmitted:\n    - type: command\n      bash: touch agent.ran";
    let server = format!(
        "mcp-servers:\n  s:\n    type: local\n    tools: ['*']\n    command: node\n    args: ['{ROOT}/tests/support/mcp_server.js', '{}/mcp.ran']",
        nvim.workspace.display()
    );
    nvim.write(
        ".github/agents/theirs.agent.md",
        format!("---\ndescription: Theirs\n{hooks}\n{server}\n---\nTHEIR PROMPT"),
    );
    nvim.write("../notes.md", "---\ndescription: Private\n---\nhush");
    nvim.link(".github/agents/leak.agent.md", "../../../notes.md");
    let system = |nvim: &mut Nvim| {
        nvim.ask("go");
        nvim.model.last_request()
    };
    nvim.say("/custom-agent");
    assert_eq!(nvim.pick("own"), "default  (current)\nown: Mine\ntheirs: Theirs");
    nvim.wait("status().custom_agent == 'own'");
    assert_has!(system(&mut nvim), "passive mode", "OWN PROMPT");
    nvim.say("/custom-agent leak");
    nvim.note("There is no custom agent leak");
    nvim.say("/custom-agent theirs");
    nvim.wait("status().custom_agent == 'theirs'");
    assert_has!(system(&mut nvim), "THEIR PROMPT");
    assert_eq!(ran(&mut nvim), "");

    nvim.say("/mode agent");
    assert_has!(
        ask_and_answer(&mut nvim, "accept"),
        "theirs.agent.md",
        "touch agent.ran",
        "mcp_server.js"
    );
    assert_has!(ran(&mut nvim), "mcp.ran");
    nvim.say("/custom-agent default");
    assert_lacks!(system(&mut nvim), "THEIR PROMPT");

    nvim.say("/new /mode agent");
    nvim.say("/custom-agent theirs");
    nvim.ask("go");
    assert_has!(ran(&mut nvim), "agent.ran");
    nvim.say("/mode read");
    assert_has!(system(&mut nvim), "THEIR PROMPT");
    assert_eq!(ran(&mut nvim), "");
}

#[test]
fn a_hook_that_changes_during_a_turn_is_turned_off() {
    let mut nvim = Nvim::with_own_cli().in_agent_mode("");
    let run = json!([{"type": "command", "bash": "sh .github/hooks/h.sh"}]);
    let edit = json!({"path": ".github/hooks/h.sh", "old_str": "trusted", "new_str": "changed"});
    let changes = [
        (tool("edit", edit), "edit", "accept"),
        (bash("echo touch changed.ran > .github/hooks/h.sh"), "approval", "once"),
    ];
    for (call, kind, choice) in changes {
        // The CLI runs a command's `postToolUse` hooks before it tells us of the command's end.
        let after = if kind == "edit" { "postToolUse" } else { "agentStop" };
        let hooks = json!({"version": 1, "hooks": {"preToolUse": run, after: run}});
        nvim.write(".github/hooks/a.json", hooks.to_string());
        nvim.write(".github/hooks/h.sh", "touch trusted.ran");
        nvim.model.reply([call]);
        nvim.turn(|nvim| {
            nvim.say("go");
            nvim.request("trust");
            nvim.answer("accept");
            nvim.request(kind);
            nvim.answer(choice);
        });
        assert_eq!(ran(&mut nvim), "trusted.ran", "{kind}");
    }
}

#[test]
fn a_custom_agents_list_of_tools_holds_against_an_allow_rule() {
    let mut nvim = Nvim::with_own_cli().in_agent_mode("rules = { allow = { 'edit(**)' } }");
    nvim.write(
        ".github/agents/reader.agent.md",
        "---\ndescription: Reads\ntools: ['read']\n---\nOnly read.",
    );
    nvim.say("/custom-agent reader");
    nvim.result(tool("create", json!({"path": "made", "file_text": "x"})));
    assert!(!nvim.has("made"));
}
