//! When to connect again after an agent has died.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Emit, Event};

/// A process that dies this often in a row won't get better.
pub const PROCESS_RESTARTS: u32 = 3;
/// A network may be back within a minute.
pub const SOCKET_RESTARTS: u32 = 8;
/// A frozen agent takes longer than this to stop a turn.
pub const STOP_LIMIT: Duration = Duration::from_secs(5);

const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// An agent that lived this long starts the count again.
const STEADY: Duration = Duration::from_secs(60);

pub struct Restarts {
    limit: u32,
    deaths: u32,
    started: Instant,
}

impl Restarts {
    pub fn new(limit: u32) -> Self {
        Restarts { limit, deaths: 0, started: Instant::now() }
    }

    /// After a turn that went through.
    pub fn forgive(&mut self) {
        self.deaths = 0;
    }

    /// Pauses, twice as long after each death in a row. False if it is time to give up.
    pub async fn wait(&mut self, emit: &Emit) -> bool {
        if self.started.elapsed() > STEADY {
            self.forgive();
        }
        if self.deaths == self.limit {
            return false;
        }
        emit(Event::Disconnected);
        sleep(FIRST_PAUSE * 2u32.pow(self.deaths)).await;
        (self.deaths, self.started) = (self.deaths + 1, Instant::now());
        true
    }
}
