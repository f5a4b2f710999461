//! A conversation's state, as a statusline shows it.

use serde::Serialize;

use crate::agent::SessionSpec;
use crate::chat::{Chat, ConnectionState};
use crate::domain::ContextUsage;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Status {
    pub connection: ConnectionStatus,
    pub activity: ActivityStatus,
    pub stalled: bool,
    pub agent: String,
    /// The name of the mode, or else `attached` or `unmanaged`.
    pub mode: &'static str,
    pub model: Option<String>,
    /// The model that `auto` chose last.
    pub answered_by: Option<String>,
    pub effort: Option<String>,
    pub context: Option<ContextUsage>,
    pub title: Option<String>,
    pub session: Option<String>,
    pub denied: usize,
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum ConnectionStatus {
    Disconnected,
    Connecting,
    Connected,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum ActivityStatus {
    Idle,
    Working,
    Waiting,
}

impl Status {
    pub(super) fn new(chat: &Chat, spec: &SessionSpec) -> Self {
        let (connection, error) = match chat.connection() {
            ConnectionState::Disconnected => (ConnectionStatus::Disconnected, None),
            ConnectionState::Connecting => (ConnectionStatus::Connecting, None),
            ConnectionState::Connected => (ConnectionStatus::Connected, None),
            ConnectionState::Error(reason) => (ConnectionStatus::Error, Some(reason.clone())),
        };
        Status {
            connection,
            activity: match (chat.is_waiting(), chat.is_working()) {
                (true, _) => ActivityStatus::Waiting,
                (false, true) => ActivityStatus::Working,
                (false, false) => ActivityStatus::Idle,
            },
            stalled: chat.is_stalled(),
            agent: spec.settings().agent.clone(),
            mode: chat.control.label(chat.mode),
            model: chat.model.clone(),
            answered_by: chat.answered_by.clone(),
            effort: chat.effort.clone(),
            context: chat.context,
            title: chat.title(),
            session: spec.resume.then(|| spec.id.clone()),
            denied: chat.transcript.denied(),
            error,
        }
    }
}
