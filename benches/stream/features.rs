//! Each feature at its usual size and at ten times that: how long it takes, and how long it holds Neovim.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::session::{millis, resident_mb};
use crate::support::home::{Home, ROOT};
use crate::support::model::{Step, text, tool};
use crate::support::nvim::Nvim;

const PROBE_GAP: Duration = Duration::from_millis(2);
/// Some work follows what a feature shows.
const AFTERWARDS: Duration = Duration::from_millis(400);
const LIMIT: Duration = Duration::from_secs(60);
const IN_REVIEW: &str = "pending()[1] and vim.fn.maparg('ga') ~= ''";

struct Trial {
    nvim: Nvim,
    /// 1 or 10.
    scale: usize,
    /// Each step's name, time, longest hold, and the backend's memory after it.
    steps: Vec<(&'static str, [f64; 3])>,
}

pub fn report(picked: &[String]) {
    let scenes: [(_, fn(&mut Trial)); 8] = [
        ("attach", attach),
        ("place", place),
        ("deny", deny),
        ("review", review),
        ("hunks", hunks),
        ("history", history),
        ("complete", complete),
        ("unsaved", unsaved),
    ];
    println!("\n| Feature: usual size / ten times | Time, ms | Longest hold, ms | Backend, MB |");
    println!("|---|---|---|---|");
    let has_choice = scenes.iter().any(|it| picked.iter().any(|name| name == it.0));
    for (_, scene) in scenes.iter().filter(|it| !has_choice || picked.iter().any(|n| n == it.0)) {
        let [usual, large] = [1, 10].map(|scale| {
            let mut trial = Trial { nvim: start(Home::new()), scale, steps: Vec::new() };
            scene(&mut trial);
            trial.steps
        });
        for ((name, usual), (_, large)) in usual.iter().zip(large) {
            let cells = [0, 1, 2].map(|it| format!("{:.0} / {:.0}", usual[it], large[it]));
            println!("| {name} | {} |", cells.join(" | "));
        }
    }
}

fn start(home: impl Into<std::rc::Rc<Home>>) -> Nvim {
    let mut nvim = Nvim::spawn(home, &["-u", &format!("{ROOT}/tests/support/init.lua")], (200, 50));
    nvim.wait("vim.v.vim_did_enter == 1");
    nvim
}

/// This many lines of the backend's own source, each of them different.
pub fn code(count: usize) -> Vec<String> {
    let files = ignore::Walk::new(format!("{ROOT}/src")).flatten().map(|it| it.into_path());
    let mut files: Vec<_> = files.filter(|it| it.is_file()).collect();
    files.sort();
    let all: String = files.iter().map(|it| std::fs::read_to_string(it).unwrap()).collect();
    let mut seen = HashSet::new();
    let lines = all.lines().filter(|it| it.is_ascii() && !it.contains(['`', '#'])).cycle();
    let unique =
        |(row, line): (usize, &str)| match line.len() > 20 && seen.insert(line.trim().to_owned()) {
            true => line.to_owned(),
            false => format!("{line} // {row}."),
        };
    lines.take(count).enumerate().map(unique).collect()
}

fn file(lines: &[String]) -> String {
    lines.join("\n") + "\n"
}

fn edit(path: &str, old: &str) -> Step {
    tool("edit", json!({"path": path, "old_str": old, "new_str": format!("{old} // changed")}))
}

impl Trial {
    /// Types the keys, and probes until the Lua condition holds.
    fn time(&mut self, name: &'static str, keys: &str, condition: &str) {
        let probe = format!("return not not ({condition})");
        let (start, mut worst, mut done) = (Instant::now(), 0f64, None::<Duration>);
        self.nvim.send("nvim_input", vec![keys.into()]);
        while done.is_none_or(|it| start.elapsed() < it + AFTERWARDS) {
            assert!(start.elapsed() < LIMIT, "{name} never ended:\n{}", self.nvim.screen.text());
            let sent = Instant::now();
            let holds =
                self.nvim.lua(if done.is_none() { &probe } else { "return" }) == true.into();
            worst = worst.max(millis(self.nvim.last_arrival - sent));
            done = done.or(holds.then(|| start.elapsed()));
            std::thread::sleep(PROBE_GAP);
        }
        let memory = resident_mb(self.nvim.backend().pid);
        self.steps.push((name, [millis(done.unwrap()), worst, memory]));
    }

    fn time_turn(&mut self, name: &'static str, keys: &str) {
        let turns = self.nvim.eval("turns");
        self.time(name, keys, &format!("turns > {turns}"));
    }

    /// Starts the processes, and opens a file of 2,000 lines at the usual size.
    fn open(&mut self, options: &str) -> Vec<String> {
        let lines = code(2_000 * self.scale);
        self.nvim.setup(options);
        self.nvim.ask("hello");
        self.nvim.edit("a.rs", file(&lines));
        self.nvim.keys("50%");
        lines
    }
}

fn attach(it: &mut Trial) {
    it.nvim.edit("a.rs", file(&code(2_000 * it.scale)));
    it.time("The first `:CopilotAsk`", ":CopilotAsk<CR>", "status().connection == 'connected'");
    it.time_turn("Asking with a buffer of 2,000 lines, by keys", "Why?<C-s>");
    it.nvim.keys(&format!("<Esc><C-w>p50%V{}j", 100 * it.scale));
    it.time_turn("With 100 selected lines", ":CopilotAsk Why?<CR>");
    for (number, lines) in code(400 * it.scale).chunks(40).enumerate() {
        it.nvim.edit(&format!("lib/{number}.rs"), file(lines));
    }
    it.nvim.command("bdelete a.rs");
    it.nvim.setup("max_bytes = 1e6");
    it.time_turn(
        "With `#buffers`, 10 of them, by `ask()`",
        ":lua require('copilot-ask').ask('#buffers')<CR>",
    );
    it.time_turn("With `#folder:`, 10 files", ":CopilotAsk #folder:lib<CR>");
}

fn place(it: &mut Trial) {
    let mut lines = it.open("");
    let (middle, count) = (lines.len() / 2, 30 * it.scale);
    let part = &mut lines[middle - 1..][..count];
    part.iter_mut().skip(3).step_by(10).for_each(|it| *it += " // placed");
    it.nvim.model.reply([text(&format!("```rust a.rs\n{}```", file(part)))]);
    it.time_turn("An answer with a block of 30 lines", ":CopilotAsk Change it<CR>");
    it.time("Previewing it", ":CopilotAsk /preview<CR>", "vim.fn.maparg('ga') ~= ''");
    it.time("Applying it", "gA", &format!("vim.fn.getline({}):find('placed')", middle + 3));

    part.iter_mut().skip(5).step_by(10).for_each(|it| *it += " // inline");
    it.nvim.model.reply([text(&format!("```rust\n{}```", file(part)))]);
    it.nvim.command("write | map X <Plug>(copilot-ask-edit)");
    it.time(
        "An inline edit of 30 lines",
        &format!("{middle}GV{}jXChange it<C-s>", count - 1),
        "vim.fn.maparg('ga') ~= ''",
    );
    it.time("Accepting it", "ga", &format!("vim.fn.getline({}):find('inline')", middle + 5));
}

fn deny(it: &mut Trial) {
    let lines = it.open("attach_buffer = false");
    it.nvim.model.reply(lines.iter().step_by(lines.len() / 20).map(|old| edit("a.rs", old)));
    it.time_turn("20 denied edits of 2,000 lines", ":CopilotAsk go<CR>");
    it.nvim.edit("b.rs", file(&lines[..100]));
    it.nvim
        .model
        .reply(lines[..100].iter().cycle().take(100 * it.scale).map(|old| edit("b.rs", old)));
    it.time_turn("100 denied edits of a small file", ":CopilotAsk go<CR>");
    it.time("Listing them", ":CopilotAsk /denied<CR>", "vim.bo.buftype == 'quickfix'");
}

fn review(it: &mut Trial) {
    it.open("mode = 'agent', attach_buffer = false");
    let lines = code(2_000 * it.scale);
    let edits = lines.chunks(200).enumerate().map(|(number, lines)| {
        it.nvim.write(format!("lib/{number}.rs"), file(lines));
        edit(&format!("lib/{number}.rs"), &lines[100])
    });
    it.nvim.model.reply(edits.collect::<Vec<_>>());
    it.time("A review of 10 files", ":CopilotAsk go<CR>", "pending()[1]");
    it.time("Going to it", ":CopilotAsk /preview<CR>", IN_REVIEW);
    it.time("Deciding a hunk", "ga", "vim.fn.expand('%:t') ~= '0.rs'");
    it.time_turn("Accepting the rest", "<C-y>");
    it.time("`/diff`", ":CopilotAsk /diff<CR>", IN_REVIEW);
    it.nvim.keys("q");
    it.nvim.wait("not pending()[1]");
    it.time("`/undo`", ":CopilotAsk /undo<CR>", IN_REVIEW);
    let answer = ":lua require('copilot-ask').answer(pending()[1].id, 'accept')<CR>";
    it.time("Accepting that, by `answer()`", answer, "text('chat'):find('Undid')");
}

fn hunks(it: &mut Trial) {
    let lines = it.open("mode = 'agent', attach_buffer = false");
    let delete = ":silent g/ \\d*7\\.$/d<CR>";
    let hunk = |old: &String| format!("@@\n-{old}\n+{old} // changed\n");
    let hunks: String = lines.iter().skip(20).step_by(40).map(hunk).collect();
    let patch = format!("*** Begin Patch\n*** Update File: a.rs\n{hunks}*** End Patch");
    it.nvim.model.reply([tool("apply_patch", json!({"input": patch}))]);
    it.time("A `:g` that deletes scattered lines, with no review", delete, "vim.bo.modified");
    it.nvim.keys("u");
    it.time("A review of 50 hunks", ":CopilotAsk go<CR>", "pending()[1]");
    it.time("Going to it", ":CopilotAsk /preview<CR>", IN_REVIEW);
    it.time("Deciding one", "ga", "true");
    it.time("That `:g` under them", delete, "vim.bo.modified");
    it.time_turn("Accepting the rest", "<C-y>");
}

fn history(it: &mut Trial) {
    for _ in 0..10 * it.scale {
        it.nvim.model.reply([text(&crate::SECTION.replace('§', "item").repeat(20))]);
        it.nvim.ask("go on");
    }
    it.time(
        "`/search` in a chat of 5,000 lines",
        ":CopilotAsk /search coldest<CR>",
        "vim.bo.buftype == 'quickfix'",
    );
    it.time(
        "Resizing it",
        ":call win_execute(bufwinid('://chat/'), 'vertical resize -20')<CR>",
        "true",
    );
    let lines = it.nvim.eval("vim.api.nvim_buf_line_count(buffer('chat'))");
    let home = it.nvim.home.clone();
    std::mem::replace(&mut it.nvim, start(Home::new())).quit();
    it.nvim = start(home);
    let is_back =
        format!("buffer('chat') and vim.api.nvim_buf_line_count(buffer('chat')) >= {lines}");
    it.time("`/resume` of it, after a restart", ":CopilotAsk /resume last<CR>", &is_back);
}

fn complete(it: &mut Trial) {
    let count = 3_000 * it.scale;
    (0..count).for_each(|number| _ = it.nvim.write(format!("data/row_{number}.csv"), ""));
    it.nvim.say("");
    it.nvim.wait("status().connection == 'connected'");
    let has_ten = "#vim.fn.complete_info({ 'items' }).items >= 10";
    it.time("Completing in a folder of 3,000 files", "#file:data/row_299<C-x><C-o>", has_ten);
    it.time("Completing by a few letters", "<C-e> #file:dr299<C-x><C-o>", has_ten);
}

fn unsaved(it: &mut Trial) {
    it.nvim.setup("mode = 'read', attach_buffer = false");
    it.nvim.ask("hello");
    let large = file(&code(20_000));
    for number in 0..3 * it.scale {
        it.nvim.edit(&format!("{number}.rs"), &large);
        it.nvim.keys("ounsaved<Esc>");
    }
    for (name, call) in [
        (
            "`glob` beside 3 unsaved buffers of 20,000 lines",
            tool("glob", json!({"pattern": "*.rs"})),
        ),
        ("`grep` in them", tool("grep", json!({"pattern": "^unsaved"}))),
    ] {
        it.nvim.model.reply([call]);
        it.time_turn(name, ":CopilotAsk go<CR>");
    }
}
