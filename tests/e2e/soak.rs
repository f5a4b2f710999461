//! Many turns under random faults. `make soak` runs the long form.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use rustix::process::Signal;
use serde_json::Value;

use crate::prelude::*;
use crate::support::model::Model;
use crate::support::processes::{Process, descendants};

const CHATS: usize = 4;
const MODES: [&str; 3] = ["passive", "read", "agent"];

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
enum Fault {
    KillCli,
    KillBackend,
    FreezeCli,
    Stop,
    ChangeMode,
    /// The turn stalls for good, and the user goes on elsewhere.
    Leave,
    CutModel,
    Refuse(u16),
}

/// Each with its share of 100 turns.
const FAULTS: [(Fault, usize); 10] = [
    (Fault::KillCli, 4),
    (Fault::KillBackend, 4),
    (Fault::FreezeCli, 1),
    (Fault::Stop, 6),
    (Fault::ChangeMode, 3),
    (Fault::Leave, 4),
    (Fault::CutModel, 2),
    (Fault::Refuse(401), 2),
    (Fault::Refuse(429), 1),
    (Fault::Refuse(500), 1),
];

struct Soak {
    nvim: Nvim,
    dice: u64,
    /// What each chat has shown, in order.
    shown: BTreeMap<String, Vec<String>>,
    drafts: BTreeMap<String, String>,
    approved: BTreeSet<String>,
    /// Those that were running at a fault.
    processes: Vec<Process>,
    counts: BTreeMap<Fault, usize>,
    is_shaken: bool,
}

/// A prompt is `[NUMBER KIND]`, and says what the model does.
fn script(request: &Value) -> Vec<Step> {
    let messages = request["messages"].as_array().unwrap();
    let prompt = messages.iter().rfind(|it| it["role"] == "user").unwrap()["content"].to_string();
    let (number, kind) = marks(&prompt).last().unwrap_or(("0", "plain"));
    let name = format!("effect-{number}");
    match kind {
        _ if messages.last().unwrap()["role"] == "tool" => vec![text(&format!("End {number}."))],
        "shell" => vec![bash(&format!("touch {name}"))],
        "edit" => vec![tool("create", json!({"path": name, "file_text": "x"}))],
        "read" => vec![tool("glob", json!({"pattern": "*.txt"}))],
        "stall" => vec![text(&format!("Part {number}.")), Step::Hold],
        _ => vec![
            text("Some **text**.\n\n```lua\nlocal x\n```\n\n"),
            text(&format!("End {number}.")),
        ],
    }
}

fn marks(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("[#").skip(1).filter_map(|it| it.split_once(']')?.0.split_once(' '))
}

fn assert_each_prompt_once(text: &str) {
    let mut seen = BTreeSet::new();
    marks(text).for_each(|mark| assert!(seen.insert(mark), "{mark:?} is doubled in {text}"));
}

impl Soak {
    fn roll(&mut self, sides: usize) -> usize {
        self.dice = self.dice.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.dice >> 33) as usize % sides
    }

    fn chat(&mut self) -> String {
        self.nvim.eval("require('copilot-ask.chats').current.id")
    }

    /// Shows the chat if it is hidden.
    fn text(&mut self, role: &str) -> String {
        let id = self.chat();
        self.nvim.lua("if not window('chat') then require('copilot-ask').ask() end");
        self.nvim.eval(&format!("text('{role}', {id})"))
    }

    fn pick_chat(&mut self) {
        let index = self.roll(CHATS) + 1;
        self.go_to_chat(index);
    }

    fn go_to_chat(&mut self, index: usize) {
        if index > self.shown.len() {
            self.nvim.say("/new");
        } else {
            self.nvim.say("/chats");
            self.nvim.wait("picker");
            self.nvim.lua(&format!("pick(picker.labels[{index}])"));
        }
    }

    fn change_mode(&mut self) {
        let now = self.nvim.eval("status().mode");
        let next = MODES.iter().position(|it| *it == now).unwrap() + 1 + self.roll(2);
        self.nvim.say(&format!("/mode {}", MODES[next % MODES.len()]));
    }

    fn disturb_windows(&mut self) {
        let id = self.chat();
        let actions = [
            format!("vim.cmd.bwipeout({{ buffer('chat', {id}), bang = true }})"),
            format!("vim.cmd.bwipeout({{ buffer('prompt', {id}), bang = true }})"),
            format!("vim.api.nvim_win_close(vim.fn.bufwinid(buffer('chat', {id})), true)"),
            "vim.cmd('wincmd t | silent only!')".to_owned(),
        ];
        let side = self.roll(20);
        if let Some(action) = actions.get(side) {
            self.nvim.lua(action);
            self.nvim.say("");
        }
    }

    fn strike(&mut self, fault: Fault) {
        self.processes.extend(descendants(self.nvim.process.id()));
        match fault {
            Fault::KillCli => self.nvim.clis().iter().for_each(Process::kill),
            Fault::KillBackend => self.nvim.backend().kill(),
            Fault::FreezeCli => self.nvim.clis().iter().for_each(|it| it.signal(Signal::STOP)),
            Fault::ChangeMode => self.change_mode(),
            _ => {}
        }
        if matches!(fault, Fault::Stop | Fault::FreezeCli) {
            self.nvim.say("/stop");
        }
    }

    fn turn(&mut self, number: usize, fault: Option<Fault>) {
        let id = self.chat();
        self.shown.entry(id.clone()).or_default();
        if self.nvim.eval("status().activity") != "idle" {
            self.nvim.say("/stop");
            self.nvim.wait("status().activity == 'idle'");
        }
        if self.nvim.eval("status().connection") == "error" {
            self.nvim.say("/connect");
            self.nvim.wait("status().connection ~= 'error'");
        }
        let draft = format!("draft {number}");
        self.nvim.say("");
        assert_eq!(self.text("prompt"), self.drafts.remove(&id).unwrap_or_default());
        self.nvim.lua(&format!(
            "vim.api.nvim_buf_set_lines(buffer('prompt', {id}), 0, -1, true, {{ '{draft}' }})"
        ));

        let mut kind = ["plain", "plain", "read", "shell", "edit"][self.roll(5)];
        let can_wait =
            matches!(kind, "shell" | "edit") && self.nvim.eval("status().mode") == "agent";
        match fault {
            Some(Fault::CutModel) => self.nvim.model.reply([text("Cut"), Step::Fail(0)]),
            // The CLI tries again, and only this one gives up soon.
            Some(Fault::Refuse(401)) => {
                (0..9).for_each(|_| self.nvim.model.reply([Step::Fail(401)]))
            }
            Some(Fault::Refuse(status)) => self.nvim.model.reply([Step::Fail(status)]),
            Some(_) if !can_wait => kind = "stall",
            _ => {}
        }
        let prompt = format!("[#{number} {kind}]");
        self.nvim.say(&prompt);
        let blow = fault.filter(|it| !matches!(it, Fault::CutModel | Fault::Refuse(_)));
        // These may also come while the prompt is on its way.
        let is_early = matches!(blow, Some(Fault::KillBackend | Fault::Stop)) && self.roll(3) == 0;
        let mut seen = Vec::new();
        if !is_early {
            self.disturb_windows();
            self.nvim.wait(&format!(
                "status().activity ~= 'working' or text('chat', {id}):find('Part {number}.', 1, true)"
            ));
            let part = format!("Part {number}.");
            seen.extend(self.text("chat").contains(&part).then_some(part));
            self.disturb_windows();
        }
        if let Some(blow) = blow {
            self.strike(blow);
        } else if self.nvim.eval("status().activity") == "waiting" {
            let choice = if self.roll(2) == 0 { "1" } else { "#request.choices" };
            self.approved.extend((choice == "1").then(|| format!("effect-{number}")));
            self.nvim.lua(&format!(
                "local request = vim.iter(pending()):find(function(it) return it.chat == {id} end)
                assert(require('copilot-ask').answer(request.id, request.choices[{choice}]))"
            ));
        }
        if blow != Some(Fault::Leave) {
            self.nvim.wait("status().activity == 'idle'");
        }
        // The chats share one CLI, so the end of a frozen one also ends the next turn.
        let is_cut = self.is_shaken && self.text("chat").ends_with("/retry asks again.");
        if fault.is_none() && !is_cut {
            seen.push(format!("End {number}."));
            self.is_shaken = false;
        }
        self.is_shaken |= matches!(fault, Some(Fault::FreezeCli | Fault::KillCli));
        match fault {
            Some(Fault::CutModel) if !is_cut => seen.push("Cut".to_owned()),
            Some(Fault::Refuse(401)) if !is_cut => seen.push("Error: ".to_owned()),
            Some(Fault::Refuse(_)) if !is_cut => seen.push(format!("End {number}.")),
            _ => {}
        }
        let typed = self.text("prompt");
        self.drafts.insert(id.clone(), typed.clone());
        if typed == draft {
            seen.insert(0, prompt);
        } else {
            assert_eq!((typed, is_early), (format!("{prompt}\n\n{draft}"), true));
        }
        self.shown.get_mut(&id).unwrap().extend(seen);
        self.check(&id);
    }

    fn check(&mut self, id: &str) {
        // A buffer that was wiped fills again only once there is a backend.
        let shown = &self.shown[id];
        self.nvim.until("all that was shown", |nvim| {
            let text = nvim.eval(&format!("text('chat', {id})"));
            assert_each_prompt_once(&text);
            let mut rest = &text[..];
            shown
                .iter()
                .all(|piece| rest.split_once(piece.as_str()).map(|it| rest = it.1).is_some())
        });
        let mut state = self.nvim.model.state();
        state.replies.clear();
        for request in state.requests.drain(..) {
            let messages = request.body["messages"].as_array().unwrap().iter();
            let prompts: Vec<_> = messages.filter(|it| it["role"] == "user").collect();
            assert_each_prompt_once(&json!(prompts).to_string());
        }
        drop(state);
        let names = fs::read_dir(&self.nvim.workspace).unwrap().flatten();
        let names = names.map(|it| it.file_name().to_string_lossy().into_owned());
        assert_eq!(
            names.filter(|it| it.starts_with("effect")).collect::<BTreeSet<_>>(),
            self.approved
        );
        assert_eq!(self.nvim.eval("errors()"), "");
        assert_lacks!(self.text("chat"), "without consent");
    }

    /// Returns the KiB that the transcripts alone cost a backend.
    fn restart_with_every_chat(&mut self) -> usize {
        self.strike(Fault::KillBackend);
        self.nvim.wait("status().connection == 'disconnected'");
        for index in 1..=self.shown.len() {
            self.go_to_chat(index);
            self.nvim.say("/connect");
            self.nvim.wait("status().connection == 'connected'");
            let id = self.chat();
            self.check(&id);
        }
        self.footprint()[0]
    }

    /// KiB of the backend and of Lua, open files of the backend, and autocommands.
    fn footprint(&mut self) -> [usize; 4] {
        let pid = self.nvim.backend().pid;
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let resident = status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap();
        self.nvim.lua("notes, connections = {}, {} collectgarbage() collectgarbage()");
        [
            resident.parse().unwrap(),
            self.nvim.eval("math.floor(collectgarbage('count'))").parse().unwrap(),
            fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count(),
            self.nvim.eval("#vim.api.nvim_get_autocmds({})").parse().unwrap(),
        ]
    }
}

#[test]
fn no_fault_loses_doubles_or_leaks_anything() {
    let number = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (turns, seed) = (number("SOAK_TURNS", 50), number("SOAK_SEED", 1));
    let mut nvim = Nvim::start(Home::with_model(Model::start(script)));
    nvim.setup("mode = 'agent', attach_buffer = false");
    nvim.edit("a.txt", "text\n");
    nvim.say("");
    let mut soak = Soak {
        nvim,
        dice: seed as u64,
        shown: BTreeMap::new(),
        drafts: BTreeMap::new(),
        approved: BTreeSet::new(),
        processes: Vec::new(),
        counts: BTreeMap::new(),
        is_shaken: false,
    };
    let shares: Vec<_> = FAULTS.iter().flat_map(|(fault, share)| vec![*fault; *share]).collect();
    let mut midway = [0; 4];
    for number in 0..turns {
        // Every fault comes once at the start. A new backend would hide growth in the second half.
        let first = (number % 2 == 1).then(|| FAULTS.get(number / 2)).flatten().map(|it| it.0);
        let fault = first.or(shares.get(soak.roll(100)).copied()).filter(|it| {
            ![0, turns / 2].contains(&number) && (*it != Fault::KillBackend || number < turns / 2)
        });
        match soak.roll(12) {
            0..3 if number > 0 => soak.pick_chat(),
            3 => soak.change_mode(),
            _ => {}
        }
        println!("{number}: {fault:?} in chat {}", soak.chat());
        soak.turn(number, fault);
        fault.into_iter().for_each(|it| *soak.counts.entry(it).or_default() += 1);
        if number == turns / 2 {
            midway = soak.footprint();
        }
    }
    let end = soak.footprint();
    println!("{:?}, {} effects approved", soak.counts, soak.approved.len());
    println!(
        "Backend KiB, Lua KiB, open files, autocommands: {midway:?} midway, {end:?} at the end"
    );
    let fresh = soak.restart_with_every_chat();
    println!("A new backend with the same chats: {fresh} KiB");
    // An accepted edit opens its file, which brings autocommands.
    let allowed = [
        fresh * 3 / 2 + 2048,
        midway[1] + 1024 + turns,
        midway[2] + 3 * CHATS,
        midway[3] + 4 * CHATS + soak.approved.len(),
    ];
    assert!(end.iter().zip(allowed).all(|(now, most)| *now <= most), "at most {allowed:?}");
    let log = soak.nvim.quit().read("../.local/state/nvim/copilot-ask.log");
    assert_lacks!(&log, "panicked");
    assert!(log.matches("backend started").count() <= soak.counts[&Fault::KillBackend] + 2);
    soak.processes.iter().for_each(Process::wait_for_exit);
}
