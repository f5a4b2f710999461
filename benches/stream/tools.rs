//! One call through `run` and through `copilot -p`: a command with a long output, and a search.

use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::features::code;
use crate::session::{millis, percentile, resident_mb};
use crate::support::home::Home;
use crate::support::model::{Step, tool};
use crate::support::nvim::Nvim;

const LAUNCHES: usize = 5;
const PATTERN: &str = r"fn name_\d+777\b";

pub fn report() {
    let home = Home::new();
    home.write(".env", "API_KEY=a8Kq27fPz03mVx51\n");
    println!("\nOne call, medians of {LAUNCHES}:");
    for (name, lines) in [("3.4 MB of output", 500_000), ("39 MB of output", 5_000_000)] {
        compare(
            &home,
            name,
            tool("bash", json!({"command": format!("seq {lines}"), "description": "x"})),
        );
    }
    for files in [10_000, 100_000] {
        let home = Home::new();
        let lines = code(20_000);
        for number in 0..files {
            let start = number * 7 % (lines.len() - 200);
            let text = lines[start..][..10 + number % 190].join("\n");
            let path = format!("src/{}/{}/{number}.rs", number % 40, number % 1000 / 40);
            home.write(path, format!("{text}\nfn name_{number}() {{}}\n"));
        }
        let search = tool("grep", json!({"pattern": PATTERN, "output_mode": "content"}));
        compare(&home, &format!("A search of {files} files"), search.clone());
        let home = Rc::new(home);
        beside_ripgrep(&home, "copilot", search);
        beside_ripgrep(&home, "gemini", tool("grep_search", json!({"pattern": PATTERN})));
    }
}

/// A warm chat's search, from the model's call to its next request.
fn beside_ripgrep(home: &Rc<Home>, agent: &str, search: Step) {
    let mut nvim = Nvim::start(home.clone());
    nvim.setup(&format!("mode = 'read', agent = '{agent}'"));
    nvim.ask("hello");
    let mut round = |_| {
        let (backend, first) = (nvim.backend().pid, nvim.model.request_count());
        let before = all_cpu(backend, false);
        nvim.result(search.clone());
        let requests = nvim.model.state().requests[first..].to_vec();
        let ours = [millis(requests[1].time - requests[0].time), all_cpu(backend, false) - before];
        let (start, before) = (Instant::now(), all_cpu(std::process::id(), true));
        nvim.run("rg", &["--hidden", "--glob", "!.git", "--line-number", PATTERN, "."]);
        [ours[0], ours[1], millis(start.elapsed()), all_cpu(std::process::id(), true) - before]
    };
    let rounds: Vec<_> = (0..LAUNCHES).map(&mut round).collect();
    let [wall, cpu, rg_wall, rg_cpu] =
        [0, 1, 2, 3].map(|at| percentile(&Vec::from_iter(rounds.iter().map(|it| it[at])), 0.5));
    println!(
        "  In a chat with {agent} {wall:.0} ms, and {cpu:.0} of our CPU; rg {rg_wall:.0}, and {rg_cpu:.0}"
    );
}

/// In milliseconds, with the threads that have ended: of a process, or of the children that it has waited for.
fn all_cpu(pid: u32, of_children: bool) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let fields =
        stat.rsplit(") ").next().unwrap().split(' ').skip(if of_children { 13 } else { 11 });
    fields.take(2).map(|ticks| 10.0 * ticks.parse::<f64>().unwrap()).sum()
}

fn compare(home: &Home, name: &str, call: Step) {
    let launch = |program, arguments: &[&str]| {
        home.model.reply([call.clone()]);
        measure(home.command(program).args(arguments))
    };
    let run = ["run", "--mode", "agent", "--allow", "shell(*)", "go"];
    let bare = ["--no-auto-update", "--allow-all-tools", "-p", "go"];
    let pair = |_| (launch(env!("CARGO_BIN_EXE_copilot-ask"), &run), launch("copilot", &bare).0);
    let ((ours, memory), bare): ((Vec<_>, Vec<_>), Vec<_>) = (0..LAUNCHES).map(pair).unzip();
    let [ours, memory, bare] = [ours, memory, bare].map(|it| percentile(&it, 0.5));
    println!(
        "{name}: run {ours:.0} ms and {memory:.1} MB; copilot -p {bare:.0} ms; {:.2}x",
        ours / bare
    );
}

/// The time, and the most memory that the process had.
fn measure(command: &mut Command) -> (f64, f64) {
    let (start, mut peak) = (Instant::now(), 0f64);
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        peak = peak.max(resident_mb(child.id()));
        std::thread::sleep(Duration::from_millis(5));
    }
    (millis(start.elapsed()), peak)
}
