//! The processes under a Neovim that a test started. Linux only.

use std::fs;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use super::nvim::{Nvim, PATIENCE};

pub struct Process {
    pub pid: u32,
    pub command: String,
    /// Unlike the pid, this can't come to mean another process.
    handle: OwnedFd,
}

impl Process {
    pub fn signal(&self, signal: Signal) {
        let _ = pidfd_send_signal(&self.handle, signal);
    }

    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }

    pub fn has_exited(&self) -> bool {
        self.exits_within(Duration::ZERO)
    }

    pub fn wait_for_exit(&self) {
        assert!(self.exits_within(PATIENCE), "left behind: {}", self.command);
    }

    fn exits_within(&self, limit: Duration) -> bool {
        let limit = Timespec::try_from(limit).unwrap();
        poll(&mut [PollFd::new(&self.handle, PollFlags::IN)], Some(&limit)) == Ok(1)
    }
}

/// Parents come before their children.
pub fn descendants(pid: u32) -> Vec<Process> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    let children: String = lists.collect();
    let open = |pid: u32| {
        let command = fs::read_to_string(format!("/proc/{pid}/cmdline")).ok()?.replace('\0', " ");
        let handle = pidfd_open(Pid::from_raw(pid as i32)?, PidfdFlags::empty()).ok()?;
        Some(Process { pid, command, handle })
    };
    (children.split_whitespace().map(|child| child.parse().unwrap()))
        .flat_map(|child| open(child).into_iter().chain(descendants(child)))
        .collect()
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
