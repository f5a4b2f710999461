//! One chat with its session, its journal and what Neovim has been told of it.

use std::collections::HashMap;
use std::mem;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Tasks;
use super::messages::{ChatId, Replied, Status, Update, Waiting};
use super::view::View;
use crate::agent::{Command, Event, RequestKind, SessionSpec};
use crate::channels::Channels;
use crate::chat::{Change, Chat, Connection, Effect, Level, News, Part, Ticket};
use crate::context::Proposal;
use crate::journal::Journal;

/// Text waits this long at most. At 60 frames a second it would show later than in a plugin that
/// writes every chunk.
const FRAME: Duration = Duration::from_millis(9);

pub struct Pane {
    pub spec: SessionSpec,
    pub tasks: Tasks,
    chat: Chat,
    pub agent: Option<UnboundedSender<Command>>,
    journal: Journal,
    journal_works: bool,
    view: View,
    /// The earliest time for the next update.
    next_frame: Instant,
    changed: bool,
    status: Option<Status>,
    channels: Arc<Channels>,
    /// The requests that Neovim and the channels know of. Dropping a guard tells the channels.
    pending: HashMap<String, DropGuard>,
    unsent: Update,
}

impl Pane {
    pub fn new(spec: SessionSpec, journals: &Path, tasks: Tasks) -> Self {
        let (journal, transcript) = Journal::open(journals, &spec.id);
        Pane {
            channels: Channels::new(spec.toolbox.consent.clone(), tasks.emitter()),
            chat: Chat::new(transcript, spec.mode),
            spec,
            agent: None,
            journal,
            journal_works: true,
            view: View::default(),
            next_frame: Instant::now(),
            changed: true,
            status: None,
            pending: HashMap::new(),
            tasks,
            unsent: Update::default(),
        }
    }

    /// Opens the session with these settings, unless it is open already.
    pub fn connect(
        &mut self,
        SessionSpec { settings, model, mode, custom_agent, .. }: SessionSpec,
        open: impl FnOnce(SessionSpec) -> UnboundedSender<Command>,
    ) {
        if self.agent.is_none() || matches!(self.chat.connection(), Connection::Error(_)) {
            self.spec.toolbox.consent.update(settings.clone());
            (self.spec.settings, self.spec.model, self.spec.custom_agent) =
                (settings, model, custom_agent);
            (self.spec.mode, self.chat.mode) = (mode, mode);
            self.agent = Some(open(self.spec.clone()));
            self.chat.handle(Event::Connecting);
        }
        self.status = None;
        self.change(|_| {});
    }

    pub fn handle(&mut self, event: Event) {
        match &event {
            Event::Session(id) => {
                self.journal.rename(id);
                self.spec.id.clone_from(id);
            }
            Event::Connected { .. } => self.channels.check(),
            _ => {}
        }
        self.change(|chat| chat.handle(event));
    }

    /// Lets `action` change the chat, and carries out what follows from it.
    pub fn change(&mut self, action: impl FnOnce(&mut Chat)) {
        action(&mut self.chat);
        self.changed = true;
        self.spec.resume |= *self.chat.connection() == Connection::Connected;
        for effect in self.chat.take_effects() {
            match effect {
                Effect::Tell(news) => {
                    match news {
                        News::TurnEnded => self.spec.toolbox.consent.end_turn(),
                        News::Sent { .. } => self.channels.check(),
                        _ => {}
                    }
                    self.unsent.news.push(news);
                }
                Effect::Offer(proposal) => self.offer(proposal),
                Effect::Agent(command) => {
                    // What the agent may have got must be in the journal first.
                    self.save();
                    let _ = self.agent.as_ref().map(|agent| agent.send(command));
                }
            }
        }
        self.publish_requests();
        let status = self.status();
        if self.status.as_ref() != Some(&status) {
            self.unsent.statuses.push(status.clone());
            self.status = Some(status);
        }
    }

    /// Reviews a change that the user asked for. The model hears of it with the next prompt.
    pub fn offer(&self, proposal: Proposal) {
        let toolbox = self.spec.toolbox.clone();
        let heading = match proposal {
            Proposal::Undo => "The user undid your last edits, but not what commands did.",
            _ => "The user applied your code.",
        };
        self.tasks.spawn(async move { toolbox.offer(proposal).await }, move |pane, result| {
            pane.change(|chat| match result {
                Ok(Some(report)) => {
                    chat.transcript.apply(Change::Push(Part::Note(format!("{heading}\n{report}"))))
                }
                Ok(None) => {}
                Err(problem) => chat.say(Level::Error, problem),
            });
        });
    }

    pub fn chat(&self) -> &Chat {
        &self.chat
    }

    pub fn reply<T: serde::Serialize>(&mut self, ticket: Ticket, reply: Result<T, String>) {
        let result = serde_json::to_value(reply.as_ref().ok()).unwrap_or_default();
        self.unsent.replies.push(Replied { ticket, result, problem: reply.err() });
        self.changed = true;
    }

    pub fn redraw(&mut self) {
        self.view.forget_buffer();
        self.changed = true;
    }

    /// Passes the transcript's changes to the journal and the view.
    pub fn save(&mut self) {
        let changes = self.chat.transcript.take_changes();
        self.view.note(&changes, &self.chat);
        let result = self.journal.record(&changes);
        if let (true, Err(error)) = (self.journal_works, &result) {
            let text = format!(
                "Can't write {}: {error}. Until that is mended, a crash would lose this chat.",
                self.journal.path().display()
            );
            self.unsent.news.push(News::Message { level: Level::Warning, text });
        }
        self.journal_works = result.is_ok();
    }

    /// Tells the channels that their questions are over.
    pub fn leave(&mut self) {
        self.save();
        self.pending.clear();
    }

    pub fn due(&self) -> Option<Instant> {
        self.changed.then_some(self.next_frame)
    }

    pub fn next_update(&mut self, id: ChatId, now: Instant) -> Option<Update> {
        self.save();
        let session = self.spec.resume.then_some(self.spec.id.as_str());
        self.view.render(&self.chat, session);
        let frame = self.view.next_frame();
        self.changed = self.view.is_behind();
        // The rest waits for the buffer to be complete, since it refers to the buffer.
        let mut update = Update::default();
        if !self.changed {
            update = mem::take(&mut self.unsent);
            update.denials = self.view.changed_denials(&self.chat);
        }
        if frame.is_none()
            && update.pending.is_none()
            && update.statuses.is_empty()
            && update.news.is_empty()
            && update.replies.is_empty()
        {
            return None;
        }
        self.next_frame = now + FRAME;
        Some(Update { chat: id, frame, ..update })
    }

    fn publish_requests(&mut self) {
        let requests: Vec<_> = self.chat.pending().collect();
        if requests.len() == self.pending.len()
            && requests.iter().all(|it| self.pending.contains_key(&it.id))
        {
            return;
        }
        self.pending.retain(|id, _| requests.iter().any(|it| it.id == *id));
        for request in &requests {
            self.pending.entry(request.id.clone()).or_insert_with(|| {
                let settled = CancellationToken::new();
                self.channels.broadcast(request, settled.clone());
                settled.drop_guard()
            });
        }
        let waiting = requests.into_iter().map(|it| Waiting {
            id: it.id.clone(),
            kind: it.kind,
            title: it.title(),
            detail: if it.kind == RequestKind::Question { &it.heading } else { &it.body }.clone(),
            choices: it.choices.clone(),
            allows_free_text: it.allows_free_text,
        });
        self.unsent.pending = Some(waiting.collect());
    }

    fn status(&self) -> Status {
        let (connection, error) = match self.chat.connection() {
            Connection::Disconnected => ("disconnected", None),
            Connection::Connecting => ("connecting", None),
            Connection::Connected => ("connected", None),
            Connection::Error(reason) => ("error", Some(reason.clone())),
        };
        Status {
            connection,
            activity: match self.chat.pending().next() {
                Some(_) => "waiting",
                None if self.chat.is_working() => "working",
                None => "idle",
            },
            stalled: self.chat.is_stalled(),
            mode: self.chat.mode,
            model: self.chat.model.clone(),
            effort: self.chat.effort.clone(),
            context: self.chat.fill,
            title: self.chat.title(),
            session: self.spec.resume.then(|| self.spec.id.clone()),
            denied: self.chat.transcript.denied(),
            error,
        }
    }
}
