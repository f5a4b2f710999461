//! The protocol has no place for why a call got no "yes". So we cancel the prompt, and tell the model in another.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::watch;

/// The prompt that follows.
pub const GO_ON: &str = "The editor interrupted you only to tell you what follows, and the user stopped nothing. Send \
    again any other call that was cut off, and go on.";
/// The calls of one reply ask a moment apart.
const WAIT_FOR_REQUESTS: Duration = Duration::from_millis(300);
/// An agent may say nothing of an allowed call while another waits for its answer.
const WAIT_FOR_CALLS: Duration = Duration::from_secs(120);

pub struct Interruption {
    cancel: Box<dyn Fn() + Send + Sync>,
    /// The calls that it would cut off, and whether each is allowed yet.
    busy: watch::Sender<HashMap<String, bool>>,
    has_happened: AtomicBool,
}

impl Interruption {
    pub fn new(cancel: impl Fn() + Send + Sync + 'static) -> Self {
        Interruption {
            cancel: Box::new(cancel),
            busy: watch::Sender::default(),
            has_happened: false.into(),
        }
    }

    pub fn has_happened(&self) -> bool {
        self.has_happened.load(Ordering::Relaxed)
    }

    pub fn wait_for(&self, id: &str, is_allowed: bool) {
        self.busy.send_modify(|it| _ = it.insert(id.to_owned(), is_allowed));
    }

    pub fn release(&self, id: &str) {
        self.busy.send_modify(|it| _ = it.remove(id));
    }

    /// Cancels the prompt, once the user has decided the other calls and those have run.
    pub async fn interrupt(&self) {
        tokio::time::sleep(WAIT_FOR_REQUESTS).await;
        let mut busy = self.busy.subscribe();
        _ = busy.wait_for(|it| it.values().all(|is_allowed| *is_allowed)).await;
        _ = tokio::time::timeout(WAIT_FOR_CALLS, busy.wait_for(HashMap::is_empty)).await;
        if !self.has_happened.swap(true, Ordering::Relaxed) {
            (self.cancel)();
        }
    }
}
