//! The CLI process: one for all chats, and another for those in auto mode. Each lives while a session holds it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use copilot_sdk::Client;
use memchr::memmem;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::process::Command;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::error::Error;
use super::provider::Route;
use super::sandbox::Scratch;
use crate::agent::supervisor::STOP_LIMIT;
use crate::config::Settings;
use crate::domain::Mode;
use crate::platform::processes::{Peer, Processes};
use crate::platform::subprocess;

/// The SDK drops messages once its router is 1,024 behind its reader. Through a pipe this narrow
/// the reader has to pause for the router well before that.
const PIPE_BYTES: usize = 16 << 10;
/// The CLI sends two events for each few letters, and waking for each costs more than reading it.
const STREAMING_PAUSE: Duration = Duration::from_millis(15);
const PING_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Launcher {
    /// The usual one, and that of auto mode.
    current: [Mutex<Weak<Cli>>; 2],
    /// If there are places here, they hold the CLIs while no session does.
    kept: Option<Mutex<[Option<Arc<Cli>>; 2]>>,
    /// A CLI keeps the token that it started with. This counts the times that it may have changed.
    logins: AtomicU64,
}

impl Launcher {
    pub fn keeping() -> Self {
        Launcher { kept: Some(Mutex::default()), ..Launcher::default() }
    }

    /// The running CLI gets no more sessions, and ends once those that it has have left.
    pub fn retire(&self) {
        self.logins.fetch_add(1, Ordering::Relaxed);
    }

    pub fn is_retired(&self, cli: &Cli) -> bool {
        cli.login.is_some_and(|it| it != self.logins.load(Ordering::Relaxed))
    }

    /// The running CLI, started first if there is none.
    pub async fn get(
        &self,
        processes: &Processes,
        settings: &Settings,
        route: &Route,
        mode: Mode,
    ) -> Result<Arc<Cli>, Error> {
        let slot = usize::from(mode == Mode::Auto);
        let mut current = self.current[slot].lock().await;
        if let Some(cli) =
            current.upgrade().filter(|cli| !cli.peer.stop.is_cancelled() && !self.is_retired(cli))
        {
            return Ok(cli);
        }
        let program = settings.cli.first().cloned().unwrap_or_default();
        let mut command = command(settings);
        let login = Some(self.logins.load(Ordering::Relaxed));
        command.args(["--server", "--stdio"]).envs(route.cli_environment());
        let scratch = (mode == Mode::Auto).then(Scratch::new).transpose().map_err(|error| {
            Error::Settings(format!(
                "Can't make a temporary folder for the sandbox: {error}. Check $TMPDIR"
            ))
        })?;
        command.envs(
            scratch
                .iter()
                .flat_map(|it| ["TMPDIR", "TMP", "TEMP"].map(|name| (name, it.temporary()))),
        );
        let (stdin, stdout, peer) =
            processes.spawn(command, true).map_err(|source| Error::Spawn { program, source })?;
        let cli = Cli::new(stdout, stdin, peer, settings.timeouts.request);
        let cli = Arc::new(Cli {
            login,
            scratch,
            ..cli.map_err(|error| Error::from_sdk("start", error))?
        });
        // Not pinged yet: its first start unpacks it, which can take long.
        cli.bound(cli.limit, "start", cli.client.verify_protocol_version()).await?;
        *current = Arc::downgrade(&cli);
        if let Some(kept) = &self.kept {
            kept.lock().await[slot] = Some(cli.clone());
        }
        Ok(cli)
    }
}

pub fn command(settings: &Settings) -> Command {
    let mut command = subprocess::command(settings.cli.first().map_or("", String::as_str));
    command
        .args(settings.cli.iter().skip(1))
        // Only these flags keep the terminal's `remoteSessions` from uploading every session.
        .args(["--no-auto-update", "--no-remote", "--no-remote-export"])
        .env("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "false")
        // It would approve every tool and trust every repository.
        .env_remove("COPILOT_ALLOW_ALL");
    command
}

/// While an answer trickles in, it is read about once a frame.
async fn relay(
    mut output: impl AsyncRead + Unpin,
    mut sdk: impl AsyncWrite + Unpin,
) -> std::io::Result<()> {
    let mut buffer = vec![0; 4 * PIPE_BYTES];
    while let count @ 1.. = output.read(&mut buffer).await? {
        let bytes = &buffer[..count];
        sdk.write_all(bytes).await?;
        let last = &bytes[memmem::rfind(bytes, b"Content-Length").unwrap_or(0)..];
        let has = |bytes, text: &str| memmem::find(bytes, text.as_bytes()).is_some();
        if count < PIPE_BYTES && has(bytes, r#""deltaContent":"#) && has(last, r#"_delta","#) {
            sleep(STREAMING_PAUSE).await;
        }
    }
    Ok(())
}

pub struct Cli {
    pub client: Client,
    pub limit: Duration,
    pub looking_up_limits: Mutex<()>,
    /// If it serves auto mode.
    pub scratch: Option<Scratch>,
    peer: Peer,
    /// The launcher's count when it began. None for a terminal's.
    login: Option<u64>,
}

impl Cli {
    /// A CLI that someone else runs. Ending it only closes our connection.
    pub async fn over_tcp(port: u16, limit: Duration) -> std::io::Result<Self> {
        let stream = timeout(limit, tokio::net::TcpStream::connect(("127.0.0.1", port))).await??;
        let (reader, writer) = stream.into_split();
        let stop = CancellationToken::new();
        let ending = stop.clone().cancelled_owned();
        let peer = Peer::new(stop, async {
            ending.await;
            "the terminal closed the connection".to_owned()
        });
        Cli::new(reader, writer, peer, limit).map_err(std::io::Error::other)
    }

    fn new(
        output: impl AsyncRead + Unpin + Send + 'static,
        input: impl AsyncWrite + Unpin + Send + 'static,
        peer: Peer,
        limit: Duration,
    ) -> Result<Self, copilot_sdk::Error> {
        let (reader, writer) = tokio::io::duplex(PIPE_BYTES);
        let client = Client::from_streams(reader, input, ".".into())?;
        let stop_at_end = peer.stop.clone().drop_guard();
        let stop = peer.stop.clone();
        let closing = client.clone();
        tokio::spawn(async move {
            let _ = relay(output, writer).await;
            drop(stop_at_end);
        });
        tokio::spawn(async move {
            stop.cancelled().await;
            closing.force_stop();
        });
        Ok(Cli {
            client,
            limit,
            peer,
            looking_up_limits: Mutex::default(),
            scratch: None,
            login: None,
        })
    }

    pub async fn call(
        &self,
        action: &'static str,
        method: &str,
        params: Value,
    ) -> Result<Value, Error> {
        self.request(action, self.client.call(method, Some(params))).await
    }

    /// Null from a CLI that is too old to have the feature.
    pub async fn call_if_known(
        &self,
        action: &'static str,
        method: &str,
        params: Value,
    ) -> Result<Value, Error> {
        match self.call(action, method, params).await {
            Err(error) if error.is_unknown_method() => Ok(Value::Null),
            result => result,
        }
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
            result = self.bound(limit, action, request) => result,
            () = self.frozen() => Err(self.end().await),
        }
    }

    async fn bound<T>(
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

    /// A CLI that is only slow still answers a ping. A frozen one has to be ended, since other chats
    /// may hold it, and connecting again would find it again.
    async fn frozen(&self) {
        let patience = STOP_LIMIT.max(self.limit / 6);
        loop {
            sleep(PING_EVERY).await;
            if timeout(patience, self.client.ping(None)).await.is_err() {
                return;
            }
        }
    }

    pub async fn end(&self) -> Error {
        Error::Exited(self.peer.end().await)
    }

    pub async fn exited(&self) -> Error {
        Error::Exited(self.peer.ended().await)
    }
}
