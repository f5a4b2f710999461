//! A chat with its agent, its channels and its journal. Every front end drives one of these.

mod status;

use std::collections::HashMap;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
pub use status::{ActivityStatus, ConnectionStatus, Status};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::agent::{Agents, SessionSpec};
use crate::approval::CurrentTurn;
use crate::approval::channels::Channels;
use crate::chat::{Change, Chat, ConnectionState, Effect, Level, News, Part, Ticket};
use crate::config::Settings;
use crate::context::{Gate, Workspace, gather, prompts};
use crate::domain::{
    AttachmentKind, Command, Content, Control, Draft, Event, EventBus, ModelChoice, Prompt,
    Proposal, Purpose, Query, Reply,
};
use crate::host::Host;
use crate::platform::paths::resolve;
use crate::platform::tasks::off_loop;
use crate::store::journal::Journal;
use crate::store::journal_writer::JournalWriter;
use crate::tools::{Applied, Toolbox};

/// Where a conversation takes place, and with whom.
#[derive(Clone, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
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

/// What reaches a conversation from its agent and its tasks. The front end's loop passes each to `handle`.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "nearly every input is the large one")]
pub enum Input {
    Agent(Event),
    /// A draft's references are read. An error is a message for the user.
    Prepared {
        ticket: Ticket,
        prompt: Result<Prompt, String>,
    },
    /// A change that the user asked for is applied.
    Applied(Applied),
    /// Something that the user should know, and that is no part of the transcript.
    Message(Level, String),
}

type Post = Arc<dyn Fn(Input) + Send + Sync>;

const NO_SESSION: &str = "There is no active session.";

pub(crate) struct Conversation {
    pub spec: SessionSpec,
    /// None before the first `connect`.
    agent: Option<UnboundedSender<Command>>,
    chat: Chat,
    journal: JournalWriter,
    channels: Arc<Channels>,
    /// The requests that the channels know of. Dropping a guard tells them that it is over.
    broadcasts: HashMap<String, DropGuard>,
    changes: Vec<Change>,
    news: Vec<News>,
    post: Post,
}

impl Conversation {
    /// It blocks, to read the journal. `state` is the folder for what we store, and `host` serves the
    /// model's tools.
    pub fn open(
        setup: Setup,
        state: &Path,
        host: Arc<dyn Host>,
        post: impl Fn(Input) + Send + Sync + 'static,
    ) -> Self {
        let post: Post = Arc::new(post);
        let to_chat = post.clone();
        let events = EventBus::new(move |event| to_chat(Input::Agent(event)));
        let root = resolve(&setup.workspace);
        let directory = resolve(&root.join(setup.directory));
        let gate = Gate::new(Workspace::new(root, state), setup.settings);
        let settings = gate.settings.get();
        let resume = setup.session.is_some();
        let id = setup.session.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let spec = SessionSpec {
            mode: settings.mode,
            model: setup.model,
            custom_agent: setup.custom_agent,
            attach: setup.attach,
            turn: CurrentTurn::default(),
            toolbox: Arc::new(Toolbox::new(gate.clone(), events.clone(), host, &id)),
            id,
            resume,
            directory,
            gate,
            events,
        };
        let (journal, transcript) = Journal::open(state, &spec.id);
        let control = if spec.attach.is_some() { Control::Attached } else { Control::Modes };
        let to_user = post.clone();
        Conversation {
            chat: Chat::new(transcript, spec.mode, control, &settings.agent),
            journal: JournalWriter::start(journal, move |text| {
                to_user(Input::Message(Level::Warning, text))
            }),
            channels: Channels::new(spec.gate.clone(), spec.events.clone()),
            agent: None,
            broadcasts: HashMap::new(),
            changes: Vec::new(),
            news: Vec::new(),
            spec,
            post,
        }
    }

    /// Opens the session with these choices, unless it is open already.
    pub fn connect(&mut self, agents: &Agents, setup: Setup) {
        if self.agent.is_some() && !matches!(self.chat.connection(), ConnectionState::Error(_)) {
            return;
        }
        self.chat.mode = setup.settings.mode;
        self.spec.mode = setup.settings.mode;
        self.spec.model = setup.model;
        self.spec.custom_agent = setup.custom_agent;
        self.spec.gate.settings.set(setup.settings);
        self.spec.gate.find_secrets();
        self.agent = Some(agents.open(self.spec.clone()));
        self.change(|chat| chat.handle(Event::Connecting));
    }

    /// So that a new rule or secret pattern holds from the next call on.
    pub fn update_settings(&self, newer: Settings) {
        self.spec.gate.settings.set(self.spec.settings().updated(newer));
    }

    /// The draft takes its place in the queue at once, and goes out when its references are read.
    pub fn ask(&mut self, ticket: Ticket, draft: Draft, host: Arc<dyn Host>) {
        self.change(|chat| chat.enqueue(ticket, &draft.text));
        let prompt = self.gather(draft, host);
        self.spawn(async move { Input::Prepared { ticket, prompt: prompt.await } });
    }

    /// The prompt that a draft comes to. It fails with a message for the user.
    pub fn gather(
        &self,
        mut draft: Draft,
        host: Arc<dyn Host>,
    ) -> impl Future<Output = Result<Prompt, String>> + use<> {
        let gate = self.ready_gate();
        let agent = self.agent.clone();
        async move {
            let gate = gate.await?;
            let ask = async |query| {
                let (sender, reply) = oneshot::channel();
                agent.as_ref()?.send(Command::Query(query, sender)).ok()?;
                reply.await.ok()
            };
            if let Some((name, input)) =
                prompts::undefined(&draft.text, &gate).filter(|_| draft.prompt.is_none())
                && let Some(Reply::Prompt(text)) =
                    ask(Query::Expand { name: name.into(), input: input.into() })
                        .await
                        .transpose()?
            {
                draft.offered = text;
            }
            let prompt = off_loop(async move { gather(draft, &gate, &*host).await }).await?;
            let image =
                prompt.attachments.iter().find(|it| matches!(it.content, Content::Image(_)));
            if let Some(image) = image
                && matches!(ask(Query::TakesImages).await, Some(Ok(Reply::Done(false))))
            {
                return Err(format!(
                    "{}: this model takes no images. Pick another with /model.",
                    image.name
                ));
            }
            Ok(prompt)
        }
    }

    /// Asks the last question again, in place of any answer under way.
    pub fn retry(&mut self, ticket: Ticket) {
        if let Some(prompt) = self.change(|chat| chat.enqueue_last(ticket)) {
            let gate = self.ready_gate();
            let prompt = async move { Ok(gate.await?.readmit(prompt).await) };
            self.spawn(async move { Input::Prepared { ticket, prompt: prompt.await } });
        }
    }

    /// The receiver fails if the session does before it can answer.
    pub fn query(&self, query: Query) -> oneshot::Receiver<Result<Reply, String>> {
        let (sender, reply) = oneshot::channel();
        self.command(Command::Query(query, sender));
        reply
    }

    /// A session that fails before it can answer gives a message for the user.
    pub fn query_or_fail(
        &self,
        query: Query,
    ) -> impl Future<Output = Result<Reply, String>> + use<> {
        let reply = self.query(query);
        async { reply.await.unwrap_or(Err(NO_SESSION.to_owned())) }
    }

    /// Changes buffers as the user asked, and tells the model nothing.
    pub fn apply_unsaved(&self, review: String, proposal: Proposal, previews: bool) {
        let toolbox = self.spec.toolbox.clone();
        let post = self.post.clone();
        tokio::spawn(async move {
            if let Err(problem) = toolbox.editing.apply_unsaved(review, proposal, previews).await {
                post(Input::Message(Level::Error, problem));
            }
        });
    }

    pub fn handle(&mut self, input: Input) {
        match &input {
            Input::Agent(Event::Session(id)) => {
                self.journal.rename(id.clone());
                let checkpoints = self.spec.toolbox.editing.checkpoints.clone();
                let session = id.clone();
                self.journal.then(move || checkpoints.rename(&session));
                self.spec.id.clone_from(id);
            }
            Input::Agent(Event::Connected { .. }) => self.channels.check(),
            Input::Agent(Event::Compacted(_) | Event::Withdrawn) => {
                self.spec.gate.later.get().forget()
            }
            _ => {}
        }
        self.change(|chat| match input {
            Input::Agent(event) => chat.handle(event),
            Input::Prepared { ticket, prompt } => chat.prepared(ticket, prompt),
            Input::Applied(Applied { for_user, for_model }) => {
                chat.transcript.notice(Level::Info, for_user);
                chat.transcript.apply(Change::Push(Part::Aside(for_model)));
                chat.files_touched();
            }
            Input::Message(level, text) => chat.say(level, text),
        });
    }

    /// Lets `action` change the chat, and carries out what follows from it.
    pub fn change<T>(&mut self, action: impl FnOnce(&mut Chat) -> T) -> T {
        let result = action(&mut self.chat);
        self.spec.resume |= *self.chat.connection() == ConnectionState::Connected;
        for effect in self.chat.take_effects() {
            self.carry_out(effect);
        }
        self.broadcasts.retain(|id, _| self.chat.pending().any(|it| it.id == *id));
        for request in self.chat.pending() {
            self.broadcasts.entry(request.id.clone()).or_insert_with(|| {
                let settled = CancellationToken::new();
                self.channels.broadcast(request, settled.clone());
                settled.drop_guard()
            });
        }
        result
    }

    pub fn chat(&self) -> &Chat {
        &self.chat
    }

    pub fn status(&self) -> Status {
        Status::new(&self.chat, &self.spec)
    }

    /// What changed in the transcript since the last call.
    pub fn take_changes(&mut self) -> Vec<Change> {
        self.save();
        mem::take(&mut self.changes)
    }

    pub fn take_news(&mut self) -> Vec<News> {
        mem::take(&mut self.news)
    }

    /// Runs `show` once the changes that were taken are in the journal.
    pub fn when_saved(&self, show: impl FnOnce() + Send + 'static) {
        self.journal.then(show);
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Tell(news) => {
                match news {
                    News::TurnEnded => self.spec.turn.end(),
                    News::Sent { .. } => self.note_prompt(),
                    _ => {}
                }
                self.news.push(news);
            }
            Effect::Offer(proposal) => {
                if matches!(proposal, Proposal::UndoSince(_)) {
                    self.spec.gate.later.get().forget();
                }
                self.offer(proposal)
            }
            Effect::Agent(command) => {
                self.save();
                self.command(command);
            }
            Effect::Stop => {
                self.carry_out(Effect::Agent(Command::Stop(self.spec.turn.begin_stop())))
            }
        }
    }

    fn note_prompt(&self) {
        let transcript = &self.chat.transcript;
        let Some(prompt) = transcript.prompts().next_back() else { return };
        let instructions =
            prompt.attachments.iter().filter(|it| it.kind == AttachmentKind::Instructions);
        self.spec.gate.later.get().note_sent(instructions.map(|it| it.name.clone()));
        // One that steers is part of the turn before it.
        if transcript
            .turn()
            .first()
            .and_then(Part::prompt)
            .is_some_and(|it| it.number == prompt.number)
        {
            self.spec.turn.only_plans.set(prompt.purpose == Purpose::Plan);
            self.spec.toolbox.editing.checkpoints.begin_turn(transcript.prompts_sent());
        }
        self.channels.check();
    }

    /// Reviews a change that the user asked for. The model hears of it with the next prompt.
    fn offer(&self, proposal: Proposal) {
        let toolbox = self.spec.toolbox.clone();
        let post = self.post.clone();
        tokio::spawn(async move {
            match toolbox.editing.offer(proposal).await {
                Ok(Some(applied)) => post(Input::Applied(applied)),
                Ok(None) => {}
                Err(problem) => post(Input::Message(Level::Error, problem)),
            }
        });
    }

    /// What the agent may have got must be in the journal first, and commands must keep their order.
    fn command(&self, command: Command) {
        if let Some(agent) = self.agent.clone() {
            self.journal.then(move || drop(agent.send(command)));
        }
    }

    /// What may be sent depends on the account, and so is known only once the session is connected.
    fn ready_gate(&self) -> impl Future<Output = Result<Gate, String>> + use<> {
        let ready = self.query_or_fail(Query::Ready);
        let gate = self.spec.gate.clone();
        async move { ready.await.map(|_| gate) }
    }

    fn spawn(&self, task: impl Future<Output = Input> + Send + 'static) {
        let post = self.post.clone();
        tokio::spawn(async move { post(task.await) });
    }

    fn save(&mut self) {
        let changes = self.chat.transcript.take_changes();
        if !changes.is_empty() {
            self.journal.record(changes.clone());
            self.changes.extend(changes);
        }
    }
}

/// It waits for the journal.
impl Drop for Conversation {
    fn drop(&mut self) {
        self.save();
    }
}
