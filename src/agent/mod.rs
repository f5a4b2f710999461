//! One vocabulary of commands and events, into which each agent's protocol is translated.

pub mod acp;
mod calls;
pub mod copilot;
mod forms;
mod processes;
mod queries;
mod requests;
mod restarts;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use crate::policy::Mode;
use crate::settings::Settings;
use crate::tools::Toolbox;
pub use calls::{Call, Edit, FileEdit, Hunk, Outcome, Place};
pub use forms::Form;
pub use queries::{
    CustomAgent, ModelChoice, ModelInfo, ModelUsage, Query, Quota, Reply, SessionInfo, Usage,
    find_session,
};
pub use requests::{Answer, BY_USER, Pending, Request, RequestKind, Tenure, visible};

type Emit = Arc<dyn Fn(Event) + Send + Sync>;

/// Opens sessions with any agent. Those with Copilot share one process.
#[derive(Clone, Default)]
pub struct Agents {
    processes: processes::Processes,
    copilot: copilot::Copilot,
}

impl Agents {
    /// Copilot's process stays between sessions, until `shut_down`.
    pub fn kept_alive() -> Self {
        Agents { copilot: copilot::Copilot::kept_alive(), ..Agents::default() }
    }

    /// For showing that each of Copilot's guards holds alone. No option or variable leads here.
    pub fn with_guards(guards: copilot::Guards) -> Self {
        let mut agents = Agents::default();
        agents.copilot.guards = guards;
        agents
    }

    /// Connects a session and keeps it connected, until it fails or the sender is dropped.
    pub fn open(
        &self,
        spec: SessionSpec,
        emit: impl Fn(Event) + Send + Sync + 'static,
    ) -> mpsc::UnboundedSender<Command> {
        let ((sender, commands), emit) = (mpsc::unbounded_channel(), Arc::new(emit));
        let name = &spec.settings.agent;
        match spec.settings.agents.get(name).cloned().or_else(|| acp::Definition::predefined(name))
        {
            _ if name == "copilot" => {
                drop(tokio::spawn(copilot::supervise(self.clone(), spec, commands, emit)))
            }
            Some(agent) => drop(tokio::spawn(acp::supervise(
                self.processes.clone(),
                agent,
                spec,
                commands,
                emit,
            ))),
            None => emit(Event::Failed(format!(
                "There is no agent {name}. Define it in the `agents` option."
            ))),
        }
        sender
    }

    /// Runs a command of the user's own, and leaves nothing of it. Returns whether it succeeded, unless
    /// it never ended, and the end of what it printed.
    pub async fn run_shell(
        &self,
        line: &str,
        directory: &Path,
        limit: Duration,
    ) -> (Option<bool>, String) {
        let mut command = processes::shell(line);
        command.current_dir(directory);
        self.processes.run(command, limit).await
    }

    /// Ends every agent's process, within a bound.
    pub async fn shut_down(&self) {
        self.processes.shut_down().await;
    }
}

/// The tools that a predefined agent may call, beside those of MCP servers.
pub fn tool_names(agent: &str) -> std::collections::BTreeSet<&'static str> {
    if agent == "gemini" {
        acp::gemini::TOOLS.into()
    } else {
        copilot::built_in_tools().into_iter().collect()
    }
}

/// What a session is called until it gets a name.
pub fn title_of(prompt: &str) -> String {
    prompt.lines().next().unwrap_or_default().chars().take(80).collect()
}

/// What an agent needs to create a session, or to resume it.
#[derive(Clone)]
pub struct SessionSpec {
    pub id: String,
    pub workspace: PathBuf,
    /// Where in the workspace the user is. Instruction files count from there up to the root.
    pub directory: PathBuf,
    /// The folder for what we store.
    pub state: PathBuf,
    pub settings: Arc<Settings>,
    /// The user's choice for this chat, which overrules the settings.
    pub model: Option<ModelChoice>,
    pub mode: Mode,
    pub custom_agent: Option<String>,
    /// The port of a terminal whose session to join.
    pub attach: Option<u16>,
    pub toolbox: Arc<Toolbox>,
    pub resume: bool,
}

#[derive(Debug)]
pub enum Command {
    Send(Message),
    Stop,
    /// Connects again, in this mode.
    SetMode(Mode),
    Query(Query, oneshot::Sender<Result<Reply, String>>),
}

#[derive(Clone, Debug, Default)]
pub struct Message {
    /// What the user typed, which the agent's history shows.
    pub typed: String,
    /// What the model gets.
    pub body: String,
    pub images: Vec<Image>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub name: String,
    pub mime_type: String,
    pub base64: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Connecting,
    Connected {
        /// The files whose text the model gets with every prompt.
        instructions: Vec<String>,
        /// False if the session is new to the agent.
        resumed: bool,
        mode: Mode,
    },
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
    Failed(String),
    /// The prompt is now part of the model's context.
    Received,
    /// Earlier turns were summarized or dropped from the model's context.
    Compacted,
    Delta(Piece),
    /// The full text of a stream, which overrules its deltas.
    Whole(Piece),
    /// The agent goes on unprompted, since a command in the background has ended.
    Woke,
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
    CallRan,
    /// One reply of the model, and its calls, are over.
    RoundEnded,
    Model(ModelChoice),
    Spent(Spent),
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
    Fill(Fill),
    Plan(Vec<Step>),
    /// What a resumed session holds. It comes before `Connected`.
    History(Vec<Past>),
    /// The same, from an agent that knows only what the model got. It serves if we have no journal.
    Recap(Vec<Past>),
    /// As the agent sent it, if the settings ask for that.
    Raw(serde_json::Value),
    Retrying(String),
    /// About the set-up, and so said only once.
    Warning(String),
    /// Something that went wrong just now, and doesn't end the turn.
    Trouble(String),
    Error(String),
    Stalled,
    /// The turn is over, and the agent takes the next prompt.
    Idle,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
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
pub enum Past {
    Prompt(String),
    Said(Stream, String),
    Call(Call, Outcome),
}

/// An item of the agent's to-do list.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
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
pub struct Spent {
    /// None for a subagent's.
    pub model: Option<String>,
    /// A subagent's count as none.
    pub replies: Option<u64>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
}

/// How full the model's context is, in tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Fill {
    pub used: u64,
    pub limit: u64,
}

/// Sends the query at once. The receiver fails if the session does before it can answer.
pub fn ask(
    session: Option<&mpsc::UnboundedSender<Command>>,
    query: Query,
) -> oneshot::Receiver<Result<Reply, String>> {
    let (sender, reply) = oneshot::channel();
    let _ = session.map(|session| session.send(Command::Query(query, sender)));
    reply
}
