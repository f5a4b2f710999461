//! Agents that speak the Agent Client Protocol, as a process or behind a WebSocket.

pub mod bridge;
mod calls;
mod connect;
pub(super) mod gemini;
mod link;
mod queries;
mod serve;
mod session;
mod socket;
mod stored;
mod turn;
mod wire;

use std::path::PathBuf;

use serde::Deserialize;

pub use session::supervise;

/// An entry of the `agents` option.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Definition {
    pub cmd: Vec<String>,
    pub url: Option<String>,
    /// It may hold `${VARIABLES}`.
    pub token: Option<String>,
    /// Where the agent has the workspace, if not at the same path.
    pub workspace: Option<PathBuf>,
    /// The user's consent to an agent that our modes don't bind.
    pub unmanaged: bool,
}

enum Error {
    /// The agent or the socket went away, for this cause. It is worth connecting again.
    Lost(String),
    /// The agent's own reply to a request.
    Refused(agent_client_protocol::Error),
    /// With the cause and the fix.
    Fatal(String),
}

impl Definition {
    pub fn predefined(name: &str) -> Option<Self> {
        (name == "gemini")
            .then(|| Definition { cmd: vec!["gemini".into(), "--acp".into()], ..Self::default() })
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Error::Lost(cause) | Error::Fatal(cause) => formatter.write_str(cause),
            Error::Refused(error) => {
                let details =
                    error.data.as_ref().and_then(|data| data["details"].as_str().or(data.as_str()));
                formatter.write_str(&super::messages::plain(details.unwrap_or(&error.message)))
            }
        }
    }
}
