//! Writes a journal on a thread of its own, so that a slow disk holds up only its own chat.

use std::sync::mpsc::{Sender, channel};
use std::thread;
use std::thread::JoinHandle;

use super::journal::Journal;
use crate::chat::Change;

enum JournalJob {
    Record(Vec<Change>),
    Rename(String),
    Then(Box<dyn FnOnce() + Send>),
    End,
}

/// Dropping it waits for what is left to write.
pub struct JournalWriter {
    jobs: Sender<JournalJob>,
    thread: Option<JoinHandle<()>>,
}

impl JournalWriter {
    /// `on_failure` gets a message for the user each time that writing stops working.
    pub fn start(mut journal: Journal, on_failure: impl Fn(String) + Send + 'static) -> Self {
        let (jobs, queue) = channel();
        let work = move || {
            let mut works = true;
            for job in queue {
                match job {
                    JournalJob::Record(changes) => {
                        let result = journal.record(&changes);
                        if let (true, Err(error)) = (works, &result) {
                            let path = journal.path().display();
                            on_failure(format!(
                                "Can't write {path}: {error}. Until that is mended, a crash would lose this chat."
                            ));
                        }
                        works = result.is_ok();
                    }
                    JournalJob::Rename(session) => journal.rename(&session),
                    JournalJob::Then(action) => action(),
                    JournalJob::End => return,
                }
            }
        };
        JournalWriter { jobs, thread: Some(thread::spawn(work)) }
    }

    pub fn record(&self, changes: Vec<Change>) {
        let _ = self.jobs.send(JournalJob::Record(changes));
    }

    pub fn rename(&self, session: String) {
        let _ = self.jobs.send(JournalJob::Rename(session));
    }

    /// Runs `action` once all that was recorded before it is on disk.
    pub fn then(&self, action: impl FnOnce() + Send + 'static) {
        let _ = self.jobs.send(JournalJob::Then(Box::new(action)));
    }
}

impl Drop for JournalWriter {
    fn drop(&mut self) {
        let _ = self.jobs.send(JournalJob::End);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
