//! A conversation with no editor: send, subscribe, and read the state. `examples/library.rs` uses it.

mod disk;
mod format;

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

pub(crate) use disk::Disk;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::agent::Agents;
use crate::chat::{Change, Chat, News, Ticket};
use crate::conversation::{Conversation, Input, Setup, Status};
use crate::domain::{Draft, Event, Query, Reply, Request};

/// One chat with one agent. Its tools work on the disk. Nothing happens unless [`Session::next`] is
/// being awaited, on a Tokio runtime.
pub struct Session {
    conversation: Conversation,
    disk: Arc<Disk>,
    inbox: UnboundedReceiver<Input>,
    updates: VecDeque<Update>,
    /// The ids of the requests that have been passed on.
    announced: Vec<String>,
    status: Option<Status>,
    last_ticket: Ticket,
}

#[derive(Debug)]
pub enum Update {
    /// The transcript has changed. Text arrives as [`Change::Push`] and [`Change::Append`].
    Change(Change),
    /// It waits for [`Session::answer`].
    Request(Request),
    /// No channel will answer the request with this id.
    Unanswered(String),
    Status(Status),
    /// [`News::TurnEnded`] ends each turn. A prompt that is [`News::Returned`] has none.
    News(News),
}

impl Session {
    /// Starts connecting. `state` is the folder for journals and trust.
    pub fn open(agents: &Agents, setup: Setup, state: &Path) -> Self {
        let (post, inbox) = unbounded_channel();
        let disk = Arc::new(Disk::new(setup.settings.max_bytes));
        let mut conversation =
            Conversation::open(setup.clone(), state, disk.clone(), move |input| {
                drop(post.send(input))
            });
        conversation.connect(agents, setup);
        Session {
            conversation,
            disk,
            inbox,
            updates: VecDeque::new(),
            announced: Vec::new(),
            status: None,
            last_ticket: 0,
        }
    }

    /// Queues a prompt, which may start with `/name` and hold references such as `#file:a.rs`.
    pub fn send(&mut self, text: &str) -> Ticket {
        self.send_with(text, Vec::new(), None)
    }

    /// Queues a prompt with files to attach, and with a text from elsewhere to talk about.
    pub fn send_with(
        &mut self,
        text: &str,
        files: Vec<std::path::PathBuf>,
        piped: Option<String>,
    ) -> Ticket {
        self.last_ticket += 1;
        let directory = self.conversation.spec.directory.clone();
        let draft = Draft { text: text.to_owned(), directory, piped, files, ..Draft::default() };
        self.conversation.ask(self.last_ticket, draft, self.disk.clone());
        self.last_ticket
    }

    /// Waits for the next update. It is safe to cancel.
    pub async fn next(&mut self) -> Update {
        self.next_watching(|_| false).await.expect("nothing interrupts")
    }

    /// As [`Session::next`], and `watch` sees each input before the chat does. If it returns true, so does this,
    /// with no update.
    pub async fn next_watching(&mut self, mut watch: impl FnMut(&Input) -> bool) -> Option<Update> {
        loop {
            self.collect();
            if let Some(update) = self.updates.pop_front() {
                return Some(update);
            }
            let input = self.inbox.recv().await?;
            let interrupts = watch(&input);
            if let Input::Agent(Event::ChannelsDone { id }) = &input
                && self.announced.contains(id)
            {
                self.updates.push_back(Update::Unanswered(id.clone()));
            }
            self.conversation.handle(input);
            if interrupts {
                return None;
            }
        }
    }

    /// `answer` is one of the request's choices, or any text if it allows that. An error refuses it,
    /// with the reason for the model.
    pub fn answer(&mut self, id: &str, answer: Result<&str, &str>) {
        self.conversation.change(|chat| match answer {
            Ok(choice) => chat.answer(id, Some(choice), None),
            Err(reason) => chat.refuse_request(id, reason),
        });
    }

    /// Ends the turn, and returns the prompts that wait behind it.
    pub fn stop(&mut self) {
        self.conversation.change(Chat::stop);
    }

    /// Asks to take back the last turn's edits. A request follows, or else a [`News::Message`].
    pub fn undo(&mut self) {
        self.conversation.change(Chat::undo);
    }

    /// Asks the agent about its models, usage or sessions.
    pub async fn query(&self, query: Query) -> Result<Reply, String> {
        self.conversation.query_or_fail(query).await
    }

    pub fn status(&self) -> Status {
        self.conversation.status()
    }

    fn collect(&mut self) {
        self.updates.extend(self.conversation.take_changes().into_iter().map(Update::Change));
        let status = self.conversation.status();
        if self.status.replace(status.clone()).as_ref() != Some(&status) {
            self.updates.push_back(Update::Status(status));
        }
        let new = self.conversation.chat().pending().filter(|it| !self.announced.contains(&it.id));
        self.updates.extend(new.cloned().map(Update::Request));
        self.announced = self.conversation.chat().pending().map(|it| it.id.clone()).collect();
        self.updates.extend(self.conversation.take_news().into_iter().map(Update::News));
    }

    /// The transcript, the plan and the pending requests.
    pub fn chat(&self) -> &Chat {
        self.conversation.chat()
    }
}

#[cfg(test)]
mod tests;
