//! The agents' processes. Each has a process group of its own, and nothing of it outlives it.

use std::process::Stdio;
use std::time::Duration;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::http;
use super::tasks::blocking;

/// How long an agent gets to save its sessions and leave once its stdin closes.
const EXIT_GRACE: Duration = Duration::from_secs(2);
/// The rest of its group are not our children, so no signal tells of their end.
const GROUP_POLL: Duration = Duration::from_millis(20);
const STDERR_TAIL_BYTES: usize = 2000;
/// An agent's commands inherit this, and can be found by it once their parent is gone.
const MARK: &str = "COPILOT_ASK_AGENT";

#[derive(Clone, Default)]
pub struct Processes {
    closing: CancellationToken,
    /// Each process's watcher holds a receiver until the process is gone.
    watchers: watch::Sender<()>,
}

/// A process or a connection. Dropping this ends it.
pub struct Peer {
    /// Whoever holds the process's stdin must close it when this is cancelled.
    pub stop: CancellationToken,
    report: watch::Receiver<Option<Ending>>,
    pid: Option<u32>,
}

#[derive(Clone, Default)]
pub struct Ending {
    pub cause: String,
    pub code: Option<i32>,
}

impl From<String> for Ending {
    fn from(cause: String) -> Self {
        Ending { cause, code: None }
    }
}

impl Processes {
    pub async fn run(&self, command: Command, limit: Duration) -> (Option<bool>, String) {
        let (stdout, peer) = match self.spawn(command, false) {
            Ok((_, stdout, peer)) => (tokio::spawn(tail(stdout)), peer),
            Err(error) => return (None, error.to_string()),
        };
        let ending = timeout(limit, peer.ending()).await.ok();
        peer.end().await;
        let stdout =
            timeout(EXIT_GRACE, stdout).await.ok().and_then(Result::ok).unwrap_or_default();
        let cause =
            ending.as_ref().map_or(format!("it took over {limit:?}"), |it| it.cause.clone());
        // The shell's codes for a command that it could not start.
        let code = ending.and_then(|it| it.code).filter(|code| ![126, 127].contains(code));
        (code.map(|it| it == 0), format!("{cause}\n{stdout}"))
    }

    /// `may_detach` spares the commands that the agent leaves running when it ends in good order.
    pub fn spawn(
        &self,
        mut command: Command,
        may_detach: bool,
    ) -> std::io::Result<(ChildStdin, ChildStdout, Peer)> {
        let mark = uuid::Uuid::new_v4().to_string();
        command
            .envs(["NO_PROXY", "no_proxy"].map(|name| (name, http::unproxied_hosts())))
            .env(MARK, &mark)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command.spawn()?;
        tracing::info!(pid = child.id(), "agent started");
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let stop = self.closing.child_token();
        let watching = self.watchers.subscribe();
        let pid = child.id();
        let ending = end(child, stop.clone(), mark, may_detach);
        let mut peer = Peer::new(stop, async move {
            let _held_to_the_end = watching;
            ending.await
        });
        peer.pid = pid;
        Ok((stdin, stdout, peer))
    }

    /// Ends them all, within a bound.
    pub async fn shut_down(&self) {
        self.closing.cancel();
        self.watchers.closed().await;
    }
}

impl Peer {
    /// `ending` runs until it is over, and tells how it ended.
    pub fn new(
        stop: CancellationToken,
        ending: impl Future<Output = impl Into<Ending>> + Send + 'static,
    ) -> Self {
        let (sender, report) = watch::channel(None);
        tokio::spawn(async move { sender.send_replace(Some(ending.await.into())) });
        Peer { stop, report, pid: None }
    }

    pub async fn end(&self) -> String {
        self.stop.cancel();
        self.ended().await
    }

    /// For a process that has nothing to save.
    pub async fn kill(&self) {
        kill(self.pid).await;
        self.end().await;
    }

    pub async fn ended(&self) -> String {
        self.ending().await.cause
    }

    async fn ending(&self) -> Ending {
        let mut report = self.report.clone();
        let report = report.wait_for(Option::is_some).await;
        report.ok().and_then(|report| report.clone()).unwrap_or_default()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

/// Waits for the process to die or be stopped, leaves nothing of it, and tells how it ended.
async fn end(mut child: Child, stop: CancellationToken, mark: String, may_detach: bool) -> Ending {
    let pid = child.id();
    let stderr = tokio::spawn(tail(child.stderr.take().expect("stderr is piped")));
    stop.run_until_cancelled(child.wait()).await;
    let was_stopped = stop.is_cancelled();
    stop.cancel();
    let deadline = Instant::now() + EXIT_GRACE;
    let status = timeout_at(deadline, child.wait()).await.ok().and_then(Result::ok);
    // npm's programs only launch the real one, which may still be saving when they have left.
    let is_orderly = was_stopped && status.is_some_and(|it| it.success());
    while is_orderly
        && Instant::now() < deadline
        && blocking(move || pid.is_some_and(group_runs)).await
    {
        sleep(GROUP_POLL).await;
    }
    kill(pid).await;
    let code = status.and_then(|it| it.code());
    if !(may_detach && code == Some(0)) {
        blocking(move || kill_marked(&format!("{MARK}={mark}"))).await;
    }
    let _ = child.kill().await;
    let status = status.map_or("it stopped responding".to_owned(), |it| it.to_string());
    tracing::info!(pid, status, "agent ended");
    let cause = match timeout(EXIT_GRACE, stderr).await {
        Ok(Ok(stderr)) if !stderr.is_empty() => {
            tracing::debug!(pid, stderr, "agent's last words");
            format!("{status}; it said: {stderr}")
        }
        _ => status,
    };
    Ending { cause, code }
}

/// Agents start each command in a process group of its own, so only the mark finds them all. It blocks.
fn kill_marked(variable: &str) {
    let system = processes(ProcessRefreshKind::nothing().with_environ(UpdateKind::Always));
    let marked =
        system.processes().values().filter(|it| it.environ().iter().any(|it| it == variable));
    for process in marked {
        // macOS hides the environment of its own programs, such as the shell around this one.
        #[cfg(unix)]
        {
            use rustix::process::{Signal, kill_process_group};
            let own = group_of(std::process::id());
            let group = group_of(process.pid().as_u32()).filter(|it| Some(*it) != own);
            group.into_iter().for_each(|it| _ = kill_process_group(it, Signal::KILL));
        }
        process.kill();
    }
}

/// Whether any process of this one's group still runs. Windows has no such groups. It blocks.
#[cfg_attr(windows, expect(unused_variables))]
fn group_runs(leader: u32) -> bool {
    #[cfg(unix)]
    {
        use rustix::process::{Pid, test_kill_process_group};
        let group = Pid::from_raw(leader as i32);
        if group.is_none_or(|it| test_kill_process_group(it).is_err()) {
            return false;
        }
        // In a container, an orphan may stay a zombie for good.
        let all = processes(ProcessRefreshKind::nothing());
        all.processes().values().any(|it| {
            it.status() != sysinfo::ProcessStatus::Zombie && group_of(it.pid().as_u32()) == group
        })
    }
    #[cfg(windows)]
    false
}

/// A kernel thread's group is 0, which rustix's `getpgid` takes to be impossible.
#[cfg(unix)]
fn group_of(pid: u32) -> Option<rustix::process::Pid> {
    // SAFETY: It takes any number, and touches no memory.
    let group = unsafe { libc::getpgid(pid as i32) };
    rustix::process::Pid::from_raw(group.max(0))
}

fn processes(details: ProcessRefreshKind) -> System {
    let mut system = System::new();
    system.refresh_processes_specifics(ProcessesToUpdate::All, false, details.without_tasks());
    system
}

/// With its process group, or on Windows with its descendants.
async fn kill(pid: Option<u32>) {
    let Some(pid) = pid else { return };
    #[cfg(unix)]
    if let Some(pid) = rustix::process::Pid::from_raw(pid as i32) {
        let _ = rustix::process::kill_process_group(pid, rustix::process::Signal::KILL);
    }
    #[cfg(windows)]
    let _ = super::subprocess::command("taskkill")
        .args(["/F", "/T", "/PID", &pid.to_string()])
        .output()
        .await;
}

async fn tail(mut stream: impl AsyncRead + Unpin) -> String {
    let mut bytes = Vec::with_capacity(2 * STDERR_TAIL_BYTES);
    while stream.read_buf(&mut bytes).await.is_ok_and(|count| count > 0) {
        bytes.drain(..bytes.len().saturating_sub(STDERR_TAIL_BYTES));
    }
    String::from_utf8_lossy(&bytes).trim().to_owned()
}
