//! An open session, whether we began it or joined a terminal's.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use copilot_sdk::session::Session;
use copilot_sdk::subscription::RecvError;
use copilot_sdk::{EventSubscription, SessionEvent};
use serde_json::Value;
use tokio::time::{Duration, timeout};

use super::account::Account;
use super::elicitation::TerminalForms;
use super::error::Error;
use super::extensions::Fingerprint;
use super::failures::Credentials;
use super::governance::Governance;
use super::guards::Guard;
use super::hooks::Snapshot;
use super::process::Cli;
use super::rollback::Rollback;
use super::throttle::ThrottleWait;
use crate::config::Provider;
use crate::domain::{CustomAgent, Event, ModelChoice};

pub const EVENT_BUFFER: usize = 4096;

pub struct CopilotConnection {
    pub link: Arc<SessionLink>,
    pub events: EventSubscription,
    /// Events that came before the subscription, and are still to be acted on.
    pub backlog: VecDeque<SessionEvent>,
    /// The names of the tools that we run.
    pub ours: Vec<String>,
    /// Of the repository's files that would run something, as they were on connecting.
    pub fingerprint: Fingerprint,
    /// Why no prompt can go out until the user picks a model.
    pub model_problem: Option<String>,
    pub turn: TurnState,
    /// What the chat should learn now. The last is `Connected`.
    pub news: Vec<Event>,
}

/// What we keep track of while the events of a turn come in.
#[derive(Default)]
pub struct TurnState {
    pub forms: TerminalForms,
    pub throttle: Option<ThrottleWait>,
    pub rollback: Rollback,
    /// A command in the background may have ended.
    pub has_news_of_commands: bool,
    pub has_background_commands: bool,
    /// The turn began with our telling the model of that.
    pub is_woken: bool,
    pub began: Option<SystemTime>,
    /// The prompts that the CLI has yet to give the model.
    pub undelivered: usize,
    pub has_subagents: bool,
}

impl CopilotConnection {
    pub async fn next_event(&mut self) -> Result<SessionEvent, RecvError> {
        match self.backlog.pop_front() {
            Some(event) => Ok(event),
            None => self.events.recv().await,
        }
    }
}

/// What it takes to call the session.
pub struct SessionLink {
    pub cli: Arc<Cli>,
    pub session: Session,
    pub workspace: PathBuf,
    pub provider: Option<Provider>,
    pub custom_agents: Vec<CustomAgent>,
    /// None in a terminal's session.
    pub guard: Option<Arc<Guard>>,
    /// The CLI reads them from there for as long as the session lasts.
    pub _hooks: Option<Snapshot>,
    pub governance: Governance,
}

impl SessionLink {
    /// Lets the guard and the content exclusion ask this session.
    pub fn share(self) -> Arc<Self> {
        let link = Arc::new(self);
        if let Some(exclusion) = &link.governance.exclusion {
            exclusion.link.get_or_init(|| Arc::downgrade(&link));
        }
        if let Some(guard) = &link.guard {
            guard.link.get_or_init(|| Arc::downgrade(&link));
        }
        link
    }

    pub fn credentials(&self) -> Credentials {
        match (&self.provider, self.governance.account.as_ref().and_then(Account::token_variable)) {
            (Some(_), _) => Credentials::Provider,
            (None, variable) => variable.map_or(Credentials::Login, Credentials::Variable),
        }
    }

    /// A `session.` method is about this session.
    pub async fn call(
        &self,
        action: &'static str,
        method: &str,
        mut params: Value,
    ) -> Result<Value, Error> {
        if method.starts_with("session.") {
            params["sessionId"] = self.session.id().to_string().into();
        }
        self.cli.call(action, method, params).await
    }

    pub async fn current_model(&self) -> Option<ModelChoice> {
        let current = self
            .cli
            .request("name the model", self.session.rpc().model().get_current())
            .await
            .ok()?;
        Some(ModelChoice { id: current.model_id?, effort: current.reasoning_effort })
    }

    /// `session.idle` can get lost, so silence is checked with the CLI.
    pub async fn is_processing(&self) -> Option<bool> {
        let metadata = self.session.rpc().metadata();
        let result = timeout(Duration::from_secs(1), metadata.is_processing()).await;
        Some(result.ok()?.ok()?.processing)
    }
}
