//! Agents that speak the Agent Client Protocol, as a process or behind a WebSocket.

pub mod bridge;
mod calls;
mod connect;
mod editor_tools;
mod edits;
mod files;
pub mod filter;
mod interruption;
mod link;
mod offers;
pub mod profiles;
mod queries;
mod replay;
mod serve;
mod session;
mod socket;
mod stored;
mod turn;
mod wire;

pub use session::AcpAgent;

use super::server_errors::plain;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The agent or the socket went away, for this cause. It is worth connecting again.
    #[error("{0}")]
    Lost(String),
    /// The agent's own reply to a request.
    #[error("{}", plain(details(.0)))]
    Refused(agent_client_protocol::Error),
    /// With the cause and the fix.
    #[error("{0}")]
    Fatal(String),
}

fn details(error: &agent_client_protocol::Error) -> &str {
    let details = error.data.as_ref().and_then(|data| data["details"].as_str().or(data.as_str()));
    details.unwrap_or(&error.message)
}
