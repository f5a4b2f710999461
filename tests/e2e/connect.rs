use crate::prelude::*;

#[test]
fn nothing_loads_or_starts_before_first_use() {
    let mut nvim = Nvim::with_own_cli();
    let loaded =
        "vim.iter(pairs(package.loaded)):find(function(name) return name:find('^copilot') end)";
    assert_eq!(nvim.eval(loaded), "nil");
    nvim.setup("model = '100%{x}'");
    nvim.command("set statusline=%{%v:lua.require'copilot-ask'.statusline()%}");
    nvim.see("Copilot disconnected · passive · 100%{x}");
    assert!(crate::support::processes::descendants(nvim.process.id()).is_empty());
}

#[test]
fn opening_the_prompt_connects_in_the_git_root_and_usage_shows_the_session() {
    let mut nvim = Nvim::with_own_cli();
    nvim.write("sub/a.txt", "");
    nvim.command("cd sub | CopilotAsk");
    nvim.wait("status().connection == 'connected'");
    assert_eq!(nvim.eval("connections"), r#"{ "connecting", "connected" }"#);
    let session = nvim.eval("status().session");
    nvim.ask("where?");
    nvim.say("/usage");
    nvim.see(&session);
    let stored = nvim.read(&format!("../.copilot/session-state/{session}/workspace.yaml"));
    assert_has!(stored, format!("cwd: {}\n", nvim.workspace.display()));
}

#[test]
fn a_prompt_sent_while_connecting_waits_and_goes_out_once() {
    let mut nvim = Nvim::with_own_cli();
    nvim.run("mkfifo", &["../gate"]);
    nvim.setup(r#"cli = { 'sh', '-c', 'cat ~/gate; exec copilot "$@"', 'sh' }"#);
    nvim.keys(":CopilotAsk<CR>early bird<C-s>");
    nvim.see("Queued: early bird");
    assert_eq!(nvim.eval("status().connection .. ' ' .. status().activity"), "connecting working");
    nvim.turn(|nvim| drop(nvim.write("../gate", "")));
    assert_eq!(nvim.model.request_count(), 1);
    assert_lacks!(nvim.chat(), "Queued");
}

#[test]
fn a_missing_cli_gives_one_message_and_keeps_the_text_until_connect() {
    let mut nvim = Nvim::with_own_cli();
    nvim.setup("cli = { 'no-such-copilot' }");
    nvim.say("/connect");
    assert_has!(nvim.note("no-such-copilot"), "npm install -g @github/copilot", "/connect");
    assert_eq!(
        nvim.eval("{ #notes, status().connection, status().activity }"),
        r#"{ 1, "error", "idle" }"#
    );

    for (count, text) in [(2, "first"), (3, "second")] {
        nvim.say(text);
        nvim.wait(&format!("#notes == {count}"));
        assert_has!(nvim.eval("notes[#notes]"), "No active session", "no-such-copilot");
    }
    assert_eq!(nvim.draft(), "second\n\nfirst");

    nvim.setup("");
    nvim.say("/connect");
    nvim.wait("status().connection == 'connected' and not status().error");
    nvim.turn(|nvim| nvim.keys(":CopilotAsk<CR><C-s>"));
    assert_has!(nvim.model.last_prompt(), "second\n\nfirst");
}

#[test]
fn signed_out_creates_no_session() {
    let mut nvim = Nvim::start(Home::signed_out());
    nvim.say("hello");
    assert_has!(nvim.note("Not signed in"), "No active session", "/login");
    assert_eq!(nvim.eval("status().session"), "nil");
    assert_eq!(
        std::fs::read_dir(nvim.path.join(".copilot/session-state")).map_or(0, Iterator::count),
        0
    );
}

#[test]
fn a_failing_step_of_connecting_is_an_error_and_sends_nothing() {
    for (fault, cause) in [
        ("protocol", "protocol version 99"),
        ("fail:session.create", "could not create a session"),
        ("fail:session.permissions.configure", "could not apply the mode"),
        ("fail:session.options.update", "could not create a session"),
        ("lack:mcp.discover", "could not list its MCP servers"),
    ] {
        let mut nvim = Nvim::with_own_cli();
        nvim.tamper(fault, "");
        nvim.say("hello");
        assert_has!(nvim.note(cause), "npm install", "/connect");
        assert_eq!(nvim.eval("{ #notes, status().connection }"), r#"{ 1, "error" }"#);
        assert_eq!((nvim.model.request_count(), nvim.draft()), (0, "hello".to_owned()));
    }
}

#[test]
fn a_silent_cli_times_out() {
    let mut nvim = Nvim::with_own_cli();
    nvim.setup("cli = { 'sh', '-c', 'cat >/dev/null' }, timeouts = { request = 0.1 }");
    nvim.say("hello");
    nvim.note("did not start within");
}

#[test]
fn provider_variables_reach_the_model_and_not_the_log() {
    let mut home = Home::new();
    home.environment.insert("COPILOT_PROVIDER_API_KEY", "key-123".to_owned());
    home.environment.insert("COPILOT_PROVIDER_HEADERS", "X-A: 1\\nX-B: 2:3".to_owned());
    let mut nvim = Nvim::start(home);
    nvim.model.reply([text("private answer")]);
    nvim.ask("private question");
    let head = nvim.model.state().requests[0].head.to_lowercase();
    for header in ["authorization: bearer key-123", "x-a: 1", "x-b: 2:3"] {
        assert_has!(&head, header);
    }
    nvim.say("/log");
    nvim.see("agent started");
    assert_lacks!(nvim.eval("vim.fn.getline(1, '$')"), "private", "key-123");
}

#[test]
fn the_provider_option_needs_no_login_and_takes_no_key_from_the_variables() {
    let mut home = Home::signed_out();
    home.environment.insert("COPILOT_PROVIDER_API_KEY", "another-key".to_owned());
    let mut nvim = Nvim::start(home);
    nvim.setup(&format!("model = 'mine', provider = {{ base_url = '{}/v1' }}", nvim.model.url));
    nvim.ask("hello");
    let request = nvim.model.state().requests[0].clone();
    assert_eq!(request.body["model"], "mine");
    assert_lacks!(request.head, "another-key");
}

#[test]
fn the_log_is_capped() {
    let home = Home::new();
    home.write("../.local/state/nvim/copilot-ask.log", "x".repeat(2 << 20));
    let mut nvim = Nvim::start(home);
    nvim.ask("hello");
    assert!(nvim.read("../.local/state/nvim/copilot-ask.log").len() < 10_000);
}

#[test]
fn a_missing_or_stale_backend_names_the_fix() {
    let mut nvim = Nvim::with_own_cli();
    nvim.setup("backend = '~/nowhere'");
    nvim.say("kept");
    assert_has!(nvim.note("nowhere"), "`backend` option");
    assert_eq!((nvim.eval("status().connection"), nvim.draft()), ("error".into(), "kept".into()));

    nvim.setup("");
    nvim.lua("require('copilot-ask.backend').version = '9.9.9'");
    nvim.say("/connect");
    assert_has!(nvim.note("the plugin is 9.9.9"), "/install");
}

#[test]
fn mistaken_options_are_named_by_path_and_nothing_is_sent() {
    let mut nvim = Nvim::with_own_cli();
    nvim.setup("provdier = {}, window = { width = 'wide' }");
    assert_has!(nvim.note("`provdier` is not an option"), "`window.width` must be a number");
    nvim.say("kept");
    nvim.note("No active session");
    nvim.setup("secrets = { '[' }");
    nvim.say("/connect");
    nvim.note("option `secrets`: `[`");
    assert_eq!((nvim.model.request_count(), nvim.draft()), (0, "kept".to_owned()));
}

#[test]
fn a_long_message_takes_no_keys() {
    let mut nvim = Nvim::with_own_cli();
    nvim.lua("vim.notify = builtin_notify");
    nvim.setup("cli = { 'no-such-copilot' }");
    nvim.say("hello");
    nvim.see("copilot-ask: No active session.");
    assert_eq!(nvim.call("nvim_get_mode", vec![])["blocking"], false.into());
    assert_has!(nvim.eval("vim.fn.execute('messages')"), "Then run /connect");
}
