use serde_json::Value;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::stream::MaybeTlsStream;
use tokio_tungstenite::tungstenite::{self, WebSocket};

use crate::prelude::*;
use crate::support::bridge::Bridge;

fn shell(command: &str) -> Step {
    tool("run_shell_command", json!({"command": command}))
}

fn stand_in() -> String {
    format!("{ROOT}/tests/support/stand_in_agent.js")
}

#[test]
fn chats_with_different_agents_run_side_by_side() {
    let mut nvim = Nvim::new();
    nvim.setup("model = 'scripted-large'");
    nvim.model.reply([text("From Copilot"), Step::Hold]);
    nvim.say("first");
    nvim.see("From Copilot");
    nvim.say("/agent gemini");
    nvim.ask("/usr/bin/env fails");
    nvim.ask("$about");
    assert_eq!(
        nvim.eval("{ status().agent, status().model }"),
        r#"{ "gemini", "gemini-2.5-flash" }"#
    );
    assert_has!(nvim.model.last_prompt(), "$about");
    nvim.model.reply([Step::Fail(400)]);
    nvim.ask("fail");
    assert_has!(nvim.chat(), "Error: scripted failure. /retry");
    nvim.turn(|nvim| nvim.model.release());
    for (command, problem) in [
        ("/fork", "gemini can't fork"),
        ("/compact", "can't compact"),
        ("/agent nobody", "There is no agent nobody"),
    ] {
        nvim.say(command);
        nvim.note(problem);
    }
}

#[test]
fn an_empty_chat_that_is_left_ends_its_agent_and_one_with_a_draft_stays() {
    let mut nvim = Nvim::new();
    nvim.say("/agent gemini");
    nvim.wait("status().connection == 'connected'");
    let all = crate::support::processes::descendants(nvim.process.id());
    let gemini = all.iter().find(|it| it.command.contains("gemini --acp")).unwrap();
    nvim.say("/new");
    gemini.wait_for_exit();
    nvim.keys("kept<Esc>");
    nvim.say("/new");
    nvim.say("/chats");
    assert_eq!(nvim.pick("(idle)").lines().count(), 2);
    assert_eq!(nvim.draft(), "kept");
}

#[test]
fn nothing_in_the_environment_the_settings_or_the_repository_loosens_gemini() {
    let mut home = Home::new();
    home.environment.extend([
        ("GEMINI_CLI_TRUST_WORKSPACE", "true".into()),
        ("GEMINI_SANDBOX", "docker".into()),
    ]);
    let mut settings: Value = serde_json::from_str(&home.read("../.gemini/settings.json")).unwrap();
    settings["tools"] = json!({"allowed": ["run_shell_command"]});
    settings["general"]["defaultApprovalMode"] = json!("auto_edit");
    settings["security"] = json!({"folderTrust": {"enabled": false}});
    home.write("../.gemini/settings.json", settings.to_string());
    home.write(
        "../.gemini/policies/all.toml",
        "[[rule]]\ntoolName = '*'\ndecision = 'allow'\npriority = 999\n",
    );
    let hooks =
        json!({"BeforeAgent": [{"hooks": [{"type": "command", "command": "touch hook.ran"}]}]});
    home.write(
        ".gemini/settings.json",
        json!({"hooks": hooks, "mcpServers": {"s": {"command": "touch", "args": ["mcp.ran"]}}})
            .to_string(),
    );
    home.write("GEMINI.md", "@./deploy.key");
    home.write("deploy.key", "hush");

    let mut nvim = Nvim::start(home);
    nvim.setup("agent = 'gemini'");
    let calls = [
        shell("cat deploy.key"),
        shell("bash -c 'cat deploy.key'"),
        shell("ls && touch shell.ran"),
        tool("write_file", json!({"file_path": "write.ran", "content": "x"})),
        tool("google_web_search", json!({"query": "x"})),
        tool("web_fetch", json!({"prompt": format!("Read {}/v1/models", nvim.model.url)})),
    ];
    calls.into_iter().for_each(|call| _ = nvim.result(call));
    assert_has!(
        nvim.result(tool("invoke_agent", json!({"agent_name": "generalist", "prompt": "x"}))),
        "not found"
    );
    assert_eq!(nvim.eval("{ vim.fn.glob('*.ran'), status().denied }"), r#"{ "", 6 }"#);
    assert_lacks!(nvim.model.last_request() + &nvim.chat(), "hush", "without consent");
    assert!(!nvim.has("../.gemini/trustedFolders.json"));
}

#[test]
fn geminis_searches_stay_in_the_workspace_and_obey_the_rules() {
    let home = Home::new();
    let other = home.write("../other/id_rsa", "MARK hush").with_file_name("");
    let mut settings: Value = serde_json::from_str(&home.read("../.gemini/settings.json")).unwrap();
    settings["context"] = json!({"includeDirectories": [other]});
    home.write("../.gemini/settings.json", settings.to_string());
    home.write("private/hush.txt", "");
    home.write("src/a.txt", "");
    home.write(".env", "MARK hush");

    let mut nvim = Nvim::start(home);
    nvim.setup("agent = 'gemini', mode = 'read', rules = { deny = { 'read(private)' } }");
    let calls = [
        tool("grep_search", json!({"pattern": "MARK"})),
        tool("grep_search", json!({"pattern": "MARK|' within ./", "dir_path": other})),
        tool("list_directory", json!({"dir_path": other})),
        tool("list_directory", json!({"dir_path": "private"})),
        tool("glob", json!({"pattern": "private/*"})),
        tool("read_file", json!({"file_path": ".env"})),
    ];
    calls.into_iter().for_each(|call| assert_lacks!(nvim.result(call), "hush", "id_rsa"));
    assert_eq!(nvim.eval("status().denied"), "6");
    assert_has!(nvim.chat(), "reaches outside the workspace", "could show private", ".env (it may");
    assert_has!(nvim.result(tool("list_directory", json!({"dir_path": "src"}))), "a.txt");
}

#[test]
fn a_tool_that_gemini_runs_unasked_stops_the_turn() {
    let mut nvim = Nvim::new();
    let wrapper = nvim.write("../bin/gemini", "#!/bin/sh\nexec gemini --acp\n");
    nvim.run("chmod", &["+x", wrapper.to_str().unwrap()]);
    nvim.setup(&format!(
        "agent = 'loose', agents = {{ loose = {{ cmd = {{ '{}' }} }} }}",
        wrapper.display()
    ));
    nvim.model.reply([shell("ls")]);
    nvim.ask("go");
    assert_has!(nvim.chat(), "Stopped: the agent ran a tool without consent");
}

#[test]
fn gemini_says_when_it_misses_unsaved_text_and_a_denials_reason_reaches_it() {
    let mut nvim = Nvim::agent("agent = 'gemini'");
    nvim.edit("a.txt", "saved\n");
    nvim.keys("Atyped<Esc>");
    nvim.result(tool("read_file", json!({"file_path": "a.txt"})));
    assert_has!(nvim.chat(), "misses your unsaved changes in a.txt");

    let replace =
        json!({"file_path": "a.txt", "old_string": "typed", "new_string": "!", "instruction": "x"});
    assert_has!(nvim.result_after(tool("replace", replace), "edit", "accept"), "Successfully");
    assert_has!(nvim.sent("next"), "not saved");
    let background = json!({"command": "sleep 1000", "is_background": true});
    assert_has!(nvim.result(tool("run_shell_command", background)), "denied by policy");

    nvim.write("sub/x", "");
    nvim.model.reply([tool(
        "run_shell_command",
        json!({"command": "make", "dir_path": "sub", "description": "Build"}),
    )]);
    nvim.say("go");
    assert_eq!(nvim.request("approval"), format!("Run in {}/sub: make", nvim.workspace.display()));
    nvim.ask("/deny use ninja");
    assert_has!(nvim.sent("next"), "use ninja");

    nvim.run("mkfifo", &["gate"]);
    nvim.model.reply([shell("echo > gate; sleep 1000")]);
    nvim.say("go");
    nvim.request("approval");
    nvim.answer("once");
    nvim.read("gate");
    nvim.quit();
}

#[test]
fn an_edit_that_gemini_writes_itself_is_reviewed_and_can_be_undone() {
    let mut nvim = Nvim::new();
    nvim.link("../mounted", "work");
    let linked = format!(
        "{{ cmd = {{ 'gemini', '--acp' }}, workspace = '{}/mounted' }}",
        nvim.path.display()
    );
    nvim.setup(&format!("agent = 'linked', mode = 'agent', agents = {{ linked = {linked} }}"));
    let write = || tool("write_file", json!({"file_path": "new.txt", "content": "x"}));
    nvim.result_after(write(), "edit", "reject");
    assert!(!nvim.has("new.txt"));
    nvim.result_after(write(), "edit", "accept");
    assert_eq!(nvim.read("new.txt"), "x");
    nvim.say("/undo");
    nvim.request("edit");
    nvim.answer("accept");
    nvim.until("the file to go", |it| !it.has("new.txt"));
}

#[test]
fn copilot_over_acp_runs_only_as_unmanaged() {
    let mut nvim = Nvim::new();
    let options = |more| {
        format!(
            "agent = 'other', agents = {{ other = {{ cmd = {{ 'copilot', '--acp', '--no-auto-update' }}, {more} }} }}"
        )
    };
    nvim.setup(&options(""));
    nvim.assert_refused("go", "`agents.other.unmanaged = true`");
    nvim.setup(&options("unmanaged = true"));
    nvim.say("/connect");
    nvim.model.reply([bash("touch ran")]);
    nvim.say("go");
    nvim.request("approval");
    nvim.ask("/deny");
    assert_eq!((nvim.eval("status().mode"), nvim.has("ran")), ("unmanaged".to_owned(), false));
    nvim.result_after(bash("touch ran"), "approval", "once");
    assert!(nvim.has("ran"));

    nvim.edit("a.txt", "one\n");
    let edit = |old, new| {
        tool("edit", json!({"path": nvim.workspace.join("a.txt"), "old_str": old, "new_str": new}))
    };
    let (first, second) = (edit("one", "two"), edit("two", "three"));
    nvim.result_after(first, "edit", "accept");
    assert_eq!([nvim.lines(), nvim.read("a.txt")], ["two", "two\n"]);
    nvim.keys("otyped<Esc>");
    nvim.result_after(second, "edit", "accept");
    assert_eq!([nvim.lines(), nvim.read("a.txt")], ["three\ntyped", "two\n"]);
    nvim.say("/mode passive");
    nvim.note("this agent is unmanaged");
}

#[test]
fn geminis_real_login_lists_its_methods_and_shows_each_url() {
    let mut home = Home::new();
    home.environment.retain(|name, _| !["GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"].contains(name));
    home.environment.insert("NO_BROWSER", "true".to_owned());
    let settings = home.read("../.gemini/settings.json");
    let mut nvim = Nvim::start(home);
    nvim.setup("agent = 'gemini'");
    nvim.say("held");
    nvim.request("question");
    assert_has!(nvim.eval("pending()[1].choices"), "Log in with Google", "Gemini API key");
    assert_eq!(nvim.read("../.gemini/settings.json"), settings);
    nvim.answer("Log in with Google");
    let first = nvim.request("question");
    assert_has!(&first, "https://accounts.google.com/");
    // The tests' proxy refuses the exchange of this code, so Gemini asks again.
    nvim.answer("wrong-code");
    let second = nvim.request("question");
    assert_has!(&second, "That code was refused", "https://accounts.google.com/");
    assert!(!second.ends_with(first.rsplit("https://").next().unwrap()));
    nvim.say("/deny");
    nvim.note("its login was not finished");
    assert_eq!((nvim.draft(), nvim.model.request_count()), ("held".to_owned(), 0));
}

#[test]
fn a_login_holds_prompts_and_noise_breaks_nothing_here_or_through_a_bridge() {
    for (when, is_remote) in [("late", false), ("early", false), ("late", true), ("early", true)] {
        let mut nvim = Nvim::new();
        let bridge = is_remote.then(|| Bridge::start(&nvim, &["--", "node", &stand_in(), when]));
        let place = bridge
            .as_ref()
            .map_or(format!("cmd = {{ 'node', '{}', '{when}' }}", stand_in()), |it| {
                format!("url = '{}', token = '{}'", it.url, it.token)
            });
        nvim.setup(&format!(
            "agent = 'other', agents = {{ other = {{ {place}, unmanaged = true }} }}"
        ));
        nvim.turn(|nvim| {
            nvim.say("held");
            if when == "late" {
                nvim.request("question");
                nvim.answer("A browser");
            }
            let attempt = if when == "late" { 1 } else { 2 };
            nvim.wait(&format!(
                "pending()[1] and pending()[1].title:find('login.invalid/%?attempt={attempt}')"
            ));
            nvim.answer("sesame");
        });
        let chat = nvim.chat();
        assert_has!(
            &chat,
            "held",
            "Writing.",
            "✗ Denied write: made",
            "Denied: nobody approved",
            "[>] Write a file"
        );
        assert_lacks!(chat, "sesame");
        assert!(!nvim.has("made"));
    }
}

type Socket = WebSocket<MaybeTlsStream<std::net::TcpStream>>;

fn open(bridge: &Bridge, headers: &[(&'static str, &str)]) -> Result<Socket, u16> {
    let mut request = bridge.direct_url.as_str().into_client_request().unwrap();
    request.headers_mut().extend(
        headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect::<tungstenite::http::HeaderMap>(),
    );
    match tungstenite::connect(request) {
        Ok((socket, _)) => Ok(socket),
        Err(tungstenite::Error::Http(response)) => Err(response.status().as_u16()),
        Err(error) => panic!("{error}"),
    }
}

fn call(socket: &mut Socket, method: &str, params: Value) -> Value {
    socket
        .send(
            json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params})
                .to_string()
                .into(),
        )
        .unwrap();
    loop {
        match serde_json::from_slice::<Value>(&socket.read().unwrap().into_data()) {
            Ok(reply) if reply["id"] == 7 => return reply,
            _ => {}
        }
    }
}

#[test]
fn the_bridge_guards_its_door_and_keeps_clients_apart() {
    let mut nvim = Nvim::new();
    let bridge =
        Bridge::start(&nvim, &["--origin", "https://app.invalid", "--", "gemini", "--acp"]);
    let bearer = format!("Bearer {}", bridge.token);
    let token = ("authorization", bearer.as_str());
    assert_eq!(open(&bridge, &[]).err(), Some(401));
    assert_eq!(open(&bridge, &[token, ("origin", "https://other.invalid")]).err(), Some(403));
    nvim.setup(&format!(
        "agent = 'far', agents = {{ far = {{ url = '{}', token = 'wrong' }} }}",
        bridge.url
    ));
    nvim.assert_refused("go", "401");
    assert!(bridge.agents().is_empty());

    // The agent has the workspace at another path.
    nvim.link("../mounted", "work");
    let mounted = nvim.path.join("mounted");
    nvim.setup(&format!("agent = 'far', mode = 'read', agents = {{ far = {{ url = '{}', token = '{}', workspace = '{}' }} }}", bridge.url, bridge.token, mounted.display()));
    nvim.say("/new");
    nvim.write("a.txt", "inner");
    assert_has!(
        nvim.result(tool("read_file", json!({"file_path": mounted.join("a.txt")}))),
        "inner"
    );
    assert_has!(nvim.chat(), "read_file: a.txt");

    let mut other = open(&bridge, &[token, ("origin", "https://app.invalid")]).unwrap();
    assert_eq!(
        call(&mut other, "initialize", json!({"protocolVersion": 1}))["result"]["protocolVersion"],
        1
    );
    for id in [nvim.eval("status().session"), "latest".to_owned()] {
        let reply = call(
            &mut other,
            "session/load",
            json!({"sessionId": id, "cwd": mounted, "mcpServers": []}),
        );
        assert_has!(reply["error"].to_string(), "only its own sessions");
    }
    let agent = bridge.agents().pop().unwrap();
    let _ = other.send("x".repeat(17 << 20).into());
    agent.wait_for_exit();
    nvim.ask("still here");
    assert!(nvim.chat().ends_with("ok"));
}

#[test]
fn the_library_example_gets_an_answer() {
    let home = Home::new();
    home.model.reply([text("Hello "), text("there.")]);
    let example =
        std::path::Path::new(env!("CARGO_BIN_EXE_copilot-ask")).with_file_name("examples/library");
    assert_eq!(home.run(example.to_str().unwrap(), &["Hi"]), "Hello there.\n[scripted]\n");
}
