//! The wait after a rate limit. The CLI sends no event until it is over, and has its length only in its log.

use std::fs;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use crate::domain::Throttle;
use crate::platform::tasks::blocking;

const LOG_TAIL_BYTES: u64 = 64 << 10;
/// The log's line and the event are written at about the same time.
const SLACK: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_secs(1);

pub struct ThrottleWait {
    began: SystemTime,
    length: Option<Duration>,
    pub next_tick: Instant,
}

impl ThrottleWait {
    /// A limit that ends the turn does so before the first tick.
    pub fn begin() -> Self {
        ThrottleWait {
            began: SystemTime::now(),
            length: None,
            next_tick: Instant::now() + TICK / 2,
        }
    }

    pub async fn tick(&mut self) -> Throttle {
        let since = self.began - SLACK;
        let waited = self.began.elapsed().unwrap_or_default();
        if self.length.is_none() && waited < 2 * SLACK {
            self.length = blocking(move || logged(&log_folder()?, since)).await;
        }
        self.next_tick = Instant::now() + TICK;
        match self.length {
            Some(length) => Throttle::Left(length.as_secs().saturating_sub(waited.as_secs())),
            None => Throttle::Waited(waited.as_secs()),
        }
    }
}

fn log_folder() -> Option<PathBuf> {
    Some(super::preferences::home()?.join("logs"))
}

fn logged(folder: &Path, since: SystemTime) -> Option<Duration> {
    let last_wait = |entry: fs::DirEntry| {
        let size =
            entry.metadata().ok().filter(|it| it.modified().is_ok_and(|time| time >= since))?.len();
        let mut file = File::open(entry.path()).ok()?;
        let mut tail = Vec::new();
        file.seek(SeekFrom::Start(size.saturating_sub(LOG_TAIL_BYTES))).ok()?;
        file.read_to_end(&mut tail).ok()?;
        String::from_utf8_lossy(&tail).lines().rev().find_map(wait_in)
    };
    let latest = fs::read_dir(folder).ok()?.flatten().filter_map(last_wait).max()?;
    (latest.0 >= since).then_some(latest.1)
}

/// When the line was written, and the wait that it names.
fn wait_in(line: &str) -> Option<(SystemTime, Duration)> {
    let digits =
        line.split_once("\"retry_after_ms\":")?.1.split(|it: char| !it.is_ascii_digit()).next()?;
    Some((
        humantime::parse_rfc3339(line.split(' ').next()?).ok()?,
        Duration::from_millis(digits.parse().ok()?),
    ))
}
