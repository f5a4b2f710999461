//! A conversation as a state machine. It does no I/O and reads no clock: it takes the user's
//! wishes and the agent's events, and leaves effects for its front end to carry out.

mod export;
mod findings;
mod history;
mod queue;
mod requests;
mod results;
mod transcript;
mod turn;

use std::collections::{HashMap, HashSet, VecDeque};

use serde::Serialize;

use crate::agent::{
    Command, Event, Fill, Message, Outcome, Pending, Step, StepState, Tenure, title_of,
};
use crate::consent::TURN_ENDED;
use crate::context::{Attachment, Kind, Prompt, Proposal, Purpose};
use crate::policy::{MAX_DENIED_ROUNDS, Mode};
pub use export::missing_fence;
use findings::Finding;
use queue::Queued;
use requests::Loan;
pub use requests::SUMMARY_CHARS;
pub use transcript::{Change, Level, Part, Transcript};
use turn::Turn;

const RETRY: &str = " /retry asks again.";
const MAKE_ROOM: &str = " That is too much for this model. Attach less, or use /new or /model.";
/// How model servers say that a request is too large.
const OVERFLOWS: [&str; 5] =
    ["context size", "context length", "context window", "prompt is too long", "prompt budget"];

/// The front end's name for a prompt, by which it learns what became of it.
pub type Ticket = u64;

#[derive(Debug)]
pub enum Effect {
    Agent(Command),
    Tell(News),
    /// Starts the review of a change that the user asked for.
    Offer(Proposal),
}

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum News {
    /// The prompt is in the transcript.
    Sent {
        ticket: Ticket,
    },
    /// The prompt was not sent, and is the user's again.
    Returned {
        ticket: Ticket,
    },
    Message {
        level: Level,
        text: String,
    },
    /// The findings of a review, which replace those of the last.
    Findings {
        findings: Vec<Finding>,
    },
    /// A command may have changed files on disk.
    FilesTouched,
    TurnEnded,
}

#[derive(Serialize)]
pub struct Preview {
    pub body: String,
    pub bytes: usize,
    pub attachments: Vec<String>,
    pub instructions: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Connection {
    Disconnected,
    Connecting,
    Connected,
    Error(String),
}

#[derive(Debug)]
enum Activity {
    Idle,
    Answering(Turn),
    /// The turn is over for the user. Its late events are dropped until the agent is idle too.
    Stopping,
}

pub struct Chat {
    pub transcript: Transcript,
    /// The agent's name, as a heading.
    pub speaker: String,
    pub mode: Mode,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub fill: Option<Fill>,
    pub plan: Vec<Step>,
    /// Why the last turn gave no whole answer, if it didn't.
    pub failure: Option<String>,
    pending: Vec<Pending>,
    /// The scopes that the user has always allowed.
    always: HashSet<String>,
    /// The form that was last answered elsewhere. Its next question may be on its way.
    settled_scope: Option<String>,
    loan: Option<Loan>,
    name: Option<String>,
    instructions: Vec<String>,
    connection: Connection,
    activity: Activity,
    queue: VecDeque<Queued>,
    /// The text of each buffer that the model has, by name.
    known_buffers: HashMap<String, String>,
    effects: Vec<Effect>,
}

impl Chat {
    pub fn new(mut transcript: Transcript, mode: Mode, agent: &str) -> Self {
        if transcript.in_turn() {
            transcript
                .notice(Level::Warning, "Interrupted: the backend stopped. /retry asks again.");
            transcript.end_turn();
        }
        Chat {
            transcript,
            speaker: (agent
                .chars()
                .take(1)
                .flat_map(char::to_uppercase)
                .chain(agent.chars().skip(1)))
            .collect(),
            mode,
            model: None,
            effort: None,
            fill: None,
            plan: Vec::new(),
            failure: None,
            pending: Vec::new(),
            always: HashSet::new(),
            settled_scope: None,
            loan: None,
            name: None,
            instructions: Vec::new(),
            connection: Connection::Disconnected,
            activity: Activity::Idle,
            queue: VecDeque::new(),
            known_buffers: HashMap::new(),
            effects: Vec::new(),
        }
    }

    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    pub fn is_working(&self) -> bool {
        self.transcript.in_turn() || !self.queue.is_empty()
    }

    pub fn is_stalled(&self) -> bool {
        matches!(&self.activity, Activity::Answering(turn) if turn.stalled)
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        self.end_loan();
        // Whoever asked may have stopped waiting.
        self.pending.retain(|it| !it.reply.is_closed());
        std::mem::take(&mut self.effects)
    }

    /// The name that the user or the agent gave the session, or else its first question.
    pub fn title(&self) -> Option<String> {
        let text = self.name.as_ref().or(self.transcript.prompts().next().map(|it| &it.text))?;
        Some(title_of(text))
    }

    pub fn export(&self) -> String {
        export::markdown(
            &self.title().unwrap_or("Chat".to_owned()),
            &self.speaker,
            self.transcript.parts(),
        )
    }

    /// What sending this prompt now would send.
    pub fn preview(&self, mut prompt: Prompt) -> Preview {
        self.mark_unchanged(&mut prompt);
        let Message { body, images, .. } = self.message(&prompt);
        Preview {
            bytes: body.len() + images.iter().map(|image| image.base64.len()).sum::<usize>(),
            attachments: prompt.attachments.iter().map(Attachment::for_user).collect(),
            instructions: self.instructions.clone(),
            body,
        }
    }

    /// Ends the turn and hands back the prompts that wait behind it.
    pub fn stop(&mut self) {
        self.return_queue();
        self.refuse_pending(TURN_ENDED, |_| true);
        self.abort(Level::Info, "Stopped.");
    }

    /// A terminal's session goes on without us.
    pub fn close(&mut self) {
        match self.mode {
            Mode::Attached if self.transcript.in_turn() => {
                self.transcript.notice(Level::Info, "Detached.");
                self.end_turn(Activity::Stopping);
            }
            _ => self.stop(),
        }
    }

    /// Stops the answer. Prompts then wait until the session has the new mode.
    pub fn set_mode(&mut self, mode: Mode) {
        self.loan = None;
        if let Some(lock) = self.mode.lock() {
            self.say(Level::Error, lock);
        } else if mode != self.mode {
            self.stop();
            self.switch_mode(mode, "");
        }
    }

    fn switch_mode(&mut self, mode: Mode, how_long: &str) {
        if mode != self.mode {
            self.mode = mode;
            if !self.transcript.parts().is_empty() {
                self.transcript
                    .notice(Level::Info, format!("Now in {} mode{how_long}.", mode.name()));
            }
            if !matches!(self.connection, Connection::Error(_)) {
                self.lose(Connection::Connecting);
                self.effects.push(Effect::Agent(Command::SetMode(mode)));
            }
        }
    }

    pub fn say(&mut self, level: Level, text: impl Into<String>) {
        self.tell(News::Message { level, text: text.into() });
    }

    pub fn handle(&mut self, event: Event) {
        match event {
            Event::Connecting => self.lose(Connection::Connecting),
            // The user has changed the mode since, and the agent will connect again.
            Event::Connected { mode, .. } if mode != self.mode && mode.lock().is_none() => {}
            Event::Connected { instructions, resumed, mode } => {
                self.mode = mode;
                (self.connection, self.instructions) = (Connection::Connected, instructions);
                if !resumed {
                    self.start_afresh();
                }
            }
            Event::Disconnected => self.lose(Connection::Disconnected),
            Event::Failed(reason) => {
                self.lose(Connection::Error(reason.clone()));
                let refusal = if self.queue.is_empty() { "" } else { "No active session. " };
                self.return_queue();
                self.say(Level::Error, format!("{refusal}{reason}"));
            }
            Event::Model(choice) => (self.model, self.effort) = (Some(choice.id), choice.effort),
            // Without a choice of ours, this is the only way to learn the CLI's.
            Event::Spent(spent) => self.model = self.model.take().or(spent.model),
            Event::Title(name) => self.name = Some(name),
            Event::Prompted(text) => {
                self.transcript
                    .apply(Change::Push(Part::Prompt(Prompt { text, ..Prompt::default() })));
                if !matches!(self.activity, Activity::Answering(_)) {
                    self.activity = Activity::Answering(Turn::default());
                }
            }
            Event::Answered { id, answer, by } => self.answer_from_channel(&id, answer, &by),
            Event::AnsweredElsewhere { scope, by } => self.withdraw_requests(scope, &by),
            Event::Trouble(text) => self.transcript.notice(Level::Warning, text),
            Event::Plan(steps) => self.plan = steps,
            Event::Woke if matches!(self.activity, Activity::Idle) => {
                self.transcript.apply(Change::Wake);
                self.transcript.notice(Level::Info, "A command in the background has ended.");
                self.activity = Activity::Answering(Turn::unprompted());
            }
            Event::Fill(fill) => self.fill = Some(fill),
            Event::History(_) if self.transcript.in_turn() => {}
            Event::History(past) => history::catch_up(&mut self.transcript, past),
            Event::Recap(past) if self.transcript.prompts().next().is_none() => {
                history::catch_up(&mut self.transcript, past)
            }
            Event::Recap(_) | Event::Raw(_) | Event::ChannelsDone { .. } => {}
            Event::Compacted => self.known_buffers.clear(),
            Event::Received => self.remember_buffers(),
            Event::Warning(text) => self.warn_once(text),
            Event::Idle => self.end_turn(Activity::Idle),
            event => self.continue_turn(event),
        }
        self.send_next();
    }

    fn continue_turn(&mut self, event: Event) {
        let Activity::Answering(turn) = &mut self.activity else { return };
        let transcript = &mut self.transcript;
        // A command, or the user, may take any time.
        turn.stalled = event == Event::Stalled
            && self.pending.is_empty()
            && !turn.has_running_call(transcript);
        match event {
            Event::Delta(piece) => turn.add_delta(transcript, piece),
            Event::Whole(piece) => turn.set_whole(transcript, piece),
            Event::Call { id, call, ours, parent, .. } => {
                let denial = self.mode.limit().filter(|_| !ours);
                let outcome =
                    denial.map_or(Outcome::Running, |reason| Outcome::Denied(reason.to_owned()));
                turn.add_call(transcript, id, call, outcome, parent);
            }
            Event::CallProgress { id, text } => turn.show_progress(transcript, &id, &text),
            Event::CallEnded { id, outcome } => {
                turn.end_call(transcript, &id, outcome);
                self.files_touched();
            }
            Event::CallRan => self.abort(
                Level::Error,
                "Stopped: the agent ran a tool without consent. Please report this.",
            ),
            Event::RoundEnded => {
                let denied_rounds = turn.end_round(transcript);
                if denied_rounds == MAX_DENIED_ROUNDS {
                    let text = format!(
                        "Stopped after {MAX_DENIED_ROUNDS} rounds in which every tool call was \
                         denied. Give the model what it was looking for, and ask again."
                    );
                    self.abort(Level::Warning, &text);
                }
            }
            Event::Retrying(cause) => {
                turn.abandon_streams();
                transcript.notice(Level::Warning, format!("{cause}. Retrying…"));
            }
            Event::Error(cause) => {
                // The agent may drop a prompt that the model refused.
                self.known_buffers.clear();
                let cause = cause.trim_end().trim_end_matches('.');
                let is_full = OVERFLOWS.iter().any(|it| cause.to_lowercase().contains(it));
                self.fail(
                    Level::Error,
                    &format!("Error: {cause}."),
                    if is_full { MAKE_ROOM } else { RETRY },
                );
            }
            _ => {}
        }
    }

    fn send_next(&mut self) {
        self.end_loan();
        if self.connection != Connection::Connected || !matches!(self.activity, Activity::Idle) {
            return;
        }
        let Some(mut prompt) = self.queue.front_mut().and_then(|first| first.prompt.take()) else {
            return;
        };
        let Some(Queued { ticket, .. }) = self.queue.pop_front() else { return };
        self.mark_unchanged(&mut prompt);
        let message = self.message(&prompt);
        if self.plan.iter().all(|step| step.state == StepState::Done) {
            self.plan.clear();
        }
        self.transcript.apply(Change::Push(Part::Prompt(prompt)));
        self.activity = Activity::Answering(Turn::default());
        self.failure = None;
        self.tell(News::Sent { ticket });
        self.effects.push(Effect::Agent(Command::Send(message)));
    }

    /// With the notes that the model hasn't had yet.
    fn message(&self, prompt: &Prompt) -> Message {
        let mut message = prompt.message();
        for part in
            self.transcript.parts().iter().rev().take_while(|it| !matches!(it, Part::Prompt(_)))
        {
            if let Part::Note(text) = part {
                message.body = format!("From the editor: {text}\n\n{}", message.body);
            }
        }
        message
    }

    fn files_touched(&mut self) {
        if self.mode.limit().is_none() {
            self.tell(News::FilesTouched);
        }
    }

    fn mark_unchanged(&self, prompt: &mut Prompt) {
        for attachment in prompt.attachments.iter_mut().filter(|it| it.kind == Kind::Buffer) {
            let known = self.known_buffers.get(&attachment.name).map(String::as_str);
            // A review needs the lines with their numbers.
            attachment.unchanged =
                prompt.purpose != Purpose::Review && known.is_some() && known == attachment.text();
        }
    }

    /// Not done on sending: the agent drops a prompt that is stopped at once.
    fn remember_buffers(&mut self) {
        let attachments = self.transcript.prompts().next_back().map(|it| &it.attachments);
        for attachment in attachments.into_iter().flatten().filter(|it| it.kind == Kind::Buffer) {
            if let Some(text) = attachment.text() {
                self.known_buffers.insert(attachment.name.clone(), text.to_owned());
            }
        }
    }

    fn start_afresh(&mut self) {
        if self.transcript.parts().iter().any(|part| matches!(part, Part::Text(_))) {
            let text =
                "The agent no longer has this session, so the model can't see the text above.";
            self.transcript.notice(Level::Warning, text);
        }
    }

    /// Each reconnection finds the same things to warn of.
    fn warn_once(&mut self, text: String) {
        let part = Part::Notice { level: Level::Warning, text };
        if !self.transcript.parts().contains(&part) {
            self.transcript.apply(Change::Push(part));
        }
    }

    fn fail(&mut self, level: Level, cause: &str, advice: &str) {
        self.failure.get_or_insert(cause.to_owned());
        self.transcript.notice(level, format!("{cause}{advice}"));
    }

    fn abort(&mut self, level: Level, notice: &str) {
        if self.transcript.in_turn() {
            self.refuse_pending(TURN_ENDED, |request| request.tenure == Tenure::Turn);
            self.fail(level, notice, "");
            self.effects.push(Effect::Agent(Command::Stop));
            self.end_turn(Activity::Stopping);
        }
    }

    fn lose(&mut self, connection: Connection) {
        self.connection = connection;
        // A killed agent may not have stored its last prompt.
        self.known_buffers.clear();
        self.refuse_pending("the agent stopped", |_| true);
        if self.transcript.in_turn() {
            self.fail(Level::Warning, "Interrupted: the connection to the agent was lost.", RETRY);
        }
        self.end_turn(Activity::Idle);
    }

    fn end_turn(&mut self, next: Activity) {
        self.refuse_pending(TURN_ENDED, |request| request.tenure == Tenure::Turn);
        let is_complete =
            matches!(next, Activity::Idle) && self.connection == Connection::Connected;
        let ended = std::mem::replace(&mut self.activity, next);
        if self.transcript.in_turn() {
            if matches!(self.transcript.parts().last(), Some(Part::Prompt(_))) {
                self.fail(Level::Info, "The model gave no answer.", RETRY);
            }
            self.transcript.end_turn();
            if !matches!(ended, Activity::Answering(turn) if turn.is_unprompted) {
                self.use_answer(is_complete);
            }
            self.files_touched();
            self.tell(News::TurnEnded);
        }
    }

    fn tell(&mut self, news: News) {
        self.effects.push(Effect::Tell(news));
    }
}
