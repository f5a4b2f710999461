//! What a chat tells an agent.

use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::{Mode, Query, Reply};

#[derive(Debug)]
pub enum Command {
    Send(Message),
    Stop,
    /// Connects again, in this mode.
    SetMode(Mode),
    Query(Query, ReplySender),
}

/// An error is a message for the user.
pub type ReplySender = oneshot::Sender<Result<Reply, String>>;

#[derive(Clone, Debug, Default)]
pub struct Message {
    /// What the user typed, which the agent's history shows.
    pub typed: String,
    /// What the model gets.
    pub body: String,
    pub images: Vec<Image>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub name: String,
    pub mime_type: String,
    pub base64: String,
}
