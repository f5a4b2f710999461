//! What the model may do in a chat, and who decides that.

use serde::{Deserialize, Serialize};

use super::Denial;

/// What the user has chosen to let the model do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Passive,
    Read,
    Agent,
    Auto,
}

/// Who decides which calls run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Control {
    /// We do, by the chat's mode.
    Modes,
    /// The terminal whose session the chat has joined.
    Attached,
    /// An agent that can run tools without asking. What it does ask is decided as in agent mode.
    Unmanaged,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Mode::Passive => "passive",
            Mode::Read => "read",
            Mode::Agent => "agent",
            Mode::Auto => "auto",
        }
    }

    /// Whether the model may edit and run commands, with consent or without.
    pub fn acts(self) -> bool {
        matches!(self, Mode::Agent | Mode::Auto)
    }

    /// What a call of one of the agent's own tools gets, unless the mode lets those run.
    pub fn denial(self) -> Option<Denial> {
        (!self.acts()).then_some(Denial::Mode(self))
    }
}

impl Control {
    /// What the status shows as the mode.
    pub fn label(self, mode: Mode) -> &'static str {
        match self {
            Control::Modes => mode.name(),
            Control::Attached => "attached",
            Control::Unmanaged => "unmanaged",
        }
    }

    /// Why the user can't choose a mode, if they can't.
    pub fn why_no_modes(self) -> Option<&'static str> {
        match self {
            Control::Modes => None,
            Control::Attached => {
                Some("The terminal decides what runs in this chat. /detach leaves it.")
            }
            Control::Unmanaged => Some(
                "This agent is unmanaged: it decides what it asks for, so our modes don't apply.",
            ),
        }
    }
}
