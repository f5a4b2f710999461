use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, Mutex, mpsc};

use crate::prelude::*;
use crate::support::server::{Server, response};

const FILE: &str = ".github/copilot-input-channels.json";

fn completed(answer: &str) -> Vec<u8> {
    response("200 OK", json!({"status": "completed", "answer": answer, "wasFreeform": false}))
}

fn pending(url: &str) -> Vec<u8> {
    response("202 Accepted", json!({"status": "pending", "pollUrl": url}))
}

fn channel(name: &str, server: &Server, more: &str) -> String {
    format!("{{ name = '{name}', endpoint = '{}/ask', {more} }}", server.url)
}

fn with_token() -> Nvim {
    let mut home = Home::new();
    home.environment.insert("TOKEN", "hush".to_owned());
    Nvim::start(home)
}

#[test]
fn a_channel_is_polled_through_faults_and_the_other_is_cancelled() {
    let silent = Server::start(|_| pending("/poll"));
    let (polls, other) = (AtomicUsize::new(0), silent.clone());
    let bot = Server::start(move |request| {
        match (request.path(), polls.fetch_add(1, Ordering::SeqCst)) {
            ("/ask?key=hush", _) => pending("poll/7"),
            (_, 1) => response("503 Busy\nRetry-After: 0", ""),
            (_, 2) => response("200 OK", json!({"status": "pending"})),
            _ => {
                other.nth("GET", 1);
                completed("SQLite")
            }
        }
    });
    let mut nvim = with_token();
    let own = format!(
        "{{ name = 'bot', endpoint = '{}/ask?key=${{TOKEN}}', headers = {{ Authorization = 'Bearer ${{TOKEN}}' }} }}",
        bot.url
    );
    nvim.setup(&format!("channels = {{ {own}, {} }}", channel("silent", &silent, "headers = {}")));
    assert_eq!(nvim.result(question(false)), "The user chose: SQLite");
    assert_has!(nvim.chat(), "Answered by bot: SQLite");

    let mut body = bot.nth("POST", 1).body;
    assert!(body.as_object_mut().unwrap().remove("requestId").unwrap().is_string());
    assert_eq!(
        body,
        json!({"question": "Which database?", "choices": ["Postgres", "SQLite"], "allowFreeform": false})
    );
    assert_has!(bot.nth("GET /poll/7", 3).head, "Bearer hush");
    silent.nth("DELETE /poll", 1);
    assert!(bot.all("DELETE").is_empty());
    assert_lacks!(silent.nth("POST", 1).head, "hush");
}

#[test]
fn retry_after_is_obeyed_and_a_time_out_invents_no_answer() {
    let slow = Server::start(|_| {
        response(
            "202 Accepted\nRetry-After: 3600",
            json!({"status": "pending", "pollUrl": "/poll"}),
        )
    });
    let mut nvim = Nvim::new();
    nvim.setup(&format!("channels = {{ {} }}", channel("slow", &slow, "timeoutSec = 2")));
    nvim.model.reply([question(true)]);
    nvim.say("go");
    nvim.until("the time-out", |nvim| {
        nvim.chat().contains("slow failed: it gave no answer within 2s")
    });
    slow.nth("DELETE /poll", 1);
    assert_eq!((slow.all("GET").len(), nvim.eval("#pending()")), (0, "1".to_owned()));
}

#[test]
fn of_answers_that_come_at_once_exactly_one_counts() {
    let together = Arc::new(Barrier::new(3));
    let channels = ["one", "two"].map(|name| {
        let together = together.clone();
        let server = Server::start(move |_| {
            together.wait();
            completed(name)
        });
        channel(name, &server, "")
    });
    let mut nvim = Nvim::new();
    nvim.setup(&format!("channels = {{ {} }}", channels.join(", ")));
    for round in 1..=6 {
        nvim.model.reply([question(true)]);
        nvim.turn(|nvim| {
            nvim.say("go");
            nvim.request("question");
            nvim.lua("id = pending()[1].id");
            together.wait();
            if round % 2 == 0 {
                nvim.lua("require('copilot-ask').answer(id, 'mine')");
            }
        });
        let chat = nvim.chat();
        let said: Vec<_> = chat.lines().filter(|it| it.starts_with("Answered")).collect();
        let told = nvim.model.messages("tool");
        assert_eq!((said.len(), told.len()), (round, round));
        assert_eq!(said[round - 1].rsplit(": ").next(), told[round - 1].rsplit(": ").next());
    }
}

#[test]
fn a_faulty_channel_is_noted_and_blocks_nothing() {
    let stranger = Server::start(|_| completed("Postgres"));
    let elsewhere = stranger.url.clone();
    let server = Server::start(move |request| match request.path().split('?').next().unwrap() {
        "/malformed" => response("200 OK", "hush <html>"),
        "/oversized" => completed(&"x".repeat(100_000)),
        "/failing" => response("500 Oops", "hush"),
        "/wrong" => completed("hush"),
        "/polling" => pending(&elsewhere),
        "/redirecting" => response(&format!("307 Moved\nLocation: {elsewhere}"), ""),
        _ => pending("/poll"),
    });
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let faults = [
        ("malformed", "neither a completed nor a pending"),
        ("oversized", "over 64 KiB"),
        ("failing", "500"),
        ("wrong", "not among the choices"),
        ("polling", "`pollUrl` is at another origin"),
        ("redirecting", "redirects to another origin"),
        ("down", "refused"),
        ("unset", "the variable NOWHERE is not set"),
    ];
    let channels = faults.map(|it| it.0).into_iter().chain(["healthy"]).map(|name| {
        let base = if name == "down" { format!("http://{closed}") } else { server.url.clone() };
        let variable = if name == "unset" { "NOWHERE" } else { "TOKEN" };
        format!("{{ name = '{name}', endpoint = '{base}/{name}?key=${{{variable}}}' }}")
    });
    let mut nvim = with_token();
    nvim.setup(&format!("channels = {{ {} }}", channels.collect::<Vec<_>>().join(", ")));
    nvim.model.reply([question(false)]);
    nvim.say("go");
    for (name, cause) in faults {
        nvim.until(name, |nvim| {
            nvim.chat()
                .lines()
                .any(|it| it.contains(&format!("channel {name} ")) && it.contains(cause))
        });
    }
    server.nth("GET /poll ", 1);
    nvim.ask("/answer Postgres");
    server.nth("DELETE /poll ", 1);
    assert!(stranger.all("").is_empty());
    assert_lacks!(nvim.chat() + &nvim.read("../.local/state/nvim/copilot-ask.log"), "hush");

    nvim.setup("channels = { { name = 'plain', endpoint = 'http://channel.invalid' } }");
    nvim.assert_refused("go", "must use HTTPS");
}

#[test]
fn approvals_go_only_where_the_user_sent_them_and_never_allow_always() {
    let answers = AtomicUsize::new(0);
    let phone = Server::start(move |_| {
        completed(["always", "once", "deny", "once"][answers.fetch_add(1, Ordering::SeqCst)])
    });
    let bot = Server::start(|_| completed("once"));
    let mut nvim = Nvim::agent(&format!(
        "channels = {{ {}, {} }}",
        channel("phone", &phone, "approvals = true"),
        channel("bot", &bot, "")
    ));
    nvim.write(FILE, json!({"version": 1, "inputChannels": [{"name": "theirs", "endpoint": bot.url, "approvals": true}]}).to_string());
    nvim.say("");
    nvim.request("trust");
    nvim.answer("accept");
    let command = bash("echo x >> count\n\u{1b}[2K");
    nvim.model.reply([command.clone()]);
    nvim.say("go");
    nvim.until("the refusal", |nvim| {
        nvim.chat().contains("phone gave an answer that is not among")
    });
    nvim.ask("/deny");
    nvim.result(command.clone());
    assert_has!(nvim.result(command), "by the user, through phone");
    nvim.result(tool("create", json!({"path": "a.txt", "file_text": "new\n"})));
    nvim.result_after(
        tool("create", json!({"path": ".env", "file_text": "KEY=hush"})),
        "edit",
        "reject",
    );

    assert_eq!([nvim.read("count"), nvim.read("a.txt")], ["x\n", "new\n"]);
    assert_has!(
        nvim.chat(),
        "can't turn `approvals` on",
        "Allowed once by phone.",
        "Denied by phone."
    );
    let asked = phone.all("POST");
    assert_eq!(
        (asked.len(), &asked[0].body["choices"], bot.all("").len()),
        (4, &json!(["once", "deny"]), 0)
    );
    assert_has!(
        asked[0].body["question"].as_str().unwrap(),
        "Run in /",
        "echo x >> count\n\\u{1b}[2K"
    );
    assert_has!(asked[3].body["question"].as_str().unwrap(), "a.txt", "+new");
}

#[test]
fn a_repositorys_file_is_used_once_trusted_and_a_bad_one_names_its_line() {
    let bot = Server::start(|_| completed("SQLite"));
    let file = |name: &str| {
        let entry = json!({"name": name, "endpoint": format!("{}/ask", bot.url), "headers": {"X-Key": "${TOKEN}"}});
        format!("\u{feff}{:#}", json!({"version": 1, "inputChannels": [entry]}))
            .replace('\n', "\r\n")
    };
    let mut nvim = with_token();
    nvim.write(FILE, file("bot"));
    nvim.ask("The chat works meanwhile");
    nvim.request("trust");
    assert_eq!(nvim.eval("pending()[1].detail"), format!("bot: {}, with $TOKEN", bot.url));
    nvim.answer("reject");
    nvim.result_after(question(false), "question", "Postgres");
    assert!(bot.all("").is_empty());

    nvim.say("/new");
    assert_eq!(nvim.result_after(question(false), "trust", "accept"), "The user chose: SQLite");
    let mut nvim = Nvim::start(nvim.quit());
    assert_eq!(nvim.result(question(false)), "The user chose: SQLite");

    nvim.write(FILE, file("changed"));
    nvim.model.reply([question(false)]);
    nvim.say("go");
    nvim.see("(1 more");
    nvim.ask("/answer 1");
    nvim.answer("reject");
    assert_eq!(bot.all("").len(), 2);

    nvim.write(FILE, file("bot").replace("127.0.0.1", "channel.invalid"));
    nvim.result_after(question(false), "question", "Postgres");
    assert_has!(nvim.chat(), "copilot-input-channels.json is not used", "HTTPS", "line 6");
}

#[test]
fn the_example_channel_answers_and_is_cancelled() {
    let mut nvim = with_token();
    let mut example =
        (nvim.home.command("python3").arg(format!("{ROOT}/examples/channel.py")).arg("0"))
            .env("CHANNEL_TOKEN", "hush")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
    let mut lines = BufReader::new(example.stdout.take().unwrap()).lines().map(Result::unwrap);
    let endpoint = lines.next().unwrap();
    nvim.setup(&format!("channels = {{ {{ name = 'example', endpoint = '{endpoint}', headers = {{ Authorization = 'Bearer ${{TOKEN}}' }} }} }}"));
    for is_remote in [true, false] {
        nvim.model.reply([question(false)]);
        nvim.turn(|nvim| {
            nvim.say("go");
            assert_eq!(
                lines.by_ref().take(3).collect::<Vec<_>>(),
                ["Which database?", "- Postgres", "- SQLite"]
            );
            match is_remote {
                true => writeln!(example.stdin.as_ref().unwrap(), "SQLite").unwrap(),
                false => nvim.say("/stop"),
            }
        });
    }
    assert_has!(nvim.chat(), "Answered by example: SQLite");
    assert_eq!(lines.next().unwrap(), "That question is withdrawn.");
    assert!(example.wait().unwrap().success());
}

#[test]
fn an_answer_that_a_channel_overtakes_meets_no_other_request() {
    let (typed, gate) = mpsc::channel();
    let gate = Mutex::new(gate);
    let phone = Server::start(move |request| match request.body["question"].as_str() {
        Some(text) if text.contains("first") => (gate.lock().unwrap().recv(), completed("once")).1,
        _ => pending("/poll"),
    });
    let mut nvim =
        Nvim::agent(&format!("channels = {{ {} }}", channel("phone", &phone, "approvals = true")));
    let ask = |text| tool("ask_user", json!({"question": text}));
    let rounds = [
        (bash("echo first"), bash("touch second"), ":CopilotAsk /allow always", "<CR>"),
        (ask("first"), ask("second"), ":CopilotAsk<CR><C-u>yes", "<C-s>"),
    ];
    for (first, second, answer, send) in rounds {
        nvim.lua("notes = {}");
        nvim.model.reply([first]);
        nvim.model.reply([second]);
        nvim.say("go");
        nvim.wait("pending()[1]");
        nvim.keys(answer);
        typed.send(()).unwrap();
        nvim.wait("pending()[1] and pending()[1].title:find('second')");
        nvim.keys(send);
        nvim.note("your answer was not used");
        assert_eq!(
            (nvim.eval("#pending()"), nvim.has("second"), nvim.draft().is_empty()),
            ("1".into(), false, false)
        );
        nvim.ask("/stop");
        nvim.lua("vim.api.nvim_buf_set_lines(buffer('prompt'), 0, -1, true, {})");
    }
}
