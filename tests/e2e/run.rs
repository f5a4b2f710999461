use std::io::{Read, Write};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::prelude::*;
use crate::support::server::{Server, response};

fn command(home: &Home, arguments: &[&str]) -> Command {
    let mut command = home.command(env!("CARGO_BIN_EXE_copilot-ask"));
    command
        .arg("run")
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

/// The exit code, stdout and stderr.
pub fn run(home: &Home, arguments: &[&str], input: &str) -> (i32, String, String) {
    let mut child = command(home, arguments).spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

pub fn result(home: &Home, arguments: &[&str]) -> (i32, Value) {
    let (code, stdout, stderr) = run(home, &[&["--json"], arguments].concat(), "");
    (code, serde_json::from_str(&stdout).expect(&stderr))
}

#[test]
fn the_answer_streams_and_the_model_gets_input_files_and_instructions() {
    let home = Home::with_shared_cli();
    home.write("sub/a.txt", "attached text");
    home.write(".env", "hush");
    home.write("../rules.md", "\u{feff}Be terse.\r\n");
    home.model.reply([
        Step::Reasoning("Private.".into()),
        text("First "),
        Step::Hold,
        text("part."),
        bash("touch ran"),
    ]);
    home.model.reply([text("Second.")]);
    let flags = [
        "/review",
        "--cwd",
        "sub",
        "--attach",
        "sub/a.txt",
        "--attach",
        ".env",
        "--instructions",
        "../rules.md",
    ];
    let mut child = command(&home, &flags).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"+piped line\n").unwrap();
    let mut start = [0; 6];
    child.stdout.as_mut().unwrap().read_exact(&mut start).unwrap();
    home.model.release();
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), &start, &output.stdout[..]),
        (Some(0), b"First ", &b"part.\n\nSecond.\n"[..])
    );
    assert_has!(String::from_utf8_lossy(&output.stderr), ".env withheld", "Denied bash: touch ran");
    let request = home.model.last_request();
    assert_has!(
        &request,
        "Be terse.",
        "passive mode",
        "+piped line",
        "attached text",
        "Review this code"
    );
    assert_lacks!(request, "hush");
    assert!(!home.has("ran"));
}

#[test]
fn the_result_has_calls_decisions_subagents_and_figures_and_events_are_raw() {
    let home = Home::with_shared_cli();
    home.write("a.txt", "one\r\ntwo");
    let edit = json!({"path": "a.txt", "old_str": "two", "new_str": "2\n3"});
    let task = json!({"name": "n", "description": "Look", "prompt": "p", "agent_type": "explore"});
    home.model.reply([
        Step::Reasoning("Hm.".into()),
        tool("edit", edit.clone()),
        bash("echo hi"),
        bash("rm a.txt"),
        tool("task", task),
    ]);
    home.model.reply([tool("view", json!({"path": "a.txt"}))]);
    home.model.reply([text("Found.")]);
    home.model.reply([text("Done.")]);
    let flags = [
        "go",
        "--mode",
        "agent",
        "--allow",
        "edit(*.txt)",
        "--allow",
        "shell(echo *)",
        "--allow",
        "tool(task)",
        "--events",
        "../events",
        "--model",
        "scripted-large",
    ];
    let (code, it) = result(&home, &flags);
    assert_eq!(home.read("a.txt"), "one\r\n2\r\n3");
    let figures = json!([
        code,
        it["version"],
        it["success"],
        it["error"],
        it["final_response"],
        it["model"],
        it["turns"],
        it["reasoning"],
        it["citations"],
        it["usage"]
    ]);
    assert_eq!(
        figures,
        json!([0, 1, true, null, "Done.", "scripted-large", 2, ["Hm."], null, {"input_tokens": 400, "output_tokens": 28}])
    );
    let column = |list: &str, field: &str| {
        it[list].as_array().unwrap().iter().map(|it| it[field].clone()).collect::<Value>()
    };
    assert_eq!(column("tool_calls", "name"), json!(["edit", "bash", "bash", "task", "view"]));
    assert_eq!(
        column("tool_calls", "status"),
        json!(["completed", "completed", "denied", "completed", "completed"])
    );
    assert_eq!(
        column("permission_requests", "decision"),
        json!(["allowed", "allowed", "denied", "allowed"])
    );
    let calls = &it["tool_calls"];
    assert_eq!(
        json!([calls[0]["arguments"], calls[1]["result"], calls[4]["parent"]]),
        json!([edit, "hi", calls[3]["id"]])
    );
    assert_eq!(
        json!([column("subagents", "name"), column("subagents", "status")]),
        json!([["explore"], ["completed"]])
    );
    assert!(
        calls[1]["duration_ms"].is_u64()
            && it["timing"]["first_text_ms"].as_u64() <= it["timing"]["total_ms"].as_u64()
    );
    let kinds: Vec<_> = home
        .read("../events")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["type"].to_string())
        .collect();
    assert_has!(
        kinds.concat(),
        "user.message",
        "assistant.turn_start",
        "subagent.started",
        "session.idle"
    );

    let (code, again) = result(&home, &["more", "--resume", it["session"].as_str().unwrap()]);
    assert_eq!(
        json!([code, again["final_response"], again["tool_calls"], again["turns"]]),
        json!([0, "ok", [], 1])
    );
    assert_has!(home.model.last_request(), "Done.", "more");
}

#[test]
fn gemini_runs_under_the_same_rules_and_what_it_does_not_say_is_null() {
    let home = Home::with_shared_cli();
    home.write("a.txt", "one\n");
    let edit =
        json!({"file_path": "a.txt", "old_string": "one", "new_string": "two", "instruction": "x"});
    home.model.reply([tool("replace", edit), tool("run_shell_command", json!({"command": "ls"}))]);
    let (code, it) = result(
        &home,
        &[
            "go",
            "--agent",
            "gemini",
            "--mode",
            "agent",
            "--allow",
            "edit(a.txt)",
            "--events",
            "../events",
        ],
    );
    let calls = &it["tool_calls"];
    let found = json!([
        code,
        it["turns"],
        it["usage"]["input_tokens"],
        calls[0]["status"],
        calls[1]["status"],
        calls[1]["arguments"],
        calls[1]["target"]
    ]);
    assert_eq!(found, json!([0, null, 200, "completed", "denied", null, "ls"]));
    assert_eq!(home.read("a.txt"), "two\n");
    assert_has!(
        home.read("../events"),
        "tool_call",
        "session/request_permission",
        "agent_message_chunk"
    );
}

/// A model that gives every request this stream of events.
fn streaming(events: Vec<Value>) -> Server {
    let event = |it: &Value| {
        let name = it["type"].as_str().map(|name| format!("event: {name}\n"));
        format!("{}data: {it}\n\n", name.unwrap_or_default())
    };
    let body: String = events.iter().map(event).collect();
    Server::start(move |_| {
        format!("HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n{body}").into()
    })
}

#[test]
fn a_models_citations_are_in_the_result() {
    let citation = json!({"type": "web_search_result_location", "url": "https://source.invalid/a",
        "title": "A source", "cited_text": "It is so", "encrypted_index": "x"});
    let (usage, delta) = (json!({"input_tokens": 1, "output_tokens": 1}), "content_block_delta");
    let model = streaming(vec![
        json!({"type": "message_start", "message": {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        json!({"type": delta, "index": 0, "delta": {"type": "citations_delta", "citation": citation}}),
        json!({"type": delta, "index": 0, "delta": {"type": "text_delta", "text": "So."}}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]);
    let mut home = Home::new();
    home.environment.insert("COPILOT_PROVIDER_TYPE", "anthropic".to_owned());
    home.environment.insert("COPILOT_PROVIDER_BASE_URL", model.url);
    let (_, it) = result(&home, &["go"]);
    assert_eq!(it["citations"][0]["sources"][0]["url"], "https://source.invalid/a", "{it}");
}

#[test]
fn tokens_that_geminis_model_did_not_count_are_null() {
    let content = json!({"role": "model", "parts": [{"text": "So."}]});
    let model =
        streaming(vec![json!({"candidates": [{"content": content, "finishReason": "STOP"}]})]);
    let mut home = Home::new();
    home.environment.insert("GOOGLE_GEMINI_BASE_URL", model.url);
    let (_, it) = result(&home, &["go", "--agent", "gemini"]);
    assert_eq!(
        json!([it["final_response"], it["usage"]]),
        json!(["So.", {"input_tokens": null, "output_tokens": null}])
    );
}

#[test]
fn a_question_goes_to_the_named_channels_or_gets_no_answer() {
    let home = Home::with_shared_cli();
    let bot = Server::start(|request| match request.path() {
        "/up" => response("200 OK", json!({"status": "completed", "answer": "SQLite"})),
        _ => response("500 Down", ""),
    });
    let file = |path: &str| {
        json!({"version": 1, "inputChannels": [{"name": "bot", "endpoint": format!("{}{path}", bot.url), "approvals": true}]}).to_string()
    };
    home.write(".github/copilot-input-channels.json", file("/up"));
    home.write("../up.json", file("/up"));
    home.write("../down.json", file("/down"));
    for (flags, told, posts) in [
        (&[][..], "no answer", 0),
        (&["--channels", "../down.json"], "no answer", 1),
        (&["--channels", "../up.json"], "chose: SQLite", 2),
    ] {
        home.model.reply([bash("touch ran"), question(false)]);
        assert_eq!(run(&home, &[&["go", "--mode", "agent"], flags].concat(), "").0, 0);
        assert_has!(home.model.messages("tool").pop().unwrap(), told);
        assert_eq!((bot.all("").len(), home.has("ran")), (posts, false));
    }
}

#[test]
fn a_failed_turn_exits_with_1_and_bad_set_up_with_2() {
    let home = Home::with_shared_cli();
    let read = || vec![tool("glob", json!({"pattern": "*"}))];
    for (replies, flags, cause) in [
        (vec![vec![Step::Fail(400)]], &[][..], "scripted failure"),
        (vec![vec![text("Partial"), Step::Hold]], &["--timeout", "0.5"], "took over 500ms"),
        (
            vec![read(), read(), read()],
            &["--mode", "read", "--max-turns", "2"],
            "not done after turn 2",
        ),
    ] {
        home.model.state().replies = replies.into();
        let (code, it) = result(&home, &[&["go"], flags].concat());
        assert_eq!((code, &it["success"]), (1, &json!(false)));
        assert_has!(it["error"].as_str().unwrap(), cause);
    }
    let (requests, huge) = (home.model.request_count(), "x".repeat(200_000));
    for (flags, input, cause) in [
        (&["go", "--mode", "yolo"][..], "", "passive, read, agent"),
        (&["go", "--allow", "shel(ls)"], "", "must be shell(COMMAND)"),
        (&["go", "--attach", "gone"], "", "no such file"),
        (&["go", "--cwd", "gone"], "", "not a folder"),
        (&["go", "--custom-agent", "nobody"], "", "no custom agent nobody"),
        (&["go", "--resume", "0000"], "", "no session 0000"),
        (&["go", "--resume", "00000000-0000-4000-8000-000000000000"], "", "no session 0000"),
        (&["/review"], "", "nothing to review"),
        (&["/nothing"], "", "nothing.prompt.md"),
        (&["go"], &huge, "up to 196608 bytes"),
    ] {
        let (code, stdout, stderr) = run(&home, flags, input);
        assert_eq!((code, stdout.as_str()), (2, ""), "{stderr}");
        assert_has!(stderr, cause);
    }
    assert_eq!(home.model.request_count(), requests);
    let (code, it) = result(&Home::signed_out(), &["go"]);
    assert_eq!((code, &it["success"]), (2, &json!(false)));
    assert_has!(it["error"].as_str().unwrap(), "Not signed in", "`copilot login`");
}
