//! One conversation, and what Neovim has been told of it.

use std::mem;
use std::path::PathBuf;
use std::time::Duration;

use tokio::time::Instant;

use super::denied::DeniedList;
use super::messages::{EditorUpdate, PendingRequest, Replied};
use super::needs::EditorHost;
use super::view::View;
use crate::chat::{Chat, Ticket};
use crate::conversation::{Conversation, Status};
use crate::domain::{FileEdit, Query, RequestKind, TextLine};
use crate::platform::tasks::blocking;
use crate::store;

/// Text waits this long at most. Copilot's is read in batches a little further apart, and so need not wait twice.
const FRAME: Duration = Duration::from_millis(14);

pub struct Pane {
    pub conversation: Conversation,
    pub host: EditorHost,
    pub view: View,
    denied: DeniedList,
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
            denied: DeniedList::default(),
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
                rules: it.rules.clone(),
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
            // Each change of state is told, but of a count only the last.
            self.unsent.statuses.pop_if(|last| {
                status == Status { denied: status.denied, context: status.context, ..last.clone() }
            });
            self.unsent.statuses.push(status.clone());
            self.status = Some(status);
        }
    }

    pub fn chat(&self) -> &Chat {
        self.conversation.chat()
    }

    pub fn reply<T: serde::Serialize>(&mut self, ticket: Ticket, reply: Result<T, String>) {
        self.unsent.replies.push(Replied::new(ticket, reply));
        self.changed = true;
    }

    pub fn close(mut self) {
        self.change(Chat::close);
        self.host.needs.close();
        // Dropping it waits for its journal.
        tokio::task::spawn_blocking(move || drop(self));
    }

    pub fn discard(mut self, state: PathBuf) {
        self.change(Chat::close);
        self.host.needs.close();
        let id = self.conversation.spec.id.clone();
        let deleted = self.conversation.query(Query::Delete { id: id.clone() });
        tokio::spawn(async move {
            // An agent that can't delete it keeps its own record.
            let _ = deleted.await;
            blocking(move || {
                drop(self);
                store::delete_session(&state, &id);
            })
            .await
        });
    }

    pub fn show_places(&mut self, places: Vec<(TextLine, String)>) {
        self.view.show_places(places);
        self.changed = true;
    }

    pub fn fit(&mut self, width: Option<usize>, allow_key: Option<String>) {
        self.view.fit(width, allow_key);
        self.changed = true;
    }

    pub fn redraw(&mut self) {
        self.view.forget_buffer();
        self.denied.forget_sent();
        self.changed = true;
    }

    pub fn change_denied(&mut self, action: impl FnOnce(&mut DeniedList)) {
        action(&mut self.denied);
        self.changed = true;
    }

    pub fn due(&self) -> Option<Instant> {
        self.changed.then_some(self.next_frame)
    }

    /// Returns the denied edits that the rest of the update waits to have located.
    pub fn send_update(&mut self, now: Instant) -> Vec<(usize, FileEdit)> {
        let changes = self.conversation.take_changes();
        self.unsent.news.extend(self.conversation.take_news());
        let chat = self.conversation.chat();
        self.view.note(&changes, chat);
        self.view.render(chat);
        let frame = self.view.next_frame();
        self.changed = self.view.is_behind();
        self.denied.has_changed |= self.view.take_denials_changed();
        let unlocated = match self.denied.has_changed && !self.denied.is_locating {
            true => self.denied.take_unlocated(chat),
            false => Vec::new(),
        };
        // The rest refers to the buffer and to the denied calls, and so waits for them to be complete.
        let mut update = EditorUpdate::default();
        if !self.changed && !self.denied.is_locating {
            update = mem::take(&mut self.unsent);
            update.denials = self.denied.take_change(chat, &self.view);
        }
        let update = EditorUpdate { chat: self.host.chat, frame, ..update };
        if !update.is_empty() {
            self.next_frame = now + FRAME;
            let editor = self.host.editor.clone();
            self.conversation.when_saved(move || editor.send(&update));
        }
        unlocated
    }
}
