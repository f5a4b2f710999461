//! Failures of the CLI, each worded as a cause and a fix.

use std::time::Duration;

use copilot_sdk::{ErrorKind, ProtocolErrorKind};

use crate::agent::server_errors::plain;

const UPDATE: &str = "`npm install -g @github/copilot`";
const METHOD_NOT_FOUND: i32 = -32601;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "The Copilot CLI `{program}` can't start: {source}. \
         Install it with {UPDATE} or set the `cli` option."
    )]
    Spawn { program: String, source: std::io::Error },
    #[error(
        "The Copilot CLI speaks protocol version {cli} and this plugin speaks {ours}. \
         Update the plugin, and the CLI with {UPDATE}."
    )]
    Protocol { cli: u32, ours: u32 },
    #[error("{0}.")]
    SignedOut(&'static str),
    #[error("{0}.")]
    Settings(String),
    #[error("{0}")]
    Refused(String),
    #[error(
        "The Copilot CLI keeps exiting ({0}). \
         Check that `copilot` works in a terminal."
    )]
    Exited(String),
    #[error(
        "The Copilot CLI did not {action} within {limit:?}. \
         If it is only slow, raise the `timeouts.request` option."
    )]
    Timeout { action: &'static str, limit: Duration },
    #[error(
        "The Copilot CLI could not {action}: {}. \
         Mend that, or update it with {UPDATE}.", plain(&source.to_string())
    )]
    Request { action: &'static str, source: copilot_sdk::Error },
}

impl Error {
    /// For a connection that failed. Without an editor there are no slash commands.
    pub fn with_next_step(&self, is_unattended: bool) -> String {
        let step = match (self, is_unattended) {
            (Error::SignedOut(_), true) => " Run `copilot login`.",
            (Error::SignedOut(_), false) => " Run /login.",
            (Error::Refused(_), _) | (_, true) => "",
            _ => " Then run /connect.",
        };
        format!("{self}{step}")
    }

    /// The CLI has no such session: it was never stored, was deleted, or was dropped while idle.
    pub fn is_unknown_session(&self) -> bool {
        matches!(self, Error::Request { source, .. }
            if source.to_string().to_lowercase().contains("session not found"))
    }

    /// The user's CLI is older than the call.
    pub fn is_unknown_method(&self) -> bool {
        matches!(self, Error::Request { source, .. } if source.rpc_code() == Some(METHOD_NOT_FOUND))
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
