//! Prompts that wait for their references, for the connection, or for the answer before them.

use super::{Chat, ConnectionState, Level, News, Ticket};
use crate::domain::Prompt;

pub struct Queued {
    pub ticket: Ticket,
    pub text: String,
    /// None until its references are resolved.
    pub prompt: Option<Prompt>,
    /// The part of the prompt that it asks again.
    pub replaces: Option<usize>,
}

impl Queued {
    pub fn new(ticket: Ticket, text: &str) -> Self {
        Queued { ticket, text: text.to_owned(), prompt: None, replaces: None }
    }
}

impl Chat {
    pub fn queue(&self) -> impl Iterator<Item = &str> {
        self.queue.iter().map(|queued| queued.text.as_str())
    }

    /// Takes a place in the queue, so that prompts go out in the order they were typed.
    pub fn enqueue(&mut self, ticket: Ticket, text: &str) {
        match &self.connection {
            ConnectionState::Error(reason) => {
                self.refuse(ticket, format!("No active session. {reason}"))
            }
            _ => self.queue.push_back(Queued::new(ticket, text)),
        }
    }

    /// The prompt goes out as soon as it is first, and the session is connected and idle.
    pub fn prepared(&mut self, ticket: Ticket, prompt: Result<Prompt, String>) {
        let Some(index) = self.queue.iter().position(|queued| queued.ticket == ticket) else {
            return;
        };
        match prompt {
            Ok(prompt) => self.queue[index].prompt = Some(prompt),
            Err(reason) => {
                self.queue.remove(index);
                self.refuse(ticket, reason);
            }
        }
        self.send_next();
    }

    /// Stops any answer, and queues the last prompt again. It is still to be `prepared`.
    pub fn enqueue_last(&mut self, ticket: Ticket) -> Option<Prompt> {
        let Some(prompt) = self.transcript.prompts().next_back().cloned() else {
            self.refuse(ticket, "Nothing to retry: ask something first.".to_owned());
            return None;
        };
        self.stop();
        self.enqueue(ticket, &prompt.text);
        if let Some(queued) = self.queue.back_mut() {
            queued.replaces = self.transcript.parts().iter().rposition(|it| it.prompt().is_some());
        }
        Some(prompt)
    }

    /// Hands back the prompt that was queued last.
    pub fn withdraw(&mut self) {
        match self.queue.pop_back() {
            Some(Queued { ticket, .. }) => self.tell(News::Returned { ticket }),
            None => self.say(Level::Info, "No prompt is queued."),
        }
    }

    /// Last first, as each goes in front of the draft.
    pub(super) fn return_queue(&mut self) {
        while !self.queue.is_empty() {
            self.withdraw();
        }
    }

    pub(super) fn refuse(&mut self, ticket: Ticket, reason: String) {
        self.tell(News::Returned { ticket });
        self.say(Level::Error, reason);
    }
}
