//! Failures of the CLI, each worded as a cause and a fix.

use std::time::Duration;

use copilot_sdk::{ErrorKind, ProtocolErrorKind};

const UPDATE: &str = "`npm install -g @github/copilot`";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "The Copilot CLI `{program}` can't start: {source}. \
         Install it with {UPDATE} or set the `cli` option, then run /connect."
    )]
    Spawn { program: String, source: std::io::Error },
    #[error(
        "The Copilot CLI speaks protocol version {cli} and this plugin speaks {ours}. \
         Update the plugin, and the CLI with {UPDATE}, then run /connect."
    )]
    Protocol { cli: u32, ours: u32 },
    #[error("Not signed in to GitHub Copilot. Run /login.")]
    SignedOut,
    #[error("{0}, then run /connect.")]
    Settings(String),
    #[error("{0}")]
    Refused(String),
    #[error(
        "The Copilot CLI keeps exiting ({0}). \
         Check that `copilot` works in a terminal, then run /connect."
    )]
    Exited(String),
    #[error(
        "The Copilot CLI did not {action} within {limit:?}. \
         Run /connect, or raise the `timeouts.request` option."
    )]
    Timeout { action: &'static str, limit: Duration },
    #[error(
        "The Copilot CLI could not {action}: {source}. \
         Mend that, or update it with {UPDATE}, then run /connect."
    )]
    Request { action: &'static str, source: copilot_sdk::Error },
}

impl Error {
    /// The CLI has no such session: it was never stored, was deleted, or was dropped while idle.
    pub fn is_unknown_session(&self) -> bool {
        matches!(self, Error::Request { source, .. }
            if source.to_string().to_lowercase().contains("session not found"))
    }

    pub fn from_sdk(action: &'static str, source: copilot_sdk::Error) -> Self {
        match *source.kind() {
            ErrorKind::Protocol(ProtocolErrorKind::VersionMismatch { server, max, .. }) => {
                Error::Protocol { cli: server, ours: max }
            }
            _ => Error::Request { action, source },
        }
    }
}
