//! Ties each call to the turn in which it began, so that a slow one can't ask or run in the next.

use tokio_util::sync::CancellationToken;

use crate::platform::shared::Shared;

#[derive(Clone, Default)]
pub struct CurrentTurn(Shared<CancellationToken>);

impl CurrentTurn {
    /// It is cancelled when the turn under way ends.
    pub fn token(&self) -> CancellationToken {
        CancellationToken::clone(&self.0.get())
    }

    pub fn end(&self) {
        self.0.set(CancellationToken::new()).cancel();
    }
}
