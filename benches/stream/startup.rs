//! What the plugin adds to Neovim's start, and to the CLI's.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::session::{MARK, Session, millis, percentile};
use crate::support::home::{Home, ROOT};

const LAUNCHES: usize = 9;

pub fn report() {
    let (mut load, mut ours, mut bare) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..LAUNCHES {
        load.push(load_time());
        ours.push(Session::start("CopilotAsk").answer(MARK, 8, Duration::ZERO).first);
        bare.push(bare_first_text());
    }
    let [load, ours, bare] = [load, ours, bare].map(|times| percentile(&times, 0.5));
    println!("\nStart-up, medians of {LAUNCHES}\n");
    println!("Sourcing the plugin: {load:.2} ms");
    println!("Cold first text: {ours:.0} ms; the bare CLI {bare:.0} ms; {:.2}x", ours / bare);
}

fn load_time() -> f64 {
    let home = Home::new();
    let runtime = format!("set runtimepath^={ROOT}");
    home.run("nvim", &["--clean", "--headless", "--startuptime", "times", "--cmd", &runtime, "+q"]);
    let times = home.read("times");
    let line = times.lines().find(|line| line.ends_with("plugin/copilot-ask.lua")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

/// The least that any client must do: start the CLI, create a session, and send.
fn bare_first_text() -> f64 {
    let (home, start) = (Home::new(), Instant::now());
    let mut cli = (home.command("copilot").args(["--server", "--stdio", "--no-auto-update"]))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut stdin, mut stdout) =
        (cli.stdin.take().unwrap(), BufReader::new(cli.stdout.take().unwrap()));
    let mut request = |method: &str, params: Value, awaited: &str| {
        let json =
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
        write!(stdin, "Content-Length: {}\r\n\r\n{json}", json.len()).unwrap();
        loop {
            let mut head = String::new();
            while stdout.read_line(&mut head).unwrap() > 2 {}
            let mut body = vec![0; head["Content-Length:".len()..].trim().parse().unwrap()];
            stdout.read_exact(&mut body).unwrap();
            if String::from_utf8_lossy(&body).contains(awaited) {
                return;
            }
        }
    };
    let id = uuid::Uuid::new_v4().to_string();
    let provider = json!({"baseUrl": format!("{}/v1", home.model.url)});
    let session =
        json!({"sessionId": id, "model": "scripted", "streaming": true, "provider": provider});
    request("connect", json!({}), "\"result\"");
    request("session.create", session, "\"result\"");
    request("session.send", json!({"sessionId": id, "prompt": "go"}), "assistant.message_delta");
    let elapsed = millis(start.elapsed());
    drop(stdin);
    cli.wait().unwrap();
    elapsed
}
