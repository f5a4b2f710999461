//! The processes under a Neovim that a test started.

use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_process};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::nvim::{Nvim, PATIENCE};

/// No portable event tells of the end of another's child.
const LOOK_EVERY: Duration = Duration::from_millis(10);

pub struct Process {
    pub pid: u32,
    pub command: String,
}

fn look(which: ProcessesToUpdate, details: ProcessRefreshKind) -> System {
    let mut system = System::new();
    system.refresh_processes_specifics(which, false, details.without_tasks());
    system
}

impl Process {
    pub fn signal(&self, signal: Signal) {
        let pid = rustix::process::Pid::from_raw(self.pid as i32).unwrap();
        let _ = (!self.has_exited()).then(|| kill_process(pid, signal));
    }

    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }

    pub fn has_exited(&self) -> bool {
        self.detail(ProcessRefreshKind::nothing(), sysinfo::Process::status)
            .is_none_or(|it| matches!(it, ProcessStatus::Zombie | ProcessStatus::Dead))
    }

    pub fn has_variable(&self, name: &str) -> bool {
        let details = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
        let all = self.detail(details, |it| it.environ().to_vec()).unwrap_or_default();
        all.iter().any(|it| it.to_string_lossy().starts_with(&format!("{name}=")))
    }

    pub fn wait_for_exit(&self) {
        let start = Instant::now();
        while !self.has_exited() {
            assert!(start.elapsed() < PATIENCE, "left behind: {}", self.command);
            std::thread::sleep(LOOK_EVERY);
        }
    }

    fn detail<T>(
        &self,
        details: ProcessRefreshKind,
        get: impl Fn(&sysinfo::Process) -> T,
    ) -> Option<T> {
        let pid = Pid::from_u32(self.pid);
        look(ProcessesToUpdate::Some(&[pid]), details).process(pid).map(get)
    }
}

/// Parents come before their children.
pub fn descendants(pid: u32) -> Vec<Process> {
    let system =
        look(ProcessesToUpdate::All, ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always));
    children(&system, Pid::from_u32(pid))
}

fn children(system: &System, parent: Pid) -> Vec<Process> {
    let mut own: Vec<_> =
        system.processes().values().filter(|it| it.parent() == Some(parent)).collect();
    own.sort_by_key(|it| (it.start_time(), it.pid()));
    let with_descendants = |it: &sysinfo::Process| {
        let command = it.cmd().iter().map(|word| format!("{} ", word.display())).collect();
        [Process { pid: it.pid().as_u32(), command }].into_iter().chain(children(system, it.pid()))
    };
    own.into_iter().flat_map(with_descendants).collect()
}

impl Nvim {
    pub fn backend(&self) -> Process {
        let mut all = descendants(self.process.id()).into_iter();
        all.find(|process| process.command.contains("copilot-ask editor")).expect("no backend")
    }

    /// The native program behind npm's launcher, once for each running CLI.
    pub fn clis(&self) -> Vec<Process> {
        assert!(!self.environment.contains_key("SHARED_CLI_PORT"), "the CLI is shared");
        let is_cli =
            |it: &Process| it.command.contains("--server") && !it.command.starts_with("node");
        descendants(self.process.id()).into_iter().filter(is_cli).collect()
    }
}
