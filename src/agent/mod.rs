//! One vocabulary of commands and events, into which each agent's protocol is translated.

pub mod acp;
mod calls;
pub mod copilot;
mod events;
mod forms;
mod messages;
mod processes;
mod queries;
mod requests;
mod restarts;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};

use crate::context::instructions::{self, Instructions};
use crate::policy::Mode;
use crate::settings::Settings;
use crate::tools::Toolbox;
pub use calls::{Call, Edit, FileEdit, Hunk, Outcome, Place};
pub use events::{
    Event, Fill, Past, Piece, Remedy, Spent, Step, StepState, Stream, Throttle, add_figure,
};
pub use forms::Form;
pub use queries::{
    CustomAgent, ModelChoice, ModelInfo, ModelUsage, Query, Quota, Reply, SessionInfo, Usage,
    WAIT_FOR_ANSWER, find_session,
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
        let mut command = crate::subprocess::shell(line);
        command.current_dir(directory);
        self.processes.run(command, limit).await
    }

    /// A running CLI keeps its token, so each session moves to a new one before it is next used.
    pub fn signed_in_again(&self) {
        self.copilot.retire();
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

/// Whether read mode is enough for this tool, of any agent.
pub fn only_reads(tool: &str) -> bool {
    crate::tools::READING.contains(&tool)
        || ["read_file", "list_directory", "grep_search"].contains(&tool)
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

impl SessionSpec {
    /// The repository's instructions, and those of the settings.
    async fn instructions(&self) -> Instructions {
        let (gate, directory, runtime) =
            (self.toolbox.consent.gate(), self.directory.clone(), Handle::current());
        let load = move || runtime.block_on(instructions::load(&gate, &directory));
        tokio::task::spawn_blocking(load).await.unwrap_or_default()
    }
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

/// Sends the query at once. The receiver fails if the session does before it can answer.
pub fn ask(
    session: Option<&mpsc::UnboundedSender<Command>>,
    query: Query,
) -> oneshot::Receiver<Result<Reply, String>> {
    let (sender, reply) = oneshot::channel();
    let _ = session.map(|session| session.send(Command::Query(query, sender)));
    reply
}
