//! What an agent tells a chat.

use std::sync::Arc;

use serde::Serialize;
use tokio::sync::oneshot;

use super::{
    Answer, Call, Control, Denial, FileChange, Mode, ModelChoice, Outcome, Pending, Request,
    SlashCommand, visible,
};

/// How a chat's agent and tasks reach it.
#[derive(Clone)]
pub struct EventBus(Arc<dyn Fn(Event) + Send + Sync>);

#[derive(Debug)]
pub enum Event {
    Connecting,
    Connected {
        /// The files whose text the model gets with every prompt.
        instructions: Vec<String>,
        /// False if the session is new to the agent.
        resumed: bool,
        mode: Mode,
        control: Control,
    },
    /// Something needs the user's answer.
    Asked(Pending),
    /// The agent has its own id for the session.
    Session(String),
    /// Another client of the session sent this prompt.
    Prompted(String),
    /// A channel's answer to a request.
    Answered {
        id: String,
        answer: String,
        by: String,
    },
    /// The requests of this scope need no answer any more.
    AnsweredElsewhere {
        scope: String,
        by: String,
    },
    /// The agent died. It reconnects by itself.
    Disconnected,
    /// The agent gave up connecting. Holds the cause and the fix.
    ConnectFailed(String),
    /// The prompt is now part of the model's context.
    Received,
    /// Earlier turns were summarized or dropped from the model's context. Holds what to tell the user.
    Compacted(Option<&'static str>),
    /// The server refused the prompt, and it has left the model's context.
    Withdrawn,
    /// The turn must stop, for this reason.
    Halt(String),
    Delta(TextChunk),
    /// The full text of a stream, which overrules its deltas.
    Whole(TextChunk),
    /// The agent goes on unprompted, since a command in the background has ended.
    Woke,
    /// The turn ended just before a prompt that was to steer it, and that has begun another.
    Resumed,
    /// What the agent can do beside taking prompts.
    Offers {
        commands: Vec<SlashCommand>,
        takes_steering: bool,
    },
    /// A call waits for an answer in the terminal, or no longer does.
    WaitsElsewhere {
        id: String,
        waits: bool,
    },
    /// A call has changed files.
    Changed {
        id: String,
        files: Vec<FileChange>,
    },
    /// A call begins. Outside agent mode, the guards stop one that is not `ours`.
    Call {
        id: String,
        call: Call,
        ours: bool,
        /// The call that started the subagent which makes this one.
        parent: Option<String>,
        /// Null if the agent doesn't say.
        arguments: serde_json::Value,
    },
    /// The agent has said more of a call that has begun.
    CallDescribed {
        id: String,
        call: Call,
        arguments: serde_json::Value,
    },
    /// All that a running call has printed, or how far it is.
    CallProgress {
        id: String,
        text: String,
    },
    CallEnded {
        id: String,
        outcome: Outcome,
    },
    /// One of the agent's own tools ran without our consent.
    RanWithoutConsent,
    /// One reply of the model, and its calls, are over.
    RoundEnded,
    Model(ModelChoice),
    TokensUsed(TokensUsed),
    /// This call has begun a subagent of this name.
    Subagent {
        call: String,
        name: String,
    },
    /// The sources of a message, as the agent gives them.
    Citations(serde_json::Value),
    /// This call would have had to ask.
    AllowedByRule {
        id: String,
    },
    /// No channel is still working on this request.
    ChannelsDone {
        id: String,
    },
    Title(String),
    ContextUsage(ContextUsage),
    Plan(Vec<PlanStep>),
    /// What a resumed session holds. It comes before `Connected`.
    History(Vec<HistoryItem>),
    /// What a resumed session holds, from an agent that knows only what the model got.
    /// It serves if we have no journal.
    Recap(Vec<HistoryItem>),
    /// As the agent sent it, if the settings ask for that.
    Raw(serde_json::Value),
    Retrying(String),
    /// It comes every second until the agent tries again.
    Throttled(Throttle),
    /// About the set-up, and so said only once.
    WarningOnce(String),
    /// News from the agent that is no part of an answer.
    Notice(String),
    /// Something that went wrong just now, and doesn't end the turn.
    Warning(String),
    /// Why the turn failed.
    TurnFailed(String, Remedy),
    Stalled,
    /// The turn is over, and the agent takes the next prompt.
    Idle,
}

/// What the user can do about a failed turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Remedy {
    Retry,
    SignIn,
    OtherModel,
    MakeRoom,
    /// The cause says it.
    None,
}

/// The seconds of a wait for a rate limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Throttle {
    Left(u64),
    /// The server named no time.
    Waited(u64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct TextChunk {
    pub stream: Stream,
    pub id: String,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stream {
    Text,
    Reasoning,
}

/// What a stored session holds.
#[derive(Clone, Debug, PartialEq)]
pub enum HistoryItem {
    Prompt(String),
    Said(Stream, String),
    Call(Call, Outcome),
}

/// An item of the agent's to-do list.
#[derive(Clone, Debug, PartialEq)]
pub struct PlanStep {
    pub title: String,
    pub state: StepState,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StepState {
    Open,
    Active,
    Blocked,
    Done,
}

/// What one or more replies of a model took. A figure that the agent didn't give is None.
#[derive(Clone, Debug, PartialEq)]
pub struct TokensUsed {
    /// None for a subagent's.
    pub model: Option<String>,
    /// `auto` chose that model.
    pub is_routed: bool,
    /// A subagent's count as none.
    pub replies: Option<u64>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
}

/// How full the model's context is, in tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ContextUsage {
    pub used: u64,
    pub limit: u64,
}

impl Remedy {
    /// For a failure of which only the text is known.
    pub fn guess(cause: &str) -> Self {
        const OVERFLOWS: [&str; 6] = [
            "context size",
            "context length",
            "context window",
            "prompt is too long",
            "prompt as too long",
            "prompt budget",
        ];
        let is_full = OVERFLOWS.iter().any(|it| cause.to_lowercase().contains(it));
        if is_full { Remedy::MakeRoom } else { Remedy::Retry }
    }

    /// The sentence that follows the cause in the editor.
    pub fn in_editor(self) -> &'static str {
        match self {
            Remedy::Retry => " /retry asks again.",
            Remedy::SignIn => " Run /login, then /retry.",
            Remedy::OtherModel => " Another /model may get round it.",
            Remedy::MakeRoom => {
                " That is too much for this model. Attach less, or use /new or /model."
            }
            Remedy::None => "",
        }
    }

    /// The sentence that follows the cause where there are no slash commands.
    pub fn in_shell(self) -> &'static str {
        match self {
            Remedy::SignIn => " Run `copilot login`.",
            Remedy::OtherModel => " Another model may get round it.",
            Remedy::MakeRoom => " That is too much for this model. Attach less.",
            Remedy::Retry | Remedy::None => "",
        }
    }
}

impl EventBus {
    pub fn new(deliver: impl Fn(Event) + Send + Sync + 'static) -> Self {
        EventBus(Arc::new(deliver))
    }

    pub fn emit(&self, event: Event) {
        (self.0)(event);
    }

    pub fn emit_all(&self, events: impl IntoIterator<Item = Event>) {
        events.into_iter().for_each(|event| self.emit(event));
    }

    pub fn warn_once(&self, text: &str) {
        self.emit(Event::WarningOnce(visible(text)));
    }

    pub async fn ask(&self, request: Request) -> Answer {
        let (reply, answer) = oneshot::channel();
        self.emit(Event::Asked(Pending { request, reply }));
        answer.await.unwrap_or(Err(Denial::other("the chat was closed")))
    }
}

impl Event {
    pub fn turn_failed(cause: String) -> Self {
        let remedy = Remedy::guess(&cause);
        Event::TurnFailed(cause, remedy)
    }
}

/// Adds a figure that the agent may not have given. The sum is None until it gives one.
pub fn add_figure(sum: &mut Option<u64>, more: Option<u64>) {
    *sum = more.map(|it| it.saturating_add(sum.unwrap_or(0))).or(*sum);
}
