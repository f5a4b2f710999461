//! What the supervisor needs of an agent.

use async_trait::async_trait;

use crate::domain::{Message, Mode, Query, ReplySender};

/// A process that dies this often in a row won't get better.
pub const PROCESS_RESTARTS: u32 = 3;
/// A network may be back within a minute.
pub const SOCKET_RESTARTS: u32 = 8;

/// One chat's agent. It outlives its connections, and tells the chat by itself what they bring.
#[async_trait]
pub trait Agent: Send + 'static {
    type Connection: Send;
    type Incoming: Send;
    type Error: Send;

    /// Creates the session, or resumes it.
    async fn connect(&mut self) -> Result<Self::Connection, Self::Error>;

    /// Tells the chat that it is connected.
    fn announce(&mut self, connection: &mut Self::Connection);

    async fn send(
        &mut self,
        connection: &mut Self::Connection,
        message: Message,
    ) -> Result<Progress, Self::Error>;

    /// Asks the agent to end the turn.
    async fn stop(&mut self, connection: &mut Self::Connection);

    async fn set_mode(
        &mut self,
        connection: &mut Self::Connection,
        mode: Mode,
    ) -> Result<Next, Self::Error>;

    async fn query(
        &mut self,
        connection: &mut Self::Connection,
        query: Query,
        reply: ReplySender,
        is_busy: bool,
    ) -> Result<Next, Self::Error>;

    /// Waits for the next thing that the agent sends. It must be safe to cancel.
    async fn receive(connection: &mut Self::Connection) -> Result<Self::Incoming, Self::Error>;

    async fn handle(
        &mut self,
        connection: &mut Self::Connection,
        incoming: Self::Incoming,
    ) -> Progress;

    /// Called whenever no turn is under way and no command waits.
    async fn between_turns(&mut self, _: &mut Self::Connection) -> Progress {
        Progress::Alive
    }

    /// Called before the chat learns that the turn is over.
    async fn end_turn(&mut self, _: &mut Self::Connection) {}

    /// Asked after a silence, since the end of a turn can get lost. None if the agent can't tell.
    async fn is_working(_: &mut Self::Connection) -> Option<bool> {
        None
    }

    /// Ends an agent that is frozen.
    async fn kill(connection: &mut Self::Connection) -> Self::Error;

    /// The chat is closed.
    async fn close(&mut self, _: &mut Self::Connection) {}

    fn explain(&self, error: Self::Error) -> Failure;
}

/// What has become of the turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    Alive,
    /// The agent or another client of it has begun one.
    TurnBegan,
    AnswerEnded,
    TurnEnded,
}

/// What the supervisor does after a command.
pub enum Next {
    Continue,
    /// Announces the session again, once no turn is under way.
    Announce,
    Reconnect,
    Close,
}

/// Each holds the cause and the fix, for when we give up.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The agent went away, and is worth this many restarts in a row.
    #[error("{message}")]
    Lost { message: String, restarts: u32 },
    #[error("{0}")]
    Fatal(String),
}
