//! A chat with its agent, its channels and its journal. Every front end drives one of these.

use std::collections::HashMap;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::agent::{
    self, Agents, Command, Event, Fill, ModelChoice, Outcome, Pending, Query, SessionSpec,
};
use crate::channels::Channels;
use crate::chat::{Change, Chat, Connection, Effect, Level, News, Part, Ticket};
use crate::consent::Consent;
use crate::context::{Draft, Gate, Prompt, Proposal, Sources, gather, resolve};
use crate::journal::Journal;
use crate::outputs::{self, Output};
use crate::policy::Mode;
use crate::settings::Settings;
use crate::tools::Toolbox;

/// Where a conversation takes place, and with whom.
#[derive(Clone, Default, Deserialize)]
pub struct Setup {
    pub workspace: PathBuf,
    /// Where in the workspace the user is.
    pub directory: PathBuf,
    /// The id of a session to resume.
    pub session: Option<String>,
    /// It overrules the settings.
    pub model: Option<ModelChoice>,
    pub custom_agent: Option<String>,
    /// The port of a terminal whose session to join.
    pub attach: Option<u16>,
    pub settings: Settings,
}

/// What a conversation's tasks send back. The front end's loop passes each to `handle`.
pub enum Input {
    Agent(Event),
    Pending(Pending),
    Done(Box<dyn FnOnce(&mut Chat) + Send>),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Status {
    /// `disconnected`, `connecting`, `connected` or `error`.
    pub connection: &'static str,
    /// `idle`, `working` or `waiting`.
    pub activity: &'static str,
    pub stalled: bool,
    pub agent: String,
    pub mode: Mode,
    pub model: Option<String>,
    /// The model that `auto` chose last.
    pub answered_by: Option<String>,
    pub effort: Option<String>,
    pub context: Option<Fill>,
    pub title: Option<String>,
    pub session: Option<String>,
    pub denied: usize,
    pub error: Option<String>,
}

pub struct Conversation {
    pub spec: SessionSpec,
    /// None before the first `connect`.
    pub agent: Option<UnboundedSender<Command>>,
    chat: Chat,
    journal: Journal,
    journal_works: bool,
    channels: Arc<Channels>,
    /// The requests that the channels know of. Dropping a guard tells them that it is over.
    broadcasts: HashMap<String, DropGuard>,
    changes: Vec<Change>,
    news: Vec<News>,
    post: Arc<dyn Fn(Input) + Send + Sync>,
}

impl Conversation {
    /// `state` is the folder for journals and trust. `sources` serves the model's tools.
    pub fn new(
        setup: Setup,
        state: &Path,
        sources: Box<dyn Sources + Send>,
        post: impl Fn(Input) + Send + Sync + 'static,
    ) -> Self {
        let post: Arc<dyn Fn(Input) + Send + Sync> = Arc::new(post);
        let (workspace, settings) = (resolve(&setup.workspace), Arc::new(setup.settings));
        let to_user = post.clone();
        let consent =
            Consent::new(workspace.clone(), state, settings.clone(), move |it| to_user(it));
        let spec = SessionSpec {
            resume: setup.session.is_some(),
            id: setup.session.unwrap_or_else(|| uuid::Uuid::new_v4().to_string()),
            directory: resolve(&workspace.join(setup.directory)),
            state: state.to_owned(),
            mode: setup.attach.map_or(settings.mode, |_| Mode::Attached),
            model: setup.model,
            custom_agent: setup.custom_agent,
            attach: setup.attach,
            toolbox: Arc::new(Toolbox::new(consent.clone(), sources)),
            workspace,
            settings,
        };
        let (journal, transcript) = Journal::open(state, &spec.id);
        Conversation {
            chat: Chat::new(transcript, spec.mode, &spec.settings.agent),
            channels: Channels::new(consent),
            agent: None,
            journal_works: true,
            broadcasts: HashMap::new(),
            changes: Vec::new(),
            news: Vec::new(),
            spec,
            journal,
            post,
        }
    }

    /// Opens the session with these choices, unless it is open already.
    pub fn connect(&mut self, agents: &Agents, Setup { settings, model, custom_agent, .. }: Setup) {
        if self.agent.is_none() || matches!(self.chat.connection(), Connection::Error(_)) {
            let (spec, post) = (&mut self.spec, self.post.clone());
            spec.mode = spec.attach.map_or(settings.mode, |_| Mode::Attached);
            (spec.settings, spec.model, spec.custom_agent) =
                (Arc::new(settings), model, custom_agent);
            spec.toolbox.consent.update(spec.settings.clone());
            spec.toolbox.consent.take_stock();
            self.chat.mode = spec.mode;
            self.agent = Some(agents.open(spec.clone(), move |event| post(Input::Agent(event))));
            self.change(|chat| chat.handle(Event::Connecting));
        }
    }

    /// The draft takes its place in the queue at once, and goes out when its references are read.
    pub fn ask(&mut self, ticket: Ticket, draft: Draft, sources: impl Sources + Send + 'static) {
        self.change(|chat| chat.enqueue(ticket, &draft.text));
        let gate = self.gate();
        self.prepare(ticket, async move { gather(draft, &gate.await?, &sources).await });
    }

    /// Asks the last question again, in place of any answer under way.
    pub fn retry(&mut self, ticket: Ticket) {
        let mut prompt = None;
        self.change(|chat| prompt = chat.enqueue_last(ticket));
        if let Some(prompt) = prompt {
            let gate = self.gate();
            self.prepare(ticket, async move { Ok(gate.await?.readmit(prompt).await) });
        }
    }

    /// What may be sent depends on the account, and so is known only once the session is connected.
    pub fn gate(&self) -> impl Future<Output = Result<Gate, String>> + use<> {
        let (ready, consent) =
            (agent::ask(self.agent.as_ref(), Query::Ready), self.spec.toolbox.consent.clone());
        async move {
            ready.await.unwrap_or(Err("There is no active session.".to_owned()))?;
            Ok(consent.gate())
        }
    }

    fn prepare(
        &self,
        ticket: Ticket,
        prompt: impl Future<Output = Result<Prompt, String>> + Send + 'static,
    ) {
        let post = self.post.clone();
        tokio::spawn(async move {
            let prompt = prompt.await;
            post(Input::Done(Box::new(move |chat| chat.prepared(ticket, prompt))));
        });
    }

    /// Reviews a change that the user asked for. The model hears of it with the next prompt.
    pub fn offer(&self, proposal: Proposal) {
        let (toolbox, post) = (self.spec.toolbox.clone(), self.post.clone());
        let heading = match proposal {
            Proposal::Undo => "The user undid your last edits, but not what commands did.",
            _ => "The user applied your code.",
        };
        tokio::spawn(async move {
            let result = toolbox.offer(proposal).await;
            post(Input::Done(Box::new(move |chat| match result {
                Ok(Some(report)) => {
                    chat.transcript.apply(Change::Push(Part::Note(format!("{heading}\n{report}"))))
                }
                Ok(None) => {}
                Err(problem) => chat.say(Level::Error, problem),
            })));
        });
    }

    pub fn handle(&mut self, mut input: Input) {
        match &mut input {
            // The transcript keeps only its ends.
            Input::Agent(Event::CallEnded {
                outcome: Outcome::Ran(text) | Outcome::Failed(text),
                ..
            }) if text.len() > Outcome::KEPT_BYTES
                && !text.contains(&*outputs::folder(&self.spec.state).to_string_lossy()) =>
            {
                let mut output = Output::new(&self.spec.state);
                output.push(text);
                *text += &format!("\n{}", output.place());
            }
            Input::Agent(Event::Session(id)) => {
                self.journal.rename(id);
                self.spec.id.clone_from(id);
            }
            Input::Agent(Event::Connected { .. }) => self.channels.check(),
            _ => {}
        }
        self.change(|chat| match input {
            Input::Agent(event) => chat.handle(event),
            Input::Pending(pending) => chat.receive(pending),
            Input::Done(then) => then(chat),
        });
    }

    /// Lets `action` change the chat, and carries out what follows from it.
    pub fn change(&mut self, action: impl FnOnce(&mut Chat)) {
        action(&mut self.chat);
        self.spec.resume |= *self.chat.connection() == Connection::Connected;
        for effect in self.chat.take_effects() {
            match effect {
                Effect::Tell(news) => {
                    match news {
                        News::TurnEnded => self.spec.toolbox.consent.end_turn(),
                        News::Sent { .. } => self.channels.check(),
                        _ => {}
                    }
                    self.news.push(news);
                }
                Effect::Offer(proposal) => self.offer(proposal),
                Effect::Agent(command) => {
                    // What the agent may have got must be in the journal first.
                    self.save();
                    let _ = self.agent.as_ref().map(|agent| agent.send(command));
                }
            }
        }
        self.broadcasts.retain(|id, _| self.chat.pending().any(|it| it.id == *id));
        for request in self.chat.pending() {
            self.broadcasts.entry(request.id.clone()).or_insert_with(|| {
                let settled = CancellationToken::new();
                self.channels.broadcast(request, settled.clone());
                settled.drop_guard()
            });
        }
    }

    pub fn chat(&self) -> &Chat {
        &self.chat
    }

    /// What changed in the transcript since the last call. It is in the journal by now.
    pub fn take_changes(&mut self) -> Vec<Change> {
        self.save();
        mem::take(&mut self.changes)
    }

    pub fn take_news(&mut self) -> Vec<News> {
        mem::take(&mut self.news)
    }

    /// Saves the transcript, and tells the channels that their questions are over.
    pub fn leave(&mut self) {
        self.save();
        self.broadcasts.clear();
    }

    pub fn status(&self) -> Status {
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
            agent: self.spec.settings.agent.clone(),
            mode: self.chat.mode,
            model: self.chat.model.clone(),
            answered_by: self.chat.answered_by.clone(),
            effort: self.chat.effort.clone(),
            context: self.chat.fill,
            title: self.chat.title(),
            session: self.spec.resume.then(|| self.spec.id.clone()),
            denied: self.chat.transcript.denied(),
            error,
        }
    }

    fn save(&mut self) {
        let changes = self.chat.transcript.take_changes();
        let result = self.journal.record(&changes);
        self.changes.extend(changes);
        if let (true, Err(error)) = (self.journal_works, &result) {
            let text = format!(
                "Can't write {}: {error}. Until that is mended, a crash would lose this chat.",
                self.journal.path().display()
            );
            self.news.push(News::Message { level: Level::Warning, text });
        }
        self.journal_works = result.is_ok();
    }
}
