//! One Neovim under measurement.

use std::fs;
use std::time::{Duration, Instant};

use crate::support::home::{Home, ROOT};
use crate::support::model::Step;
use crate::support::nvim::Nvim;
use crate::support::processes::descendants;

const PROBE_GAP: Duration = Duration::from_millis(10);
const LIMIT: Duration = Duration::from_secs(120);
/// Stands for a numbered marker, which shows how far the screen has got.
pub const MARK: &str = "§";

pub struct Session {
    pub nvim: Nvim,
    command: &'static str,
    marks: usize,
}

/// Times are in milliseconds.
#[derive(Default)]
pub struct Figures {
    pub cpu: f64,
    /// Of the backend, and of the CLI.
    pub others_cpu: [f64; 2],
    pub frames: usize,
    pub lags: Vec<f64>,
    pub probes: Vec<f64>,
    /// From the question to the first marker on screen.
    pub first: f64,
    pub exact: bool,
}

impl Session {
    pub fn start(command: &'static str) -> Self {
        let init = format!("{ROOT}/benches/stream/init.lua");
        let mut nvim = Nvim::spawn(Home::new(), &["-u", &init], (200, 50));
        nvim.lua("function errors() return vim.v.errmsg end");
        Session { nvim, command, marks: 0 }
    }

    /// Streams `template` in chunks of `size` characters, `gap` apart.
    pub fn answer(&mut self, template: &str, size: usize, gap: Duration) -> Figures {
        let (first_mark, mut text, mut ends) = (self.marks + 1, Vec::new(), Vec::new());
        for piece in format!("{template}\n\n{MARK}").split_terminator(MARK) {
            self.marks += 1;
            text.extend(format!("{piece}mk{:06}", self.marks).chars());
            ends.push((text.len() - 1) / size);
        }
        let chunks = text.chunks(size).map(|chunk| Step::Text(String::from_iter(chunk)));
        self.nvim.model.state().sent.clear();
        self.nvim.model.reply(chunks.flat_map(|chunk| [Step::Pause(gap), chunk]));

        let before = self.others_cpu();
        let asked = Instant::now();
        let (mut figures, shown) = self.watch(&format!("{} go", self.command));
        let after = self.others_cpu();
        figures.others_cpu = [0, 1].map(|it| after[it] - before[it]);
        let sent = self.nvim.model.state().sent.clone();
        let shown_at =
            |mark| shown.iter().find(|it| it.0 >= mark).map_or(Instant::now(), |it| it.1);
        let lag = |(mark, chunk): (usize, usize)| Some(millis(shown_at(mark) - *sent.get(chunk)?));
        figures.lags = (first_mark..).zip(ends).filter_map(lag).collect();
        figures.first = millis(shown_at(first_mark) - asked);
        let finished = shown.iter().any(|it| it.0 == self.marks);
        figures.exact = finished && self.holds(&String::from_iter(text));
        figures
    }

    /// Runs a command, and probes until the newest marker is on screen and all is quiet.
    pub fn watch(&mut self, command: &str) -> (Figures, Vec<(usize, Instant)>) {
        let (cpu, start) = (cpu(self.nvim.process.id()), Instant::now());
        let (mut figures, mut shown) = (Figures::default(), vec![(0, start)]);
        let first_probe = self.nvim.send("nvim_command", vec![command.into()]) + 1;
        let (mut probes, mut next_probe, mut end) = (Vec::new(), start, start + LIMIT);
        while Instant::now() < end {
            if Instant::now() >= next_probe {
                probes.push(Instant::now());
                self.nvim.send("nvim_eval", vec!["0".into()]);
                next_probe = Instant::now() + PROBE_GAP;
            }
            let Some(message) = self.nvim.receive(next_probe) else { continue };
            let arrival = self.nvim.last_arrival;
            if let Some(probe) = message[1].as_u64().and_then(|id| id.checked_sub(first_probe)) {
                figures.probes.push(millis(arrival - probes[probe as usize]));
            } else if message[1].as_str() == Some("redraw") {
                figures.frames += 1;
                let screen = self.nvim.screen.text();
                let marks = screen.split("mk").filter_map(|rest| rest.get(..6)?.parse().ok());
                let newest = marks.max().unwrap_or(0);
                shown.push((newest, arrival));
                if newest == self.marks {
                    end = arrival + Duration::from_millis(300);
                }
            }
        }
        // Probes are answered in order, so the rest are still waiting.
        let waiting = probes[figures.probes.len()..].iter().map(|sent| millis(sent.elapsed()));
        figures.probes.extend(waiting.collect::<Vec<_>>());
        figures.cpu = self::cpu(self.nvim.process.id()) - cpu;
        (figures, shown)
    }

    fn others_cpu(&self) -> [f64; 2] {
        let all = descendants(self.nvim.process.id());
        [true, false].map(|is_backend| {
            let own =
                all.iter().filter(|it| it.command.contains("copilot-ask editor") == is_backend);
            own.map(|it| cpu(it.pid)).sum()
        })
    }

    fn holds(&mut self, text: &str) -> bool {
        let lines =
            self.nvim.lua("return table.concat(vim.fn.getbufline('://chat/1', 1, '$'), '\\n')");
        lines.as_str().is_some_and(|buffer| buffer.matches(text).count() == 1)
    }
}

pub fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

pub fn percentile(values: &[f64], rank: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get(((sorted.len() as f64 * rank).ceil() as usize).max(1) - 1).copied().unwrap_or(0.0)
}

fn cpu(pid: u32) -> f64 {
    schedstat(pid, 0) / 1e6
}

pub fn wake_ups(pid: u32) -> f64 {
    schedstat(pid, 2)
}

/// Sums a field over the process's threads.
fn schedstat(pid: u32, field: usize) -> f64 {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let stats =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("schedstat")).ok());
    stats.filter_map(|stat| stat.split_whitespace().nth(field)?.parse::<f64>().ok()).sum()
}

pub fn resident_mb(pid: u32) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kilobytes = status.split("VmRSS:").nth(1).and_then(|rest| rest.split_whitespace().next());
    // One that has just ended has none.
    kilobytes.map_or(0.0, |it| it.parse::<f64>().unwrap() / 1024.0)
}
