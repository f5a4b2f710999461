//! Many turns under random faults. `make soak` runs the long form.

mod footprint;
mod script;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use rustix::process::Signal;

use crate::prelude::*;
use crate::support::model::Model;
use crate::support::processes::{Process, descendants};
use footprint::Footprint;
use script::{SLEEP, assert_each_prompt_once};

const AGENTS: [&str; 5] = ["copilot", "copilot", "gemini", "copilot", "copilot"];
const MODES: [&str; 4] = ["passive", "read", "agent", "auto"];
const OPTIONS: &str = "mode = 'agent', attach_buffer = false";

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
enum Fault {
    KillCli,
    KillBackend,
    QuitNeovim,
    FreezeCli,
    Stop,
    ChangeMode,
    /// The turn stalls for good, and the user goes on elsewhere.
    Leave,
    CutModel,
    Refuse(u16),
}

/// Each with its share of 100 turns.
const FAULTS: [(Fault, usize); 11] = [
    (Fault::KillCli, 4),
    (Fault::KillBackend, 4),
    (Fault::QuitNeovim, 1),
    (Fault::FreezeCli, 1),
    (Fault::Stop, 6),
    (Fault::ChangeMode, 3),
    (Fault::Leave, 4),
    (Fault::CutModel, 2),
    (Fault::Refuse(401), 2),
    (Fault::Refuse(429), 1),
    (Fault::Refuse(500), 1),
];

#[derive(Default)]
struct Chat {
    /// The number of its buffers.
    id: String,
    /// What it has shown, in order.
    shown: Vec<String>,
    draft: String,
}

struct Soak {
    nvim: Nvim,
    dice: u64,
    /// One for each of `AGENTS`.
    chats: Vec<Chat>,
    current: usize,
    approved: BTreeSet<String>,
    /// Those that were running at a fault.
    processes: Vec<Process>,
    counts: BTreeMap<Fault, usize>,
    struck_commands: usize,
    undone: usize,
    /// Copilot's chats share one CLI, so the end of a frozen one may also end the next turn.
    is_shaken: bool,
}

impl Soak {
    fn start(seed: u64) -> Self {
        let mut nvim = Nvim::start(Home::with_model(Model::start(script::script)));
        nvim.setup(OPTIONS);
        nvim.run("mkfifo", &["../gate"]);
        nvim.edit("a.txt", "text\n");
        let mut soak = Soak {
            nvim,
            dice: seed,
            chats: Vec::new(),
            current: 0,
            approved: BTreeSet::new(),
            processes: Vec::new(),
            counts: BTreeMap::new(),
            struck_commands: 0,
            undone: 0,
            is_shaken: false,
        };
        for agent in AGENTS {
            soak.nvim.say(&format!("/agent {agent}"));
            soak.nvim.ask("[#0 plain]");
            let id = soak.current_id();
            soak.chats.push(Chat { id, ..Chat::default() });
        }
        soak.go_to_chat(0);
        soak
    }

    fn roll(&mut self, sides: usize) -> usize {
        self.dice = self.dice.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.dice >> 33) as usize % sides
    }

    fn current_id(&mut self) -> String {
        self.nvim.eval("require('copilot-ask.chat.chats').current.id")
    }

    fn is_gemini(&self) -> bool {
        AGENTS[self.current] == "gemini"
    }

    /// Shows the chat if it is hidden.
    fn text(&mut self, role: &str) -> String {
        let id = self.current_id();
        self.nvim.lua("if not window('chat') then require('copilot-ask').ask() end");
        self.nvim.eval(&format!("text('{role}', {id})"))
    }

    fn set_draft(&mut self, text: &str) {
        let id = self.current_id();
        self.nvim.lua(&format!(
            "vim.api.nvim_buf_set_lines(buffer('prompt', {id}), 0, -1, true, {{ '{text}' }})"
        ));
    }

    fn go_to_chat(&mut self, index: usize) {
        self.current = index;
        self.nvim.say("/chats");
        self.nvim.lua(&format!(
            "picker.callback(vim.iter(picker.items):find(function(it) return it.id == {} end))",
            self.chats[index].id
        ));
    }

    fn change_mode(&mut self) {
        let now = self.nvim.eval("status().mode");
        let next = MODES.iter().position(|it| *it == now).unwrap() + 1 + self.roll(MODES.len() - 1);
        let next = MODES[next % MODES.len()];
        self.nvim.say(&format!("/mode {next}"));
        self.nvim.wait(&format!("status().mode == '{next}'"));
    }

    fn disturb_windows(&mut self) {
        let id = self.current_id();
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

    /// Every draft has to come back, and every chat has to resume with all that it showed.
    fn restart_neovim(&mut self) {
        let session = |chat: &Chat| {
            format!("require('copilot-ask.chat.chats').all[{}].status.session", chat.id)
        };
        let sessions: Vec<_> = self.chats.iter().map(|it| self.nvim.eval(&session(it))).collect();
        let (next, current) = (Nvim::start(self.nvim.home.clone()), self.current);
        std::mem::replace(&mut self.nvim, next).quit();
        self.nvim.setup(OPTIONS);
        self.nvim.say("");
        let drafts = self.text("prompt");
        for chat in &mut self.chats {
            assert_has!(&drafts, std::mem::take(&mut chat.draft));
        }
        self.set_draft("");
        for (index, session) in sessions.iter().enumerate() {
            self.nvim.say(&format!("/agent {}", AGENTS[index]));
            self.nvim.say(&format!("/resume {session}"));
            self.nvim.wait("status().title and status().connection == 'connected'");
            (self.chats[index].id, self.current) = (self.current_id(), index);
            self.check();
        }
        self.go_to_chat(current);
    }

    fn strike(&mut self, fault: Fault) {
        let is_gemini = |it: &Process| it.command.contains("gemini --acp");
        let clis = match self.is_gemini() {
            true => descendants(self.nvim.process.id()).into_iter().filter(is_gemini).collect(),
            false => {
                // Auto mode has a CLI of its own.
                let is_auto = self.nvim.eval("status().mode") == "auto";
                let has_scratch = |it: &Process| it.has_variable("TMPDIR");
                self.nvim
                    .clis()
                    .into_iter()
                    .filter(|it| has_scratch(it) == is_auto)
                    .collect::<Vec<_>>()
            }
        };
        self.processes.retain(|it| !it.has_exited());
        self.processes.extend(descendants(self.nvim.process.id()));
        match fault {
            Fault::KillCli => clis.iter().for_each(Process::kill),
            Fault::KillBackend => self.nvim.backend().kill(),
            Fault::QuitNeovim => self.restart_neovim(),
            // Only a turn that is stopped finds a frozen CLI out.
            Fault::FreezeCli if self.nvim.eval("status().activity") == "idle" => {}
            Fault::FreezeCli => clis.iter().for_each(|it| it.signal(Signal::STOP)),
            Fault::ChangeMode => self.change_mode(),
            _ => {}
        }
        if matches!(fault, Fault::Stop | Fault::FreezeCli) {
            self.nvim.say("/stop");
        }
    }

    /// Ends what an earlier turn left under way.
    fn settle(&mut self) {
        if self.nvim.eval("status().activity") != "idle" {
            self.nvim.say("/stop");
            self.nvim.wait("status().activity == 'idle'");
        }
        if self.nvim.eval("status().connection") == "error" {
            self.nvim.say("/connect");
            self.nvim.wait("status().connection ~= 'error'");
        }
    }

    /// Queues the model's faults, and returns the kind of prompt that suits the others.
    fn choose_kind(&mut self, fault: Option<Fault>) -> &'static str {
        let kind = ["plain", "plain", "read", "shell", "edit"][self.roll(5)];
        let can_wait = self.nvim.eval("status().mode") == "agent";
        match fault {
            None => {}
            Some(Fault::CutModel) => self.nvim.model.reply([text("Cut"), Step::Fail(0)]),
            // The CLI tries again, and only this one gives up soon.
            Some(Fault::Refuse(401)) => {
                (0..9).for_each(|_| self.nvim.model.reply([Step::Fail(401)]))
            }
            Some(Fault::Refuse(status)) => self.nvim.model.reply([Step::Fail(status)]),
            Some(_) if can_wait && matches!(kind, "shell" | "edit") => {}
            Some(blow)
                if can_wait && kind == "plain" && blow != Fault::Leave && !self.is_shaken =>
            {
                return "slow";
            }
            Some(_) => return "stall",
        }
        kind
    }

    fn answer(&mut self, number: usize, allows: bool) {
        self.approved.extend(allows.then(|| format!("effect-{number}")));
        let (id, choice) = (self.current_id(), if allows { "1" } else { "#request.choices" });
        self.nvim.lua(&format!(
            "local request = vim.iter(pending()):find(function(it) return it.chat == {id} end)
            assert(require('copilot-ask').answer(request.id, request.choices[{choice}]))"
        ));
    }

    fn turn(&mut self, number: usize, fault: Option<Fault>) {
        self.settle();
        self.nvim.say("");
        assert_eq!(self.text("prompt"), self.chats[self.current].draft);
        let (id, draft) = (self.current_id(), format!("draft {number}"));
        self.set_draft(&draft);
        self.chats[self.current].draft.clone_from(&draft);

        let kind = self.choose_kind(fault);
        let is_auto = self.nvim.eval("status().mode") == "auto";
        let prompt = format!("[#{number} {kind}]");
        self.nvim.say(&prompt);
        let blow = fault.filter(|it| !matches!(it, Fault::CutModel | Fault::Refuse(_)));
        // These may also come while the prompt is on its way.
        let is_early = matches!(blow, Some(Fault::KillBackend | Fault::Stop)) && self.roll(3) == 0;
        if !is_early {
            let part = format!("Part {number}.");
            self.disturb_windows();
            self.nvim.wait(&format!(
                "status().activity ~= 'working' or text('chat', {id}):find('{part}', 1, true)"
            ));
            let part = self.text("chat").contains(&part).then_some(part);
            self.chats[self.current].shown.extend([prompt.clone()].into_iter().chain(part));
            self.disturb_windows();
            self.wait_for_shown();
        }
        if self.nvim.eval("status().activity") == "waiting" {
            if kind == "slow" && !is_early {
                self.answer(number, true);
                self.nvim.read("../gate");
                self.struck_commands += 1;
            } else if blow.is_none() {
                let allows = self.roll(2) == 0;
                self.answer(number, allows);
            }
        }
        blow.into_iter().for_each(|blow| self.strike(blow));
        if blow != Some(Fault::Leave) {
            self.nvim.wait("status().activity == 'idle'");
        }
        self.processes
            .iter()
            .filter(|it| it.command.contains(SLEEP))
            .for_each(Process::wait_for_exit);
        self.expect_ending(number, fault);
        let effect = format!("effect-{number}");
        let is_unasked = is_auto && (kind == "edit" || kind == "shell" && !self.is_gemini());
        let has_ended = self.text("chat").contains(&format!("End {number}."));
        if is_unasked && (has_ended || self.nvim.has(&effect)) {
            self.approved.insert(effect.clone());
        }
        if fault.is_none()
            && has_ended
            && self.approved.contains(&effect)
            && !self.is_gemini()
            && self.roll(3) == 0
        {
            self.undo(&effect);
        }
        if is_early {
            self.expect_sent_or_returned(prompt, &draft, blow == Some(Fault::KillBackend));
        }
        self.check();
    }

    fn undo(&mut self, effect: &str) {
        self.nvim.say("/undo");
        self.nvim.wait("status().activity == 'waiting'");
        self.nvim.say("/allow");
        let done = format!("Undid what you chose in {effect}.");
        self.chats[self.current].shown.push(done);
        self.wait_for_shown();
        self.approved.remove(effect);
        self.undone += 1;
    }

    fn expect_ending(&mut self, number: usize, fault: Option<Fault>) {
        let is_cut = self.is_shaken && self.text("chat").ends_with("/retry asks again.");
        let ending = match fault {
            _ if is_cut => None,
            Some(Fault::CutModel) => Some("Cut".to_owned()),
            Some(Fault::Refuse(401)) => Some("Error: ".to_owned()),
            None | Some(Fault::Refuse(_)) => Some(format!("End {number}.")),
            Some(_) => None,
        };
        self.chats[self.current].shown.extend(ending);
        self.is_shaken &= fault.is_some() || is_cut || self.is_gemini();
        self.is_shaken |= matches!(fault, Some(Fault::FreezeCli | Fault::KillCli));
    }

    /// A backend that is killed between sending a prompt and saying so leaves it in both places.
    fn expect_sent_or_returned(&mut self, prompt: String, draft: &str, may_be_both: bool) {
        let typed = self.text("prompt");
        if typed == draft {
            return self.chats[self.current].shown.push(prompt);
        }
        assert_eq!(typed, format!("{prompt}\n\n{draft}"));
        assert!(may_be_both || !self.text("chat").contains(&prompt));
        self.chats[self.current].draft = typed;
    }

    /// A buffer that was wiped takes a moment, and a backend, to fill again.
    fn wait_for_shown(&mut self) {
        let Chat { id, shown, .. } = &self.chats[self.current];
        self.nvim.until("all that was shown", |nvim| {
            let text = nvim.eval(&format!("text('chat', {id})"));
            assert_each_prompt_once(&text);
            let mut rest = &text[..];
            shown
                .iter()
                .all(|piece| rest.split_once(piece.as_str()).map(|it| rest = it.1).is_some())
        });
    }

    fn check(&mut self) {
        self.wait_for_shown();
        let mut state = self.nvim.model.state();
        state.replies.clear();
        for request in state.requests.drain(..) {
            assert_each_prompt_once(&script::prompts(&request.body));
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
        assert_eq!(self.text("prompt"), self.chats[self.current].draft);
    }

    /// With every chat connected and at rest.
    fn footprint(&mut self) -> Footprint {
        for index in 0..AGENTS.len() {
            self.go_to_chat(index);
            self.settle();
            self.nvim.wait("status().connection == 'connected'");
            self.check();
        }
        Footprint::of(&mut self.nvim)
    }
}

#[test]
fn no_fault_loses_doubles_or_leaks_anything() {
    let number = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (turns, mut soak) = (number("SOAK_TURNS", 50), Soak::start(number("SOAK_SEED", 1) as u64));
    let shares: Vec<_> = FAULTS.iter().flat_map(|(fault, share)| vec![*fault; *share]).collect();
    let mut midway = None;
    for number in 1..=turns {
        // Every fault comes once at the start. A new process would hide growth in the second half.
        let first = (number % 2 == 1).then(|| FAULTS.get(number / 2)).flatten().map(|it| it.0);
        let fault = (first.or(shares.get(soak.roll(100)).copied())).filter(|it| {
            number < turns / 2 || ![Fault::KillBackend, Fault::QuitNeovim].contains(it)
        });
        match soak.roll(4 * AGENTS.len()) {
            index if index < AGENTS.len() => soak.go_to_chat(index),
            18.. => soak.change_mode(),
            _ => {}
        }
        println!("{number}: {fault:?} in chat {}", soak.current);
        soak.turn(number, fault);
        fault.into_iter().for_each(|it| *soak.counts.entry(it).or_default() += 1);
        if number == turns / 2 {
            midway = Some(soak.footprint());
        }
    }
    let (midway, end) = (midway.unwrap(), soak.footprint());
    soak.restart_neovim();
    let fresh = soak.footprint();
    println!(
        "{:?}, {} of them during a command; {} undone",
        soak.counts, soak.struck_commands, soak.undone
    );
    println!(
        "Midway: {midway:?}\nAt the end: {end:?}\nA new Neovim with the same chats: {fresh:?}"
    );

    // Allocators keep some of what a busy process has freed, however many turns there were.
    assert!(end.backend_kib <= fresh.backend_kib + (6 << 10));
    // Neovim takes nearly 50 KiB for each buffer, however small.
    assert!(end.neovim_kib <= fresh.neovim_kib + (12 << 10) + 50 * end.loaded_buffers);
    // Lua keeps each wrapped row of a transcript, and so does the new Neovim.
    assert!(end.lua_kib <= fresh.lua_kib + (2 << 10));
    assert!(end.open_files <= midway.open_files + AGENTS.len());
    // An accepted edit opens its file, which brings a buffer and autocommands.
    let opened = soak.approved.len() + soak.undone;
    assert!(end.autocommands <= midway.autocommands + 4 * AGENTS.len() + opened);
    assert!(end.loaded_buffers <= midway.loaded_buffers + opened);
    assert!(end.extmarks <= fresh.extmarks);

    let log = soak.nvim.quit().read("../.local/state/nvim/copilot-ask.log");
    assert_lacks!(&log, "panicked");
    let restarts = [Fault::KillBackend, Fault::QuitNeovim].map(|it| soak.counts[&it]);
    assert!(log.matches("backend started").count() <= restarts[0] + restarts[1] + 2);
    soak.processes.iter().for_each(Process::wait_for_exit);
}
