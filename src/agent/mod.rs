//! One vocabulary of commands and events, into which each agent's protocol is translated.

pub mod copilot;

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::settings::Settings;

/// What an agent needs to create a session, or to resume it.
#[derive(Clone)]
pub struct SessionSpec {
    pub id: String,
    pub workspace: PathBuf,
    /// Where in the workspace the user is. Instruction files count from there up to the root.
    pub directory: PathBuf,
    pub settings: Arc<Settings>,
    pub resume: bool,
}

#[derive(Debug)]
pub enum Command {
    Send(Message),
    Stop,
}

#[derive(Clone, Debug, Default)]
pub struct Message {
    /// What the user typed, which the agent's history shows.
    pub typed: String,
    /// What the model gets.
    pub body: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Connecting,
    Connected {
        model: Option<String>,
        /// False if the session is new to the agent.
        resumed: bool,
    },
    /// The agent died. It reconnects by itself.
    Disconnected,
    /// The agent gave up connecting. Holds the cause and the fix.
    Failed(String),
    /// The prompt is now part of the model's context.
    Received,
    /// Earlier turns were summarized or dropped from the model's context.
    Compacted,
    Delta(Piece),
    /// The full text of a stream, which overrules its deltas.
    Whole(Piece),
    Call(Call),
    /// A tool really ran.
    CallRan,
    /// One reply of the model, and its calls, are over.
    RoundEnded,
    Model(String),
    Retrying(String),
    Warning(String),
    Error(String),
    Stalled,
    /// The turn is over, and the agent takes the next prompt.
    Idle,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    pub stream: Stream,
    pub id: String,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stream {
    Text,
    Reasoning,
}

/// A tool call, reduced to what a person needs to see.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    /// The command, path or pattern.
    pub target: String,
    pub place: Option<Place>,
    pub is_edit: bool,
}

/// Where in a file a call was aimed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub path: PathBuf,
    pub line: Option<u64>,
    /// Text that the model expects there.
    pub text: Option<String>,
    /// How many lines of `text` come before the change.
    pub context_lines: usize,
}
