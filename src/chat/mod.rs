//! A conversation as a state machine. It does no I/O and reads no clock: it takes the user's
//! wishes and the agent's events, and leaves effects for its front end to carry out.

mod events;
mod export;
mod findings;
mod history;
mod modes;
mod planning;
mod queue;
mod requests;
mod results;
mod rewind;
mod sending;
mod transcript;
mod turn;

use std::collections::{HashMap, HashSet, VecDeque};

use findings::Finding;
use modes::AllowedRetry;
pub use modes::SUMMARY_CHARS;
use planning::Planning;
use queue::Queued;
use sending::KnownBuffer;
pub use sending::Preview;
use serde::Serialize;
pub use transcript::{Change, Level, Part, Transcript};
use turn::Turn;

use crate::domain::{
    Command, ContextUsage, Control, Denial, Lifetime, Mode, Pending, PlanStep, Proposal, Remedy,
    SlashCommand, Throttle, title_of,
};

/// The front end's name for a prompt, by which it learns what became of it.
pub type Ticket = u64;

#[derive(Debug)]
pub enum Effect {
    Agent(Command),
    /// Tells the agent to end its turn.
    Stop,
    Tell(News),
    /// Starts the review of a change that the user asked for.
    Offer(Proposal),
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
    /// The server refused the prompt that was sent last, and it is the user's again.
    Refused,
    Message {
        level: Level,
        text: String,
    },
    /// The findings of a review, which replace those of the last.
    Findings {
        findings: Vec<Finding>,
    },
    /// An answer that should have proposed code has none. Holds the failure, or what the model said.
    NoProposal {
        reason: String,
    },
    /// The slash commands that the agent has.
    Commands {
        commands: Vec<SlashCommand>,
    },
    /// A command may have changed files on disk.
    FilesTouched,
    TurnEnded,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ConnectionState {
    Disconnected,
    Connecting,
    Connected,
    Error(String),
}

#[derive(Debug)]
enum Activity {
    Idle,
    Answering(Box<Turn>),
    /// The turn is over for the user. Its late events are dropped until the agent is idle too.
    Stopping,
}

pub struct Chat {
    pub transcript: Transcript,
    /// The agent's name, as a heading.
    pub speaker: String,
    /// As the user chose it. It holds only under [`Control::Modes`].
    pub mode: Mode,
    pub control: Control,
    pub model: Option<String>,
    /// The model that `auto` chose last.
    pub answered_by: Option<String>,
    pub effort: Option<String>,
    pub context: Option<ContextUsage>,
    pub plan: Vec<PlanStep>,
    /// Why the last turn gave no whole answer, if it didn't.
    pub failure: Option<String>,
    pending: Vec<Pending>,
    /// The scopes that the user has always allowed.
    always: HashSet<String>,
    /// The form that was last answered elsewhere. Its next question may be on its way.
    settled_scope: Option<String>,
    retry: Option<AllowedRetry>,
    planning: Planning,
    takes_steering: bool,
    name: Option<String>,
    instructions: Vec<String>,
    connection: ConnectionState,
    activity: Activity,
    queue: VecDeque<Queued>,
    /// The text of each buffer that the model has, by name.
    known_buffers: HashMap<String, KnownBuffer>,
    effects: Vec<Effect>,
}

impl Chat {
    pub fn new(mut transcript: Transcript, mode: Mode, control: Control, agent: &str) -> Self {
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
            control,
            model: None,
            answered_by: None,
            effort: None,
            context: None,
            plan: Vec::new(),
            failure: None,
            pending: Vec::new(),
            always: HashSet::new(),
            settled_scope: None,
            retry: None,
            planning: Planning::None,
            takes_steering: false,
            name: None,
            instructions: Vec::new(),
            connection: ConnectionState::Disconnected,
            activity: Activity::Idle,
            queue: VecDeque::new(),
            known_buffers: HashMap::new(),
            effects: Vec::new(),
        }
    }

    pub fn connection(&self) -> &ConnectionState {
        &self.connection
    }

    pub fn is_working(&self) -> bool {
        self.transcript.in_turn() || !self.queue.is_empty()
    }

    pub fn is_stalled(&self) -> bool {
        matches!(&self.activity, Activity::Answering(turn) if turn.stalled)
    }

    pub fn throttle(&self) -> Option<Throttle> {
        match &self.activity {
            Activity::Answering(turn) => turn.throttle,
            _ => None,
        }
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        self.end_retry();
        self.follow_plan();
        // Whoever asked may have stopped waiting.
        self.pending.retain(|it| !it.reply.is_closed());
        std::mem::take(&mut self.effects)
    }

    /// The name that the user or the agent gave the session, or else its first question with its file.
    pub fn title(&self) -> Option<String> {
        let name = self.name.as_deref();
        self.transcript.prompts().next().map(|it| it.title(name)).or(name.map(title_of))
    }

    pub fn export(&self) -> String {
        export::markdown(
            &self.title().unwrap_or("Chat".to_owned()),
            &self.speaker,
            self.transcript.parts(),
        )
    }

    /// Ends the turn and hands back the prompts that wait behind it.
    pub fn stop(&mut self) {
        self.return_queue();
        self.refuse_pending(Denial::TurnEnded, |_| true);
        self.abort(Level::Info, "Stopped.");
    }

    /// A terminal's session goes on without us.
    pub fn close(&mut self) {
        match self.control {
            Control::Attached if self.transcript.in_turn() => {
                self.transcript.notice(Level::Info, "Detached.");
                self.end_turn(Activity::Stopping);
            }
            _ => self.stop(),
        }
    }

    pub fn say(&mut self, level: Level, text: impl Into<String>) {
        self.tell(News::Message { level, text: text.into() });
    }

    /// What a call of one of the agent's own tools gets, unless those can run.
    fn denial_by_mode(&self) -> Option<Denial> {
        self.mode.denial().filter(|_| self.control == Control::Modes)
    }

    pub fn files_touched(&mut self) {
        if self.denial_by_mode().is_none() {
            self.tell(News::FilesTouched);
        }
    }

    fn fail(&mut self, level: Level, cause: &str, remedy: Remedy) {
        self.failure.get_or_insert(format!("{cause}{}", remedy.in_shell()));
        self.transcript.notice(level, format!("{cause}{}", remedy.in_editor()));
    }

    fn abort(&mut self, level: Level, notice: &str) {
        if self.transcript.in_turn() {
            self.refuse_pending(Denial::TurnEnded, |request| request.lifetime == Lifetime::Turn);
            self.fail(level, notice, Remedy::None);
            self.effects.push(Effect::Stop);
            self.end_turn(Activity::Stopping);
        }
    }

    fn lose(&mut self, connection: ConnectionState) {
        self.connection = connection;
        // A killed agent may not have stored its last prompt.
        self.known_buffers.clear();
        self.refuse_pending(Denial::other("the agent stopped"), |_| true);
        if self.transcript.in_turn() {
            self.fail(
                Level::Warning,
                "Interrupted: the connection to the agent was lost.",
                Remedy::Retry,
            );
        }
        self.end_turn(Activity::Idle);
    }

    fn end_turn(&mut self, next: Activity) {
        self.refuse_pending(Denial::TurnEnded, |request| request.lifetime == Lifetime::Turn);
        let is_complete =
            matches!(next, Activity::Idle) && self.connection == ConnectionState::Connected;
        let ended = std::mem::replace(&mut self.activity, next);
        if self.transcript.in_turn() {
            if matches!(self.transcript.parts().last(), Some(Part::Prompt(_))) {
                self.fail(Level::Info, "The model gave no answer.", Remedy::Retry);
            }
            if let Activity::Answering(turn) = &ended
                && let Some(model) = &turn.routed_to
            {
                self.transcript.notice(Level::Info, format!("Answered by {model}."));
            }
            self.list_changed_files();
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

#[cfg(test)]
mod tests;
