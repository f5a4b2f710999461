//! The CLI process: one for all chats, alive while any session holds it.

use std::process::Stdio;
use std::sync::{Arc, Weak};
use std::time::Duration;

use copilot_sdk::Client;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::process::{Child, Command};
use tokio::sync::{Mutex, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::error::Error;
use super::provider::Route;
use crate::settings::Settings;

/// How long the CLI gets to save its sessions and leave once its stdin closes.
const EXIT_GRACE: Duration = Duration::from_secs(2);
const STDERR_TAIL_BYTES: usize = 2000;
/// The SDK drops messages once its router is 1,024 behind its reader. Through a pipe this narrow
/// the reader has to pause for the router well before that.
const PIPE_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Launcher {
    current: Mutex<Weak<Cli>>,
    closing: CancellationToken,
    /// Each process's watcher holds a receiver until the process is gone.
    watchers: watch::Sender<()>,
}

impl Launcher {
    /// The running CLI, started first if there is none.
    pub async fn get(&self, settings: &Settings, route: &Route) -> Result<Arc<Cli>, Error> {
        let mut current = self.current.lock().await;
        if let Some(cli) = current.upgrade().filter(|cli| !cli.stop.is_cancelled()) {
            return Ok(cli);
        }
        let cli = Arc::new(self.spawn(settings, route)?);
        cli.request("start", cli.client.verify_protocol_version()).await?;
        *current = Arc::downgrade(&cli);
        Ok(cli)
    }

    pub async fn shut_down(&self) {
        self.closing.cancel();
        self.watchers.closed().await;
    }

    fn spawn(&self, settings: &Settings, route: &Route) -> Result<Cli, Error> {
        let program = settings.cli.first().cloned().unwrap_or_default();
        let failed = |source| Error::Spawn { program: program.clone(), source };
        let mut command = Command::new(&program);
        command
            .args(settings.cli.iter().skip(1))
            .args(["--server", "--stdio", "--no-auto-update"])
            // It would approve every tool and trust every repository.
            .env_remove("COPILOT_ALLOW_ALL")
            .envs(route.cli_environment())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command.spawn().map_err(failed)?;
        tracing::info!(pid = child.id(), "CLI started");

        let stdin = child.stdin.take().expect("stdin is piped");
        let stdout = child.stdout.take().expect("stdout is piped");
        let stop = self.closing.child_token();
        let client =
            client(stdout, stdin, &stop).map_err(|error| Error::from_sdk("start", error))?;

        let (report, exit) = watch::channel(None);
        let (watching, ending) =
            (self.watchers.subscribe(), end(child, client.clone(), stop.clone()));
        tokio::spawn(async move {
            report.send_replace(Some(ending.await));
            drop(watching);
        });
        Ok(Cli { client, limit: settings.timeouts.request, stop, exit })
    }
}

pub struct Cli {
    pub client: Client,
    pub limit: Duration,
    stop: CancellationToken,
    exit: watch::Receiver<Option<String>>,
}

impl Cli {
    /// A CLI that someone else runs. Ending it only closes our connection.
    pub async fn over_tcp(port: u16, limit: Duration) -> std::io::Result<Self> {
        let stream = timeout(limit, tokio::net::TcpStream::connect(("127.0.0.1", port))).await??;
        let ((reader, writer), stop) = (stream.into_split(), CancellationToken::new());
        let client = client(reader, writer, &stop).map_err(std::io::Error::other)?;
        let ((report, exit), closing, stopped) =
            (watch::channel(None), client.clone(), stop.clone());
        tokio::spawn(async move {
            stopped.cancelled().await;
            closing.force_stop();
            report.send_replace(Some("the terminal closed the connection".to_owned()));
        });
        Ok(Cli { client, limit, stop, exit })
    }

    /// Bounds a request. `action` completes "The Copilot CLI could not …".
    pub async fn request<T>(
        &self,
        action: &'static str,
        request: impl Future<Output = Result<T, copilot_sdk::Error>>,
    ) -> Result<T, Error> {
        self.request_within(self.limit, action, request).await
    }

    pub async fn request_within<T>(
        &self,
        limit: Duration,
        action: &'static str,
        request: impl Future<Output = Result<T, copilot_sdk::Error>>,
    ) -> Result<T, Error> {
        tokio::select! {
            error = self.exited() => Err(error),
            result = timeout(limit, request) => match result {
                Ok(Ok(value)) => Ok(value),
                Ok(Err(error)) if error.is_transport_failure() => Err(self.end().await),
                Ok(Err(error)) => Err(Error::from_sdk(action, error)),
                Err(_) => Err(Error::Timeout { action, limit }),
            },
        }
    }

    pub async fn end(&self) -> Error {
        self.stop.cancel();
        self.exited().await
    }

    pub async fn exited(&self) -> Error {
        let mut exit = self.exit.clone();
        let report = exit.wait_for(Option::is_some).await;
        Error::Exited(report.ok().and_then(|report| report.clone()).unwrap_or_default())
    }
}

impl Drop for Cli {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

/// Cancels `stop` when the CLI's output ends.
fn client(
    mut output: impl AsyncRead + Unpin + Send + 'static,
    input: impl AsyncWrite + Unpin + Send + 'static,
    stop: &CancellationToken,
) -> Result<Client, copilot_sdk::Error> {
    let (reader, mut writer) = tokio::io::duplex(PIPE_BYTES);
    let stop_at_end = stop.clone().drop_guard();
    tokio::spawn(async move {
        let _ = tokio::io::copy(&mut output, &mut writer).await;
        drop(stop_at_end);
    });
    Client::from_streams(reader, input, ".".into())
}

/// Waits for the process to die or be stopped, leaves nothing of it, and tells how it ended.
async fn end(mut child: Child, client: Client, stop: CancellationToken) -> String {
    let pid = child.id();
    let stderr = tokio::spawn(tail(child.stderr.take().expect("stderr is piped")));
    stop.run_until_cancelled(child.wait()).await;
    stop.cancel();
    client.force_stop();
    let status = match timeout(EXIT_GRACE, child.wait()).await {
        Ok(Ok(status)) => status.to_string(),
        _ => "it stopped responding".to_owned(),
    };
    // npm's `copilot` only launches the real program, so the whole group has to go.
    #[cfg(unix)]
    if let Some(group) = pid.and_then(|pid| rustix::process::Pid::from_raw(pid as i32)) {
        let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
    }
    let _ = child.kill().await;
    tracing::info!(pid, status, "CLI ended");
    match timeout(EXIT_GRACE, stderr).await {
        Ok(Ok(stderr)) if !stderr.is_empty() => {
            tracing::debug!(pid, stderr, "CLI's last words");
            format!("{status}; it said: {stderr}")
        }
        _ => status,
    }
}

async fn tail(mut stream: impl AsyncRead + Unpin) -> String {
    let mut bytes = Vec::with_capacity(2 * STDERR_TAIL_BYTES);
    while stream.read_buf(&mut bytes).await.is_ok_and(|count| count > 0) {
        bytes.drain(..bytes.len().saturating_sub(STDERR_TAIL_BYTES));
    }
    String::from_utf8_lossy(&bytes).trim().to_owned()
}
