//! The user's settings for the CLI, which as a server it ignores.

use crate::prelude::*;
use crate::run::run;
use crate::support::server::{Server, response};

#[test]
fn the_sandbox_confines_commands_and_leaving_it_always_asks() {
    let home = Home::new();
    let locked = home.write("locked/a", "").parent().unwrap().to_owned();
    let policy = json!({"network": {"allowOutbound": false, "allowLocalNetwork": false}, "filesystem": {"readonlyPaths": [locked]}});
    home.set_cli_settings(json!({"sandbox": {"enabled": true, "userPolicy": policy}}));
    let script = || bash("touch inside; touch locked/b 2>/dev/null; true");
    home.bare([script()]);
    assert!(std::fs::remove_file(home.workspace.join("inside")).is_ok() && !home.has("locked/b"));

    let mut nvim = Nvim::start(home);
    nvim.setup("mode = 'agent', rules = { allow = { 'shell(*)', 'url(*)' } }");
    nvim.result(script());
    assert!(nvim.has("inside") && !nvim.has("locked/b"));
    for (choice, has_run) in [("deny", false), ("once", true)] {
        nvim.model.reply([bash("touch locked/b")]);
        nvim.turn(|nvim| {
            nvim.say("go");
            assert_has!(nvim.request("approval"), "Leave the sandbox and run in", "touch locked/b");
            assert_eq!(nvim.eval("pending()[1].choices"), r#"{ "once", "deny" }"#);
            nvim.answer(choice);
        });
        assert_eq!(nvim.has("locked/b"), has_run);
    }
}

#[test]
fn our_file_tools_follow_the_sandbox_as_the_clis_do() {
    let home = Home::new();
    let path = |name: &str| home.workspace.join(name).display().to_string();
    let files = json!({"deniedPaths": ["hidden"], "readonlyPaths": [path("locked")], "readwritePaths": [path("locked/open"), path("hidden/open")]});
    let policy = json!({"network": {"allowOutbound": false, "allowLocalNetwork": false}, "filesystem": files});
    home.set_cli_settings(json!({"sandbox": {"enabled": true, "userPolicy": policy}}));
    let folders = ["hidden", "hidden/open", "locked", "locked/open", "free"];
    let script = |new: &str| {
        let calls = |folder| {
            home.write(format!("{folder}/a"), "text");
            let create = json!({"path": path(&format!("{folder}/{new}")), "file_text": "x"});
            [view(&path(&format!("{folder}/a"))), tool("create", create)]
        };
        folders.map(calls).concat()
    };
    let ran =
        |results: Vec<String>| results.iter().map(|it| !it.contains("sandbox")).collect::<Vec<_>>();
    let control = ran(home.bare(script("theirs")));
    assert_eq!(control, [false, false, false, false, true, false, true, true, true, true]);
    home.model.reply(script("ours"));
    run(&home, &["--mode", "agent", "--allow", "edit(**)", "go"], "");
    assert_eq!(ran(home.model.messages("tool")), control);
    home.model.reply([grep("text")]);
    assert_has!(run(&home, &["--mode", "read", "go"], "").2, "left out, since the sandbox's");
    assert_lacks!(&home.model.messages("tool")[0], "hidden");
}

#[test]
fn denied_urls_hold_against_an_allow_rule() {
    let (home, server) = (Home::new(), Server::start(|_| response("200 OK", "page")));
    home.set_cli_settings(json!({"deniedUrls": [server.url]}));
    home.write(".github/copilot/settings.json", "// Ours\n{\"deniedUrls\": [\"*.evil.test\"],}");
    let curl = bash(&format!("curl -s {}/page 2>&1 | tail", server.url));
    assert_has!(&home.bare([curl.clone()])[0], "denied");
    home.model.reply([curl, bash("wget -q a.evil.test/x")]);
    run(&home, &["--mode", "agent", "--allow", "shell(*)", "go"], "");
    assert_has!(
        home.model.messages("tool").concat(),
        "`deniedUrls` has http://127",
        "`deniedUrls` has *.evil.test"
    );
    assert!(server.all("").is_empty());
}

#[test]
fn the_rest_that_bear_on_a_session_hold_as_in_the_bare_cli() {
    let mut home = Home::signed_in();
    home.environment.remove("COPILOT_MODEL");
    let profile = home.write("../profile", "export FROM_PROFILE=yes");
    home.environment.insert("BASH_ENV", profile.display().to_string());
    home.write("../.copilot/mcp-config.json", mcp_config("off", &home.path.join("started")));
    let observe = |home: &Home| {
        let request = home.model.state().requests.last().unwrap().clone();
        let has_profile = home.model.messages("tool").concat().contains("yes");
        let started = std::fs::remove_file(home.path.join("started")).is_ok();
        json!([
            request.body["model"],
            request.body["reasoning"]["effort"],
            request.text.contains("Co-authored-by"),
            has_profile,
            started
        ])
    };
    let changed = json!({"model": "gpt-5.4", "effortLevel": "low", "includeCoAuthoredBy": false, "bashEnv": true, "disabledMcpServers": ["off"], "askUser": false});
    for (settings, expected) in [
        (json!({"model": "gpt-5.4"}), json!(["gpt-5.4", "medium", true, false, true])),
        (changed, json!(["gpt-5.4", "low", false, true, false])),
    ] {
        home.set_cli_settings(settings.clone());
        home.bare([bash("echo $FROM_PROFILE")]);
        assert_eq!(observe(&home), expected, "the bare CLI");
        home.model.reply([bash("echo $FROM_PROFILE")]);
        run(&home, &["--mode", "agent", "--allow", "shell(*)", "go"], "");
        assert_eq!(observe(&home), expected);
        assert_eq!(
            home.model.last_request().contains(r#""name":"ask_user""#),
            settings["askUser"] != false
        );
    }
}
