//! An enterprise's and a machine's managed settings, and an organization's MCP registry.

use serde_json::Value;

use crate::prelude::*;
use crate::run::{result, run};
use crate::support::server::{Server, response};

const ALLOW_ALL: &str = "rules = { allow = { 'shell(*)', 'edit(**)', 'read(**)', 'tool(*)' } }";

fn managed(settings: Value) -> Home {
    let home = Home::signed_in();
    home.manage(settings);
    for name in ["private/a", "ask/a", "locked/a", "src/a"] {
        home.write(name, format!("text of {name}\n"));
    }
    home
}

fn agent(home: Home, options: &str) -> Nvim {
    let mut nvim = Nvim::start(home);
    nvim.setup(&format!("mode = 'agent', attach_buffer = false, {options}"));
    nvim.lua("asked = 0; vim.api.nvim_create_autocmd('User', { pattern = 'CopilotAskWaiting', callback = function() asked = asked + 1 end })");
    nvim
}

/// Each leaves `../NAME.ran` when it starts.
fn add_servers(home: &Home, names: &[&str]) {
    let server = |name: &&str| {
        let config: Value =
            mcp_config(name, &home.path.join(format!("{name}.ran"))).parse().unwrap();
        (name.to_string(), config["mcpServers"][name].clone())
    };
    home.write(
        "../.copilot/mcp-config.json",
        json!({"mcpServers": names.iter().map(server).collect::<Value>()}).to_string(),
    );
}

fn take_started(home: &Home, names: &[&str]) -> String {
    let has_run = |name: &&str| std::fs::remove_file(home.path.join(format!("{name}.ran"))).is_ok();
    names.iter().copied().filter(has_run).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_run_does_what_the_bare_cli_does_under_the_same_rules() {
    let permissions = json!({
        "deny": ["Read(private/**)", "Edit(locked/**)", "Shell(rm:*)"],
        "ask": ["Read(ask/**)", "Shell(echo asked)"],
        "allow": ["Read(src/**)", "Read(locked/**)", "Read(ask/**)", "Edit(**)", "Shell(echo *)", "Shell(cat *)"],
    });
    let script = |home: &Home| {
        let path = |name: &str| home.workspace.join(name).display().to_string();
        home.write("unlisted", "text");
        [
            (view(&path("src/a")), true),
            (view(&path("private/a")), false),
            (view(&path("ask/a")), false),
            (view(&path("unlisted")), false),
            (tool("create", json!({"path": path("src/b"), "file_text": "x"})), true),
            (replace(&path("locked/a"), "text", "x"), false),
            (bash("echo fine"), true),
            (bash("echo src/* 2>&1 | cat"), true),
            (bash("echo \"tidy; rm $(echo old)\""), true),
            (bash("echo asked 2>&1"), false),
            (bash("echo asked"), false),
            (bash("cd src && rm a 2>&1 | tail"), false),
            (bash("cat private/a"), false),
            (bash("cat ask/a"), false),
            (bash("touch unlisted"), false),
        ]
    };
    let (control, home) = (
        managed(json!({"permissions": permissions})),
        managed(json!({"permissions": permissions})),
    );
    let (calls, expected): (Vec<_>, Vec<_>) = script(&control).into_iter().unzip();
    let ran = |results: Vec<String>| {
        results.iter().map(|it| !it.to_lowercase().contains("denied")).collect::<Vec<_>>()
    };
    assert_eq!(ran(control.bare(calls)), expected);
    home.model.reply(script(&home).map(|it| it.0));
    let (_, report) =
        result(&home, &["--mode", "agent", "--allow", "shell(*)", "--allow", "edit(**)", "go"]);
    assert_eq!(ran(home.model.messages("tool")), expected);
    assert_has!(
        report["permission_requests"].to_string(),
        "deny Read(private/**)",
        "only a person can allow it"
    );
}

#[test]
fn only_the_user_answers_what_the_policy_reserves_and_once_for_each_call() {
    let home = managed(json!({"permissions": {
        "deny": ["Shell(rm:*)", "Read(private/**)"],
        "ask": ["Read(ask/**)", "Mcp(db/shout)", "CustomTool(mine)"],
        "allow": ["Read(**)", "Shell(cat *)"],
    }}));
    add_servers(&home, &["db"]);
    let yes =
        Server::start(|_| response("200 OK", json!({"status": "completed", "answer": "once"})));
    let channel =
        format!("channels = {{ {{ name = 'bot', endpoint = '{}', approvals = true }} }}", yes.url);
    let tools = "tools = { mine = { description = 'x', run = function() return 'MINE' end } }";
    let mut nvim = agent(home, &format!("{ALLOW_ALL}, {channel}, {tools}"));
    let calls = [
        (bash("cd src && echo RAN 2>&1 | tail"), "approval", "once", "RAN"),
        (bash("cat ask/a"), "approval", "once", "text of ask/a"),
        (view("ask/a"), "approval", "once", "text of ask/a"),
        (tool("db-shout", json!({"text": "loud"})), "approval", "once", "LOUD"),
        (tool("mine", json!({})), "approval", "once", "MINE"),
        (replace("src/a", "text", "words"), "edit", "accept", "saved"),
    ];
    for (count, (call, kind, choice, expected)) in (1..).zip(calls) {
        assert_has!(nvim.result_after(call, kind, choice), expected);
        assert_eq!(nvim.eval("asked"), count.to_string());
    }
    assert_has!(nvim.result(bash("rm src/a")), "the managed settings deny Shell(rm:*)");
    assert_has!(nvim.result(grep("of")), "locked/a", "src/a", "deny Read(private/**)");
    assert_lacks!(nvim.model.messages("tool").pop().unwrap(), "ask/a", "private/a");

    nvim.model.reply([bash("touch ran")]);
    nvim.say("go");
    nvim.see("This needs your approval each time");
    nvim.say("/allow always");
    nvim.note("Use /allow");
    assert_eq!(nvim.eval("pending()[1].choices"), r#"{ "once", "deny" }"#);
    assert!(yes.all("").is_empty() && !nvim.has("ran"));
}

#[test]
fn a_command_that_the_user_has_approved_is_not_asked_about_again() {
    let permissions = json!({"ask": ["Read(ask/**)"], "allow": ["Shell(cat *)", "Read(**)"]});
    let mut nvim = agent(managed(json!({"permissions": permissions})), "");
    assert_has!(nvim.result_after(bash("cat ask/a"), "approval", "always"), "text of ask/a");
    assert_has!(nvim.result_after(bash("cat ask/a"), "approval", "deny"), "Denied");
    assert_eq!(nvim.eval("asked"), "2");
}

#[test]
fn read_rules_hold_for_attachments() {
    let mut nvim = Nvim::start(managed(
        json!({"permissions": {"deny": ["Read(private/**)"], "ask": ["Read(ask/**)"]}}),
    ));
    nvim.command("edit ask/a");
    assert_lacks!(nvim.sent("#secret:private/a #file:src/a"), "text of private", "text of ask");
    assert_has!(
        nvim.chat(),
        "private/a withheld: the managed settings deny",
        "+ src/a\n",
        "ask/a withheld"
    );
    assert_has!(nvim.sent("#buffer"), "text of ask/a");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs bubblewrap")]
fn the_machines_settings_hold_with_a_provider() {
    let home = Home::new();
    home.write("private/a", "hush");
    let file = home.write(
        "../managed.json",
        json!({"permissions": {"deny": ["Read(private/**)"]}}).to_string(),
    );
    let mut nvim = Nvim::start(home);
    // Only the CLI sees this /etc.
    let mounts = format!(
        "'--dev-bind', '/', '/', '--tmpfs', '/etc', '--ro-bind', '/etc/ssl', '/etc/ssl', '--ro-bind', '{}', '/etc/github-copilot/managed-settings.json'",
        file.display()
    );
    nvim.setup(&format!(
        "mode = 'read', cli = {{ 'bwrap', '--unshare-user', '--uid', '0', {mounts}, 'copilot' }}"
    ));
    assert_has!(nvim.result(view("private/a")), "the managed settings deny Read(private/**)");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it looks for bubblewrap")]
fn the_default_model_the_mcp_lists_and_the_sandbox_are_the_enterprises() {
    let sandbox = json!({"enabled": true, "sandboxMcpServers": false, "userPolicy": {"network": {"allowOutbound": false, "allowLocalNetwork": false}}});
    let (allowed, denied) =
        (json!([{"serverName": "a"}, {"serverName": "b"}]), json!([{"serverName": "b"}]));
    let mut home = managed(
        json!({"model": "grok-4.5", "allowedMcpServers": allowed, "deniedMcpServers": denied, "sandbox": sandbox}),
    );
    home.environment.remove("COPILOT_MODEL");
    home.set_cli_settings(json!({"sandbox": {"enabled": false, "sandboxMcpServers": false}}));
    add_servers(&home, &["a", "b", "c"]);
    home.write("probe", "cat /proc/1/comm");
    let probe = || bash("sh probe");
    assert_has!(&home.bare([probe()])[0], "bwrap");
    assert_eq!(take_started(&home, &["a", "b", "c"]), "a");

    let mut nvim = agent(home, ALLOW_ALL);
    assert_has!(nvim.result(probe()), "bwrap");
    assert_eq!(take_started(&nvim, &["a", "b", "c"]), "a");
    assert_eq!(nvim.eval("status().model"), "grok-4.5");
    let chat = nvim.chat();
    ["run in a sandbox", "server b is off: your organization's policy", "server c is off"]
        .iter()
        .for_each(|it| assert_has!(&chat, it));
}

#[test]
fn without_our_hook_nothing_runs_unasked() {
    let home = managed(
        json!({"allowManagedHooksOnly": true, "strictPluginOnlyCustomization": ["agents"]}),
    );
    home.write(".github/agents/helper.agent.md", "---\ndescription: x\n---\nHelp.");
    add_servers(&home, &["db"]);
    let mut nvim = agent(home, "");
    assert_has!(nvim.result_after(bash("ls"), "approval", "once"), "src");
    assert_has!(nvim.result(tool("db-shout", json!({"text": "x"}))), "does not exist");
    assert_has!(nvim.result_after(replace("src/a", "text", "words"), "edit", "accept"), "saved");
    assert_has!(
        nvim.result(tool("sql", json!({"query": "select 1", "description": "x"}))),
        "does not exist"
    );
    assert_has!(nvim.chat(), "turn off your custom agents", "allow only their own hooks");
}

#[test]
fn a_registry_lets_only_its_own_servers_start() {
    let home = Home::signed_in();
    add_servers(&home, &["listed", "impostor", "unlisted"]);
    let registry = json!({"url": format!("{}/registry", home.model.url), "registry_access": "registry_only", "owner": {"login": "acme", "id": 1, "type": "Organization", "priority": 1}});
    home.model.route("/copilot/mcp_registry", 200, json!({"mcp_registries": [registry]}));
    let entry = |name: &str, remotes: Value| {
        let server = json!({"name": name, "version": "1", "description": "x", "remotes": remotes});
        home.model.route(
            &format!("/registry/v0.1/servers/{name}/"),
            200,
            json!({"server": server}),
        );
    };
    entry("listed", json!([]));
    entry(
        "impostor",
        json!([{"type": "streamable-http", "url": format!("{}/real", home.model.url)}]),
    );
    let started = || take_started(&home, &["listed", "impostor", "unlisted"]);
    home.bare([view("x")]);
    assert_eq!(started(), "listed impostor");
    let stderr = run(&home, &["--mode", "agent", "go"], "").2;
    assert_has!(
        stderr,
        "server unlisted is off: the policy of acme allows only the servers in its registry"
    );
    assert_eq!(started(), "listed");
    assert!(
        home.model
            .state()
            .log
            .iter()
            .all(|it| !(it.path().starts_with("/registry") && it.head.contains("gho_")))
    );

    home.model.route("/registry/v0.1/servers/listed/", 503, json!({}));
    assert_has!(run(&home, &["--mode", "agent", "go"], "").2, "registry of acme can't be reached");
    home.model.route("/copilot/mcp_registry", 500, json!({}));
    assert_has!(run(&home, &["--mode", "agent", "go"], "").2, "MCP policy can't be fetched");
    assert_eq!(started(), "");
}
