//! `run` and `eval` beside the CLI's own `copilot -p`.

use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::session::{millis, percentile, resident_mb};
use crate::support::home::Home;
use crate::support::processes::descendants;

const BACKEND: &str = env!("CARGO_BIN_EXE_copilot-ask");
const LAUNCHES: usize = 15;
const CASES: usize = 200;
const BARE: [&str; 3] = ["--no-auto-update", "-p", "go"];

pub fn report() {
    let home = Home::new();
    let time = |program, arguments: &[&str]| {
        let start = Instant::now();
        home.run(program, arguments);
        millis(start.elapsed())
    };
    let (ours, bare): (Vec<_>, Vec<_>) =
        (0..LAUNCHES).map(|_| (time(BACKEND, &["run", "go"]), time("copilot", &BARE))).unzip();
    let [ours, bare] = [ours, bare].map(|times| percentile(&times, 0.5));
    println!(
        "\nOne prompt, medians of {LAUNCHES}: run {ours:.0} ms; copilot -p {bare:.0} ms; {:.2}x",
        ours / bare
    );

    let case = |number| {
        format!("[[case]]\nname = '{number}'\nprompt = 'go'\nchecks = [{{ contains = 'ok' }}]\n")
    };
    home.write("suite.toml", (0..CASES).map(case).collect::<String>());
    let bare: f64 = (0..CASES).map(|_| time("copilot", &BARE)).sum();
    println!("{CASES} calls of copilot -p: {:.1} s", bare / 1000.0);
    for jobs in ["1", "4"] {
        let (start, first) = (Instant::now(), home.model.request_count());
        let mut eval = home
            .command(BACKEND)
            .args(["eval", "suite.toml", "--jobs", jobs])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let memory = [CASES / 10, CASES / 2, CASES * 19 / 20].map(|count| {
            while home.model.request_count() < first + count {
                std::thread::sleep(Duration::from_millis(5));
            }
            let agents: f64 = descendants(eval.id()).iter().map(|it| resident_mb(it.pid)).sum();
            format!("{:.1} + {agents:.0} after {count}", resident_mb(eval.id()))
        });
        assert!(eval.wait().unwrap().success());
        let ours = millis(start.elapsed());
        println!(
            "eval --jobs {jobs}: {:.1} s; {:.2}x; MB of ours + the CLI's: {}",
            ours / 1000.0,
            ours / bare,
            memory.join(", ")
        );
    }
}
