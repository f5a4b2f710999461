//! An open session, whether we began it or joined a terminal's.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use copilot_sdk::session::Session;
use copilot_sdk::subscription::RecvError;
use copilot_sdk::{EventSubscription, SessionEvent};
use serde_json::Value;
use tokio::time::{Duration, timeout};

use super::account::Account;
use super::error::Error;
use super::extensions::Fingerprint;
use super::failures::Credentials;
use super::governance::Governance;
use super::guards::Guard;
use super::hooks::Snapshot;
use super::process::Cli;
use crate::agent::{CustomAgent, Event, ModelChoice};
use crate::settings::Provider;

pub const EVENT_BUFFER: usize = 4096;

pub struct Connection {
    pub link: Arc<Link>,
    pub events: EventSubscription,
    /// Events that came before the subscription, and are still to be acted on.
    pub backlog: VecDeque<SessionEvent>,
    /// The names of the tools that we run.
    pub ours: Vec<String>,
    /// Of the repository's files that would run something, as they were on connecting.
    pub fingerprint: Fingerprint,
    /// Why no prompt can go out until the user picks a model.
    pub model_problem: Option<String>,
    /// What the chat should learn now. The last is `Connected`.
    pub news: Vec<Event>,
}

impl Connection {
    pub async fn next_event(&mut self) -> Result<SessionEvent, RecvError> {
        match self.backlog.pop_front() {
            Some(event) => Ok(event),
            None => self.events.recv().await,
        }
    }
}

/// What it takes to call the session.
pub struct Link {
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

impl Link {
    /// Lets the guard and the content exclusion ask this session.
    pub fn share(self) -> Arc<Self> {
        let link = Arc::new(self);
        if let Some(exclusion) = &link.governance.exclusion {
            exclusion.link.get_or_init(|| Arc::downgrade(&link));
        }
        link.guard.iter().for_each(|guard| _ = guard.link.set(Arc::downgrade(&link)));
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
