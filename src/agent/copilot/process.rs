//! The CLI process: one for all chats, alive while any session holds it.

use std::sync::{Arc, Weak};
use std::time::Duration;

use copilot_sdk::Client;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::process::Command;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::error::Error;
use super::provider::Route;
use crate::agent::processes::{Life, Processes};
use crate::agent::restarts::STOP_LIMIT;
use crate::settings::Settings;

/// The SDK drops messages once its router is 1,024 behind its reader. Through a pipe this narrow
/// the reader has to pause for the router well before that.
const PIPE_BYTES: usize = 16 << 10;
const PING_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Launcher {
    current: Mutex<Weak<Cli>>,
    /// If there is a place here, it holds the CLI while no session does.
    kept: Option<Mutex<Option<Arc<Cli>>>>,
}

impl Launcher {
    pub fn keeping() -> Self {
        Launcher { kept: Some(Mutex::default()), ..Launcher::default() }
    }

    /// The running CLI, started first if there is none.
    pub async fn get(
        &self,
        processes: &Processes,
        settings: &Settings,
        route: &Route,
    ) -> Result<Arc<Cli>, Error> {
        let mut current = self.current.lock().await;
        if let Some(cli) = current.upgrade().filter(|cli| !cli.life.stop.is_cancelled()) {
            return Ok(cli);
        }
        let program = settings.cli.first().cloned().unwrap_or_default();
        let mut command = Command::new(&program);
        command
            .args(settings.cli.iter().skip(1))
            .args(["--server", "--stdio", "--no-auto-update"])
            // It would approve every tool and trust every repository.
            .env_remove("COPILOT_ALLOW_ALL")
            .envs(route.cli_environment());
        let (stdin, stdout, life) =
            processes.spawn(command, true).map_err(|source| Error::Spawn { program, source })?;
        let cli = Cli::new(stdout, stdin, life, settings.timeouts.request);
        let cli = Arc::new(cli.map_err(|error| Error::from_sdk("start", error))?);
        // Not pinged yet: its first start unpacks it, which can take long.
        cli.bound(cli.limit, "start", cli.client.verify_protocol_version()).await?;
        *current = Arc::downgrade(&cli);
        if let Some(kept) = &self.kept {
            *kept.lock().await = Some(cli.clone());
        }
        Ok(cli)
    }
}

pub struct Cli {
    pub client: Client,
    pub limit: Duration,
    life: Life,
}

impl Cli {
    /// A CLI that someone else runs. Ending it only closes our connection.
    pub async fn over_tcp(port: u16, limit: Duration) -> std::io::Result<Self> {
        let stream = timeout(limit, tokio::net::TcpStream::connect(("127.0.0.1", port))).await??;
        let ((reader, writer), stop) = (stream.into_split(), CancellationToken::new());
        let ending = stop.clone().cancelled_owned();
        let life = Life::new(stop, async {
            (ending.await, "the terminal closed the connection".to_owned()).1
        });
        Cli::new(reader, writer, life, limit).map_err(std::io::Error::other)
    }

    fn new(
        mut output: impl AsyncRead + Unpin + Send + 'static,
        input: impl AsyncWrite + Unpin + Send + 'static,
        life: Life,
        limit: Duration,
    ) -> Result<Self, copilot_sdk::Error> {
        let (reader, mut writer) = tokio::io::duplex(PIPE_BYTES);
        let client = Client::from_streams(reader, input, ".".into())?;
        let (stop_at_end, stop, closing) =
            (life.stop.clone().drop_guard(), life.stop.clone(), client.clone());
        tokio::spawn(async move {
            let _ = tokio::io::copy(&mut output, &mut writer).await;
            drop(stop_at_end);
        });
        tokio::spawn(async move {
            stop.cancelled().await;
            closing.force_stop();
        });
        Ok(Cli { client, limit, life })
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
        Error::Exited(self.life.end().await)
    }

    pub async fn exited(&self) -> Error {
        Error::Exited(self.life.ended().await)
    }
}
