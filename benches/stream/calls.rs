//! What a warm chat adds to the bare CLI: before a request, and between a call and the next request.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::session::{millis, percentile};
use crate::support::home::Home;
use crate::support::model::{Step, tool};
use crate::support::nvim::Nvim;

const ROUNDS: usize = 40;
/// Lets the work that follows a turn end.
const REST: Duration = Duration::from_millis(100);

/// `copilot --acp`, which is the bare CLI with a session that stays open.
struct Bare {
    process: Child,
    replies: BufReader<ChildStdout>,
}

impl Bare {
    fn call(&mut self, method: &str, params: Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        writeln!(self.process.stdin.as_mut().unwrap(), "{request}").unwrap();
        let messages = (&mut self.replies).lines().map(|it| serde_json::from_str(&it.unwrap()));
        messages.flatten().find(|it: &Value| it["method"].is_null()).unwrap()["result"].clone()
    }
}

pub fn report() {
    let home = std::rc::Rc::new(Home::new());
    let path = home.write("a.txt", "some text\n".repeat(100));
    home.write(".env", "API_KEY=a8Kq27fPz03mVx51\n");
    let mut nvim = Nvim::start(home.clone()).in_agent_mode("rules = { allow = { 'shell(*)' } }");
    let mut command = home.command("copilot");
    command.args(["--no-auto-update", "--allow-all", "--acp"]);
    let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut bare = Bare { replies: BufReader::new(process.stdout.take().unwrap()), process };
    bare.call("initialize", json!({"protocolVersion": 1}));
    let session = bare.call("session/new", json!({"cwd": home.workspace, "mcpServers": []}));
    let prompt =
        json!({"sessionId": session["sessionId"], "prompt": [{"type": "text", "text": "go"}]});

    // From the send to the request, or from the request that got the call to the next.
    let time = |call: &Option<Step>, ask: &mut dyn FnMut()| {
        call.iter().for_each(|it| home.model.reply([it.clone()]));
        std::thread::sleep(REST);
        let (start, first) = (Instant::now(), home.model.request_count());
        ask();
        let requests = &home.model.state().requests[first..];
        millis(requests.last().unwrap().time - call.as_ref().map_or(start, |_| requests[0].time))
    };
    println!("\n| Medians of {ROUNDS}, ms | Ours | The bare CLI |\n|---|---|---|");
    for (name, call) in [
        ("A send, up to the model's request", None),
        ("One `view`", Some(tool("view", json!({"path": path})))),
        ("One `bash`", Some(tool("bash", json!({"command": "echo hi", "description": "x"})))),
    ] {
        let pair = |_| {
            let ours = time(&call, &mut || nvim.ask("go"));
            (ours, time(&call, &mut || drop(bare.call("session/prompt", prompt.clone()))))
        };
        let (ours, bare): (Vec<_>, Vec<_>) = (0..ROUNDS).map(pair).unzip();
        println!("| {name} | {:.1} | {:.1} |", percentile(&ours, 0.5), percentile(&bare, 0.5));
    }
    drop(bare.process.stdin.take());
    bare.process.wait().unwrap();
}
