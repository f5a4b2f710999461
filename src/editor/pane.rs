//! One conversation, and what Neovim has been told of it.

use std::mem;
use std::time::Duration;

use tokio::time::Instant;

use super::messages::{EditorUpdate, PendingRequest, Replied};
use super::needs::EditorHost;
use super::view::View;
use crate::chat::{Chat, Ticket};
use crate::conversation::{Conversation, Status};
use crate::domain::RequestKind;

/// Text waits this long at most. At 60 frames a second it would show later than in a plugin that
/// writes every chunk.
const FRAME: Duration = Duration::from_millis(9);

pub struct Pane {
    pub conversation: Conversation,
    pub host: EditorHost,
    view: View,
    /// The earliest time for the next update.
    next_frame: Instant,
    changed: bool,
    /// As last reported.
    pub status: Option<Status>,
    /// The ids of the requests that Neovim knows of.
    pending: Vec<String>,
    unsent: EditorUpdate,
}

impl Pane {
    pub fn new(conversation: Conversation, host: EditorHost) -> Self {
        Pane {
            conversation,
            host,
            view: View::default(),
            next_frame: Instant::now(),
            changed: true,
            status: None,
            pending: Vec::new(),
            unsent: EditorUpdate::default(),
        }
    }

    pub fn change(&mut self, action: impl FnOnce(&mut Chat)) {
        self.drive(|conversation| conversation.change(action));
    }

    pub fn drive(&mut self, action: impl FnOnce(&mut Conversation)) {
        action(&mut self.conversation);
        self.changed = true;
        let chat = self.conversation.chat();
        if !chat.pending().map(|it| &it.id).eq(&self.pending) {
            self.pending = chat.pending().map(|it| it.id.clone()).collect();
            let waiting = chat.pending().map(|it| PendingRequest {
                id: it.id.clone(),
                kind: it.kind,
                title: it.title(),
                detail: if it.kind == RequestKind::Question { &it.heading } else { &it.body }
                    .clone(),
                choices: it.choices.clone(),
                allows_free_text: it.allows_free_text,
                is_numbered: it.is_numbered(),
            });
            self.unsent.pending = Some(waiting.collect());
        }
        let status = self.conversation.status();
        if self.status.as_ref() != Some(&status) {
            self.unsent.statuses.push(status.clone());
            self.status = Some(status);
        }
    }

    pub fn chat(&self) -> &Chat {
        self.conversation.chat()
    }

    pub fn reply<T: serde::Serialize>(&mut self, ticket: Ticket, reply: Result<T, String>) {
        let result = serde_json::to_value(reply.as_ref().ok()).unwrap_or_default();
        self.unsent.replies.push(Replied { ticket, result, problem: reply.err() });
        self.changed = true;
    }

    pub fn close(mut self) {
        self.change(Chat::close);
        self.host.needs.close();
        // Dropping it waits for its journal.
        tokio::task::spawn_blocking(move || drop(self));
    }

    pub fn redraw(&mut self) {
        self.view.forget_buffer();
        self.changed = true;
    }

    pub fn due(&self) -> Option<Instant> {
        self.changed.then_some(self.next_frame)
    }

    /// Text is in the journal before it is shown.
    pub fn send_update(&mut self, now: Instant) {
        let changes = self.conversation.take_changes();
        self.unsent.news.extend(self.conversation.take_news());
        let chat = self.conversation.chat();
        self.view.note(&changes, chat);
        self.view.render(chat, self.status.as_ref().and_then(|it| it.session.as_deref()));
        let frame = self.view.next_frame();
        self.changed = self.view.is_behind();
        // The rest waits for the buffer to be complete, since it refers to the buffer.
        let mut update = EditorUpdate::default();
        if !self.changed {
            update = mem::take(&mut self.unsent);
            update.denials = self.view.changed_denials(chat);
        }
        if frame.is_none()
            && update.pending.is_none()
            && update.statuses.is_empty()
            && update.news.is_empty()
            && update.replies.is_empty()
        {
            return;
        }
        self.next_frame = now + FRAME;
        let update = EditorUpdate { chat: self.host.chat, frame, ..update };
        let editor = self.host.editor.clone();
        self.conversation.when_saved(move || editor.send(&update));
    }
}
