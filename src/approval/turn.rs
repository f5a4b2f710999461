//! Ties each call to the turn in which it began, so that a slow one can't ask or run in the next.

use tokio_util::sync::{CancellationToken, DropGuard};

use crate::platform::shared::Shared;

#[derive(Clone, Default)]
pub struct CurrentTurn {
    token: Shared<CancellationToken>,
    /// Whatever the mode is, the turn only reads.
    pub only_plans: Shared<bool>,
    /// It is cancelled once the last stop has reached the agent.
    stop: Shared<Option<CancellationToken>>,
}

impl CurrentTurn {
    /// It is cancelled when the turn under way ends.
    pub fn token(&self) -> CancellationToken {
        CancellationToken::clone(&self.token.get())
    }

    pub fn end(&self) {
        self.only_plans.set(false);
        self.token.set(CancellationToken::new()).cancel();
    }

    /// Holds up [`Self::after_stop`] until the guard is dropped.
    pub fn begin_stop(&self) -> DropGuard {
        let token = CancellationToken::new();
        self.stop.set(Some(token.clone()));
        token.drop_guard()
    }

    /// Keeps a reply behind a stop that is on its way. The agent would take it to the model otherwise.
    pub async fn after_stop<T>(&self, reply: impl Future<Output = T>) -> T {
        let reply = reply.await;
        if let Some(stop) = &*self.stop.get() {
            stop.cancelled().await;
        }
        reply
    }
}
