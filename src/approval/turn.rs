//! Ties each call to the turn in which it began, so that a slow one can't ask or run in the next.

use tokio_util::sync::CancellationToken;

use crate::platform::shared::Shared;

#[derive(Clone, Default)]
pub struct CurrentTurn {
    token: Shared<CancellationToken>,
    /// Whatever the mode is, the turn only reads.
    pub only_plans: Shared<bool>,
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
}
