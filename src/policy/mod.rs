//! What may run and what may be sent. No I/O happens here.

mod secrets;

use serde::{Deserialize, Serialize};

pub use secrets::{Secrets, holds_private_key};

/// A turn is stopped after this many model replies whose calls were all denied.
pub const MAX_DENIED_ROUNDS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Passive,
}

impl Mode {
    /// Why a call was denied, for the user.
    pub fn denial_reason(self) -> &'static str {
        match self {
            Mode::Passive => "passive mode runs no tools",
        }
    }

    /// What the model is told at the start of a session and after each denial.
    pub fn briefing(self) -> &'static str {
        match self {
            Mode::Passive => {
                "The user is in Neovim, in passive mode: tool calls are recorded and not run. \
                 Do not retry a call or try another tool. Answer from the text in the \
                 conversation, show changes as fenced code blocks, and ask the user for any \
                 file or command output that you need."
            }
        }
    }
}
