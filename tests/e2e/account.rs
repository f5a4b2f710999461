//! Signed in: the wire formats, what leaves the machine, failures and cost.

use crate::prelude::*;
use crate::run::{result, run};
use crate::support::github::{MODELS, quotas};

fn token_of_last_request(nvim: &Nvim) -> String {
    let head = nvim.model.state().requests.last().unwrap().head.clone();
    head.split_whitespace().find(|it| it.starts_with("gho_")).unwrap().to_owned()
}

#[test]
fn a_selection_streams_its_answer_in_each_wire_format() {
    let mut nvim = Nvim::start(Home::signed_in());
    nvim.write("b.txt", "on disk\n");
    nvim.edit("a.txt", "chosen\nnot this\n");
    for (model, path) in MODELS.into_iter().zip(["/chat/completions", "/v1/messages", "/responses"])
    {
        nvim.setup(&format!("model = '{model}', mode = 'read'"));
        nvim.model.reply([
            Step::Reasoning("Pondering".into()),
            text(&format!("{model} begins")),
            Step::Hold,
            text("."),
            view("b.txt"),
            grep("disk"),
        ]);
        nvim.model.reply([text("```txt\nchosen\n"), text("```\nDone.")]);
        nvim.command("call win_gotoid(bufwinid('a.txt'))");
        nvim.turn(|nvim| {
            nvim.keys("ggV:CopilotAsk! why?<CR>");
            nvim.see(&format!("{model} begins"));
            nvim.model.release();
        });
        assert_has!(
            nvim.chat(),
            "a.txt:1",
            "Pondering",
            "begins.",
            "✓ Ran view",
            "✓ Ran grep",
            "Done."
        );
        assert_has!(nvim.model.last_prompt(), "chosen", "why?");
        assert_eq!(nvim.model.messages("tool"), ["1. on disk", "b.txt:1:on disk"]);
        assert_has!(nvim.model.state().requests.last().unwrap().path(), path);
    }
}

#[test]
fn text_goes_to_the_model_and_nowhere_else() {
    let mut home = Home::signed_in();
    home.set_user(json!({"restricted_telemetry": true, "cloud_session_storage_enabled": true, "cli_remote_control_enabled": true}));
    home.set_cli_settings(json!({"remoteSessions": true, "remoteExport": true}));
    home.model.route("/agents/sessions", 200, json!({"id": "s", "task_id": "t"}));
    home.model.route("/repos/acme/app", 200, json!({"id": 1, "owner": {"id": 1}}));
    let traces = home.path.join("traces");
    home.environment.insert("COPILOT_OTEL_FILE_EXPORTER_PATH", traces.display().to_string());
    home.environment
        .insert("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true".to_owned());
    let elsewhere = |home: &Home| -> Vec<String> {
        let log = home.model.state().log.clone();
        let others = log.iter().filter(|it| it.path() != "/chat/completions");
        others
            .filter(|it| {
                format!("{}{}", it.head, it.text).contains("private-")
                    || it.path().contains("/mcp/")
                    || it.path().contains("/agents/sessions")
            })
            .map(|it| it.path().to_owned())
            .collect()
    };
    home.run("copilot", &["-p", "private-prompt"]);
    assert_has!(elsewhere(&home).concat(), "/mcp/");
    assert_has!(elsewhere(&home).concat(), "/telemetry");
    assert_has!(home.read("../traces"), "private-prompt");
    home.model.state().log.clear();
    home.write("../traces", "");

    let mut nvim = Nvim::start(home);
    nvim.setup("mode = 'agent', rules = { allow = { 'shell(*)' } }");
    nvim.edit("private-name.txt", "private-file\n");
    nvim.model.reply([
        text("private-answer"),
        bash("echo private-output"),
        view("private-name.txt"),
    ]);
    nvim.ask("private-prompt");
    nvim.ask("private-again");
    let home = nvim.quit();
    assert_has!(home.model.last_request(), "private-file", "private-prompt", "private-answer");
    assert_eq!(elsewhere(&home), [""; 0]);
    assert_lacks!(home.read("../traces"), "private-");
}

#[test]
fn each_refusal_names_its_cause_and_fix_and_ends_the_turn() {
    let mut nvim = Nvim::start(Home::signed_in());
    for (refusal, tries, expected) in [
        (
            Step::Refuse(429, "user_weekly_rate_limited", "Limit.", Some(300_000)),
            1,
            &["weekly rate limit", "reset on", "/model"][..],
        ),
        (
            Step::Refuse(402, "quota_exceeded", "No premium requests.", None),
            1,
            &["quota is used up: No premium requests", "/model"],
        ),
        (
            Step::Refuse(403, "forbidden", "Disabled by policy.", None),
            1,
            &["Disabled by policy", "administrator"],
        ),
        (
            Step::Refuse(400, "model_not_supported", "It is retired.", None),
            2,
            &["It is retired", "/model"],
        ),
        (
            Step::Refuse(503, "down", "Try later.", Some(0)),
            9,
            &["GitHub is unavailable (HTTP 503", "githubstatus", "/retry"],
        ),
        (
            Step::Refuse(401, "unauthorized", "Bad token.", None),
            9,
            &["$COPILOT_GITHUB_TOKEN", "unset it"],
        ),
    ] {
        (0..tries).for_each(|_| nvim.model.reply([refusal.clone()]));
        nvim.ask("hello");
        nvim.model.state().replies.clear();
        let chat = nvim.chat();
        let error = chat.lines().rfind(|it| it.starts_with("Error")).unwrap();
        expected.iter().for_each(|piece| assert_has!(error, "Error: ", piece));
        assert_lacks!(error, "{", "/login");
    }
    nvim.ask("again");
    assert!(nvim.chat().ends_with("ok"));

    nvim.model.route("/chat/completions", 400, json!({"error": {"message": "No summary today."}}));
    nvim.say("/compact");
    assert_lacks!(
        nvim.note("Compaction failed: 400 No summary today. The context is as it was"),
        "rethrow"
    );
    assert_lacks!(nvim.chat(), "Compacted");
}

#[test]
fn the_weekly_limit_ends_a_run_and_the_clis_settings_may_switch_to_auto() {
    let home = Home::signed_in();
    let limit = Step::Refuse(429, "user_weekly_rate_limited", "Limit.", Some(300_000));
    home.model.reply([limit.clone()]);
    let (code, _, stderr) = run(&home, &["hello"], "");
    assert_eq!(code, 1);
    assert_has!(stderr, "weekly rate limit", "Another model");
    home.set_cli_settings(json!({"continueOnAutoMode": true}));
    home.model.reply([limit]);
    let mut nvim = Nvim::start(home);
    nvim.ask("hello");
    nvim.ask("/retry");
    assert_has!(nvim.chat(), "The model is now auto. /retry", "Answered by gpt-5.4");
}

#[test]
fn a_long_wait_counts_down_and_can_be_stopped() {
    let mut nvim = Nvim::start(Home::signed_in());
    nvim.setup("timeouts = { stall = 1.5 }");
    nvim.model.reply([Step::Refuse(429, "rate_limited", "Slow down.", Some(90))]);
    nvim.say("hello");
    nvim.see("Trying again in 8");
    let first = nvim.chat();
    nvim.until("the next second", |nvim| nvim.chat() != first);
    assert_has!(nvim.chat(), "The model is rate limited for", "Trying again in");
    nvim.ask("/stop");
    nvim.ask("again");
    assert_lacks!(nvim.chat(), "Trying again", "stalled");
}

#[test]
fn each_failure_to_sign_in_has_its_own_message() {
    let no_seat = json!({"login": "octo", "access_type_sku": "no_access"});
    for (is_stored, status, body, expected) in [
        (false, 401, json!({"message": "Bad credentials"}), "the token in $COPILOT_GITHUB_TOKEN"),
        (
            true,
            401,
            json!({"message": "Bad credentials"}),
            "login has expired or was revoked. Run /login",
        ),
        (false, 403, json!({"message": "Not accessible"}), "no access to Copilot (Not accessible)"),
        (false, 403, json!({"message": "API rate limit exceeded"}), "rate limited"),
        (false, 200, no_seat, "octo has no Copilot seat"),
        (false, 503, json!({"message": "Down"}), "GitHub is unavailable (HTTP 503)"),
    ] {
        let home =
            if is_stored { Home::signed_in().with_stored_login() } else { Home::signed_in() };
        let _ = std::fs::remove_file(home.path.join(".cache/copilot/copilot-user-cache.json"));
        home.model.route("/copilot_internal/user", status, body);
        let mut nvim = Nvim::start(home);
        nvim.assert_refused("hello", expected);
        assert_lacks!(nvim.eval("status().error"), "{");
    }
}

#[test]
fn a_new_login_is_used_at_once_in_every_chat() {
    let mut nvim = Nvim::start(Home::signed_in().with_stored_login());
    nvim.ask("in the first chat");
    nvim.ask("/new in the second");
    assert_eq!(token_of_last_request(&nvim), "gho_first");
    nvim.issue_token("gho_second");
    nvim.keys(":CopilotAsk /login --device-code<CR>");
    nvim.see("ABCD-1234");
    nvim.note("Signed in");
    nvim.ask("again");
    assert_eq!(token_of_last_request(&nvim), "gho_second");
    nvim.say("/chats");
    nvim.pick("first");
    nvim.ask("and here");
    assert_has!(nvim.model.last_request(), "in the first chat", "and here");
    assert_eq!(token_of_last_request(&nvim), "gho_second");

    // The same holds for a login in a terminal, after the token has expired.
    (0..3).for_each(|_| nvim.model.reply([Step::Fail(401)]));
    nvim.ask("expired");
    assert_has!(nvim.eval("text('chat', 1)"), "login has expired", "/login");
    nvim.issue_token("gho_third");
    nvim.run("copilot", &["login", "--device-code"]);
    nvim.ask("/retry");
    assert_eq!(token_of_last_request(&nvim), "gho_third");
}

#[test]
fn a_first_login_connects_the_chat() {
    let mut home = Home::signed_in();
    home.environment.remove("COPILOT_GITHUB_TOKEN");
    home.set_cli_settings(json!({"storeTokenPlaintext": true}));
    home.issue_token("gho_first");
    let mut nvim = Nvim::start(home);
    nvim.assert_refused("hello", "Not signed in");
    nvim.keys(":CopilotAsk /login --device-code<CR>");
    nvim.wait("status().connection == 'connected'");
    assert_eq!(nvim.eval("vim.bo.buftype == 'terminal'"), "false");
    nvim.ask("hello");
}

#[test]
fn a_model_that_cant_be_used_takes_no_prompt_and_model_picks_another() {
    let mut nvim = Nvim::start(Home::signed_in());
    nvim.setup("model = 'retired'");
    nvim.assert_refused("hello", "Your account has no model retired. Pick another with /model");
    nvim.say("/model claude-opus-5");
    nvim.note("policy disables the model claude-opus-5");
    nvim.say("/model gpt-5.4 high");
    nvim.note("It has: low, medium, xhigh");
    nvim.say("/model");
    let listed = nvim.pick("gpt-5.4");
    ["gemini-3.8-flash  0.33x", "gpt-5.4  1x", "grok-4.5  0x"]
        .iter()
        .for_each(|it| assert_has!(&listed, it));
    assert_lacks!(listed, "opus", "haiku");
    nvim.pick("xhigh");
    nvim.ask("hello");
    let body = nvim.model.state().requests[0].body.clone();
    assert_eq!(
        (&body["model"], &body["reasoning"]["effort"]),
        (&json!("gpt-5.4"), &json!("xhigh"))
    );

    let (code, _, stderr) = run(&nvim, &["--model", "claude-opus-5", "hello"], "");
    assert_eq!((code, nvim.model.request_count()), (2, 1));
    assert_has!(stderr, "policy disables the model claude-opus-5");
}

#[test]
fn the_model_of_the_clis_settings_is_checked_and_the_enterprises_comes_first() {
    let mut home = Home::signed_in();
    home.environment.remove("COPILOT_MODEL");
    for (model, problem) in
        [("claude-opus-5", "policy disables"), ("claude-haiku-4.5", "has to be enabled")]
    {
        home.set_cli_settings(json!({"model": model}));
        assert_has!(run(&home, &["hello"], "").2, problem);
    }
    assert_eq!(home.model.request_count(), 0);
    let last = |field: &str| home.model.state().requests.last().unwrap().body[field].clone();
    home.set_cli_settings(json!({"model": "retired", "effortLevel": "xhigh"}));
    assert_eq!(run(&home, &["hello"], "").0, 0);
    run(&home, &["--model", "gpt-5.4", "hello"], "");
    assert_eq!(last("reasoning")["effort"], "xhigh");

    home.set_cli_settings(json!({"model": "gpt-5.4"}));
    home.manage(json!({"model": "grok-4.5"}));
    std::fs::remove_dir_all(home.path.join(".cache/copilot/managed-settings")).ok();
    run(&home, &["hello"], "");
    assert_eq!(last("model"), "grok-4.5");
}

#[test]
fn usage_is_fresh_and_auto_names_the_model_that_answered() {
    let mut nvim = Nvim::start(Home::signed_in());
    nvim.setup("model = 'auto'");
    nvim.ask("hello");
    assert!(nvim.chat().ends_with("Answered by gpt-5.4."));
    nvim.see("auto: gpt-5.4");
    nvim.set_user(json!({"quota_snapshots": quotas(100)}));
    nvim.say("/usage");
    nvim.see("Quota, premium interactions: 200 of 300 used, resets 2031-02-01");
    assert_eq!(result(&nvim, &["--model", "auto", "hello"]).1["model"], "gpt-5.4");
}
