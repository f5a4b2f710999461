//! GitHub Copilot, through its SDK and one shared CLI process.

mod attach;
mod calls;
mod connect;
mod elicitation;
mod error;
mod events;
mod extensions;
mod guards;
mod history;
mod models;
mod process;
mod provider;
mod queries;
mod session;
mod tools;

use std::sync::Arc;

use tokio::sync::mpsc;

use super::{Command, Event, SessionSpec};
pub use guards::Guards;
use process::Launcher;

#[derive(Clone, Default)]
pub struct Copilot {
    launcher: Arc<Launcher>,
    guards: Guards,
}

impl Copilot {
    /// For showing that each guard holds alone. No option or variable leads here.
    pub fn with_guards(guards: Guards) -> Self {
        Copilot { guards, ..Self::default() }
    }

    /// Connects a session and keeps it connected, until it fails or the sender is dropped.
    pub fn open(
        &self,
        spec: SessionSpec,
        emit: impl Fn(Event) + Send + Sync + 'static,
    ) -> mpsc::UnboundedSender<Command> {
        let (sender, commands) = mpsc::unbounded_channel();
        tokio::spawn(session::supervise(self.clone(), spec, commands, Arc::new(emit)));
        sender
    }

    /// Ends the CLI, within a bound.
    pub async fn shut_down(&self) {
        self.launcher.shut_down().await;
    }
}
