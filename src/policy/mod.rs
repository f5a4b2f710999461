//! What may run and what may be sent. No I/O happens here.

mod secrets;

use serde::{Deserialize, Serialize};

pub use secrets::{Secrets, holds_private_key};

/// A turn is stopped after this many model replies in a row whose calls were all denied.
pub const MAX_DENIED_ROUNDS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Passive,
    Read,
}

/// What a call would do.
#[derive(Clone, Copy, Debug)]
pub enum Access {
    /// `inside` is of the path with its symlinks resolved.
    Read { inside: bool, secret: bool },
    /// An edit, a command, or anything that we don't know.
    Other,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Mode::Passive => "passive",
            Mode::Read => "read",
        }
    }

    /// Fails with the reason, for the user and the model.
    pub fn allow(self, access: Access) -> Result<(), &'static str> {
        match (self, access) {
            (Mode::Passive, _) => Err("passive mode runs no tools"),
            (Mode::Read, Access::Other) => Err("read mode only reads"),
            (Mode::Read, Access::Read { secret: true, .. }) => Err("it may hold secrets"),
            (Mode::Read, Access::Read { inside: false, .. }) => Err("it is outside the workspace"),
            (Mode::Read, Access::Read { .. }) => Ok(()),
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
            Mode::Read => {
                "The user is in Neovim, in read mode: you can read and search the workspace, \
                 unsaved text included, but not its secret files. Edits and commands are \
                 recorded and not run, so do not retry them. Show changes as fenced code blocks."
            }
        }
    }
}
