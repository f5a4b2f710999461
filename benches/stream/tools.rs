//! One call through `run` and through `copilot -p`: a command with a long output, and a search.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::session::{millis, percentile, resident_mb};
use crate::support::home::Home;
use crate::support::model::{Step, tool};

const LAUNCHES: usize = 5;
const FILES: usize = 20_000;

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
    for number in 0..FILES {
        let text = "let value = compute(first, second);\n".repeat(200);
        home.write(
            format!("src/{}/{number}.rs", number % 200),
            format!("{text}fn name_{number}() {{}}\n"),
        );
    }
    let search = json!({"pattern": r"fn name_\d+777\b", "output_mode": "content"});
    compare(&home, &format!("A search of {FILES} files"), tool("grep", search));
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
