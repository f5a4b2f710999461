//! A real Neovim with a screen and the plugin. Every wait wakes on a message from Neovim.

use std::io::{BufReader, Write};
use std::ops::Deref;
use std::process::{Child, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use rmpv::Value;

use super::home::{Home, ROOT};
use super::model::Step;
use super::processes::{Process, descendants};
use super::screen::Screen;

/// Only ends a test that would hang.
pub const PATIENCE: Duration = Duration::from_secs(180);
/// A change that draws nothing, such as one off screen or on disk, brings no message.
const LOOK_AGAIN: Duration = Duration::from_millis(250);

pub struct Nvim {
    pub process: Child,
    pub screen: Screen,
    /// When the message that was read last arrived.
    pub last_arrival: Instant,
    pub patience: Duration,
    messages: Receiver<(Instant, Value)>,
    requests: u64,
    wakes: u64,
    pub home: std::rc::Rc<Home>,
}

impl Deref for Nvim {
    type Target = Home;

    fn deref(&self) -> &Home {
        &self.home
    }
}

impl Nvim {
    pub fn new() -> Self {
        Nvim::start(Home::with_shared_cli())
    }

    /// For a test of the CLI's process, settings, environment or stored sessions.
    pub fn with_own_cli() -> Self {
        Nvim::start(Home::new())
    }

    pub fn agent(options: &str) -> Self {
        Nvim::new().in_agent_mode(options)
    }

    pub fn in_agent_mode(mut self, options: &str) -> Self {
        self.setup(&format!("mode = 'agent', attach_buffer = false, {options}"));
        self
    }

    pub fn start(home: impl Into<std::rc::Rc<Home>>) -> Self {
        let mut nvim =
            Nvim::spawn(home, &["-u", &format!("{ROOT}/tests/support/init.lua")], (120, 40));
        nvim.wait("vim.v.vim_did_enter == 1");
        nvim
    }

    pub fn spawn(home: impl Into<std::rc::Rc<Home>>, arguments: &[&str], size: (u32, u32)) -> Self {
        let home = home.into();
        let mut process = (home
            .command(&std::env::var("TEST_NVIM").unwrap_or("nvim".to_owned()))
            .args(["--embed", "-n", "-i", "NONE"])
            .args(arguments))
        .envs([("PLUGIN", ROOT), ("BACKEND", env!("CARGO_BIN_EXE_copilot-ask"))])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("nvim is missing. Use `make test`");
        let (sender, messages) = channel();
        let mut stdout = BufReader::new(process.stdout.take().unwrap());
        std::thread::spawn(move || {
            while let Ok(message) = rmpv::decode::read_value(&mut stdout) {
                let _ = sender.send((Instant::now(), message));
            }
        });
        let screen = Screen::default();
        let last_arrival = Instant::now();
        let mut nvim = Nvim {
            process,
            screen,
            last_arrival,
            patience: std::env::var("TEST_PATIENCE")
                .map_or(PATIENCE, |it| Duration::from_secs(it.parse().unwrap())),
            messages,
            requests: 0,
            wakes: 0,
            home,
        };
        let options = Value::Map(vec![("ext_linegrid".into(), true.into())]);
        nvim.call("nvim_ui_attach", vec![size.0.into(), size.1.into(), options]);
        nvim
    }

    /// Sends a request without waiting for its response. Returns its id.
    pub fn send(&mut self, method: &str, arguments: Vec<Value>) -> u64 {
        self.requests += 1;
        let request = vec![0.into(), self.requests.into(), method.into(), arguments.into()];
        let mut bytes = Vec::new();
        rmpv::encode::write_value(&mut bytes, &Value::Array(request)).unwrap();
        self.process.stdin.as_mut().unwrap().write_all(&bytes).unwrap();
        self.requests
    }

    /// Reads one message, and draws it if it is for the screen.
    pub fn receive(&mut self, deadline: Instant) -> Option<Value> {
        let limit = deadline.checked_duration_since(Instant::now())?;
        let (arrival, message) = self.messages.recv_timeout(limit).ok()?;
        self.last_arrival = arrival;
        self.wakes += u64::from(message[0].as_u64() == Some(2));
        if message[1].as_str() == Some("redraw") {
            for batch in message[2].as_array().unwrap() {
                let (event, calls) = batch.as_array().unwrap().split_first().unwrap();
                for arguments in calls {
                    self.screen.apply(event.as_str().unwrap(), arguments.as_array().unwrap());
                }
            }
        }
        Some(message)
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, arguments: Vec<Value>) -> Value {
        let id = self.send(method, arguments);
        let deadline = Instant::now() + PATIENCE;
        while let Some(message) = self.receive(deadline) {
            if message[0].as_u64() == Some(1) && message[1].as_u64() == Some(id) {
                assert!(message[2].is_nil(), "{}\n{}", message[2], self.screen.text());
                return message[3].clone();
            }
        }
        panic!("Neovim did not answer {method}:\n{}", self.screen.text());
    }

    #[track_caller]
    pub fn lua(&mut self, code: &str) -> Value {
        self.call("nvim_exec_lua", vec![code.into(), Value::Array(vec![])])
    }

    /// A Lua expression's value: a string as it is, anything else on one line.
    #[track_caller]
    pub fn eval(&mut self, expression: &str) -> String {
        let value = self.lua(&format!("return show({expression})"));
        String::from_utf8_lossy(value.as_slice().unwrap()).into_owned()
    }

    #[track_caller]
    pub fn command(&mut self, command: &str) {
        self.call("nvim_command", vec![command.into()]);
    }

    /// Types keys, and returns once Neovim has acted on them.
    #[track_caller]
    pub fn keys(&mut self, keys: &str) {
        self.call("nvim_input", vec![keys.into()]);
        self.wait("(waits or 0) == 0");
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut holds: impl FnMut(&mut Self) -> bool) {
        let deadline = Instant::now() + self.patience;
        loop {
            let wakes = self.wakes;
            if holds(self) {
                return;
            }
            if Instant::now() > deadline {
                let state = self.eval("{ status(), notes }");
                panic!("gave up waiting for {what}\n{}\n{state}", self.screen.text());
            } else if wakes == self.wakes {
                self.receive(Instant::now() + LOOK_AGAIN);
            }
        }
    }

    #[track_caller]
    pub fn wait(&mut self, condition: &str) {
        let code = format!("return not not ({condition})");
        self.until(condition, |nvim| nvim.lua(&code) == true.into());
    }

    #[track_caller]
    pub fn see(&mut self, text: &str) {
        self.until(text, |nvim| nvim.screen.text().contains(text));
    }

    /// Waits for a message, and returns every message so far.
    #[track_caller]
    pub fn note(&mut self, text: &str) -> String {
        self.until(text, |nvim| nvim.eval("table.concat(notes, '\\n')").contains(text));
        self.eval("table.concat(notes, '\\n')")
    }

    /// Runs `action`, and waits for the turn that it starts or ends.
    #[track_caller]
    pub fn turn(&mut self, action: impl FnOnce(&mut Self)) {
        let before = self.eval("turns");
        action(self);
        self.wait(&format!("turns > {before}"));
    }

    #[track_caller]
    pub fn ask(&mut self, text: &str) {
        self.turn(|nvim| nvim.say(text));
    }

    /// Asks, and returns what the model got.
    #[track_caller]
    pub fn sent(&mut self, text: &str) -> String {
        self.ask(text);
        self.model.last_prompt()
    }

    /// Has the model make one call, and returns what it gets back.
    #[track_caller]
    pub fn result(&mut self, call: Step) -> String {
        self.model.reply([call]);
        self.ask("go");
        self.model.messages("tool").pop().unwrap()
    }

    /// The same, for a call that has to wait for this answer.
    #[track_caller]
    pub fn result_after(&mut self, call: Step, kind: &str, choice: &str) -> String {
        self.model.reply([call]);
        self.turn(|nvim| {
            nvim.say("go");
            nvim.request(kind);
            nvim.answer(choice);
        });
        self.model.messages("tool").pop().unwrap()
    }

    /// Waits for a pending request of this kind, and returns its title.
    #[track_caller]
    pub fn request(&mut self, kind: &str) -> String {
        self.wait(&format!("pending()[1] and pending()[1].kind == '{kind}'"));
        self.eval("pending()[1].title")
    }

    #[track_caller]
    pub fn answer(&mut self, choice: &str) {
        self.lua(&format!("assert(require('copilot-ask').answer(pending()[1].id, [[{choice}]]))"));
    }

    /// Checks that a prompt is refused for this cause, and kept.
    #[track_caller]
    pub fn assert_refused(&mut self, text: &str, cause: &str) {
        let requests = self.model.request_count();
        self.lua("notes = {}");
        self.say(text);
        self.note(cause);
        assert_eq!((self.draft().as_str(), self.model.request_count()), (text, requests));
        self.lua("vim.api.nvim_buf_set_lines(buffer('prompt'), 0, -1, true, {})");
    }

    /// Answers the open picker with the first item that holds `text`. Returns all its items.
    #[track_caller]
    pub fn pick(&mut self, text: &str) -> String {
        self.wait("picker");
        self.eval(&format!("pick([[{text}]])"))
    }

    pub fn lines(&mut self) -> String {
        self.eval("table.concat(vim.fn.getline(1, '$'), '\\n')")
    }

    /// As `:CopilotAsk text`, without waiting for anything.
    #[track_caller]
    pub fn say(&mut self, text: &str) {
        let code = "require('copilot-ask').ask(...)";
        self.call("nvim_exec_lua", vec![code.into(), Value::Array(vec![text.into()])]);
    }

    /// Quits as a user would, and waits until nothing of it is left.
    pub fn quit(mut self) -> std::rc::Rc<Home> {
        assert_eq!(self.eval("errors()"), "");
        let descendants = descendants(self.process.id());
        self.send("nvim_command", vec!["qall!".into()]);
        assert!(self.wait_for_exit().success());
        descendants.iter().for_each(|process| process.wait_for_exit());
        self.home.clone()
    }

    /// Whether it quits without an error.
    pub fn quits_on(&mut self, keys: &str) -> bool {
        self.send("nvim_input", vec![keys.into()]);
        self.wait_for_exit().success()
    }

    /// `wait` alone would close its stdin, and a Neovim that loses that as it ends may skip `VimLeavePre`.
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        Process { pid: self.process.id(), command: "nvim".to_owned() }.wait_for_exit();
        self.process.wait().unwrap()
    }

    pub fn setup(&mut self, options: &str) {
        self.lua(&format!("require('copilot-ask').setup({{ {options} }})"));
    }

    /// Puts `tampering_cli.cjs` in front of the real CLI.
    pub fn tamper(&mut self, fault: &str, options: &str) {
        let script = format!("{ROOT}/tests/support/tampering_cli.cjs");
        self.setup(&format!("cli = {{ 'node', '{script}', '{fault}' }}, {options}"));
    }

    pub fn edit(&mut self, path: &str, content: impl AsRef<[u8]>) {
        self.write(path, content);
        self.command(&format!("edit {path}"));
    }

    pub fn chat(&mut self) -> String {
        self.eval("text('chat')")
    }

    pub fn draft(&mut self) -> String {
        self.eval("text('prompt')")
    }

    /// Gives `group` a colour of its own, and looks for it on the screen.
    #[track_caller]
    pub fn assert_highlight(&mut self, text: &str, group: &str) {
        let colour = 0x010000 + self.requests;
        self.lua(&format!("vim.api.nvim_set_hl(0, '{group}', {{ fg = {colour} }})"));
        self.until(&format!("{text} in {group}"), |nvim| {
            nvim.screen.foregrounds(text) == vec![Some(colour); text.len()]
        });
    }
}

impl Drop for Nvim {
    fn drop(&mut self) {
        let descendants = descendants(self.process.id());
        let is_running = matches!(self.process.try_wait(), Ok(None));
        let errors = (is_running && !std::thread::panicking()).then(|| self.lua("return errors()"));
        let _ = (self.process.kill(), self.process.wait());
        descendants.iter().for_each(|process| process.kill());
        assert_eq!(errors.as_ref().and_then(Value::as_str).unwrap_or(""), "");
    }
}
