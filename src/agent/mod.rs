//! The agents that answer. Each translates its protocol into our commands and events.

pub(crate) mod acp;
mod copilot;
mod driver;
#[cfg(test)]
pub(crate) mod scripted;
mod server_errors;
mod spec;
mod supervisor;

use std::path::Path;
use std::time::Duration;

pub use copilot::{Guards, PROMPT_COMMANDS};
use driver::Agent;
pub(crate) use spec::SessionSpec;
use supervisor::Supervisor;
use tokio::sync::mpsc;
use tokio::sync::mpsc::UnboundedSender;

use crate::domain::{Command, Event};
use crate::platform::processes::Processes;
use crate::platform::subprocess;

/// Opens sessions with any agent. Those with Copilot share one process.
#[derive(Clone, Default)]
pub struct Agents {
    processes: Processes,
    copilot: copilot::SharedCli,
    /// It answers in place of any other.
    #[cfg(test)]
    script: Option<scripted::Script>,
}

impl Agents {
    /// Copilot's process stays between sessions, until `shut_down`.
    pub fn kept_alive() -> Self {
        Agents { copilot: copilot::SharedCli::kept_alive(), ..Agents::default() }
    }

    /// For showing that each of Copilot's guards holds alone. No option or variable leads here.
    #[doc(hidden)]
    pub fn with_guards(guards: Guards) -> Self {
        let mut agents = Agents::default();
        agents.copilot.guards = guards;
        agents
    }

    /// Connects a session and keeps it connected, until it fails or the sender is dropped.
    pub(crate) fn open(&self, spec: SessionSpec) -> UnboundedSender<Command> {
        #[cfg(test)]
        if let Some(script) = &self.script {
            return supervise(scripted::Scripted::new(script.clone(), spec.clone()), &spec);
        }
        let settings = spec.settings();
        let name = &settings.agent;
        if name == copilot::NAME {
            return supervise(copilot::Copilot::new(self.clone(), spec.clone()), &spec);
        }
        let Some(definition) = acp::profiles::definition(name, settings.agents.get(name)) else {
            let problem = format!("There is no agent {name}. Define it in the `agents` option.");
            spec.events.emit(Event::ConnectFailed(problem));
            return mpsc::unbounded_channel().0;
        };
        supervise(acp::AcpAgent::new(self.processes.clone(), definition, spec.clone()), &spec)
    }

    /// Runs a command of the user's own, and leaves nothing of it. Returns whether it succeeded, unless
    /// it never ended, and the end of what it printed.
    pub(crate) async fn run_shell(
        &self,
        line: &str,
        directory: &Path,
        limit: Duration,
    ) -> (Option<bool>, String) {
        let mut command = subprocess::shell(line);
        command.current_dir(directory);
        self.processes.run(command, limit).await
    }

    /// A running CLI keeps its token, so each session moves to a new one before it is next used.
    pub(crate) fn signed_in_again(&self) {
        self.copilot.retire();
    }

    /// Ends every agent's process, within a bound.
    pub async fn shut_down(&self) {
        self.processes.shut_down().await;
    }
}

fn supervise(agent: impl Agent, spec: &SessionSpec) -> UnboundedSender<Command> {
    let (sender, commands) = mpsc::unbounded_channel();
    let settings = spec.gate.settings.clone();
    tokio::spawn(Supervisor::new(agent, commands, spec.events.clone(), settings).run());
    sender
}

/// The agents that need no definition.
pub(crate) fn predefined_names() -> Vec<&'static str> {
    let others = acp::profiles::PREDEFINED.iter().map(|it| it.name);
    [copilot::NAME].into_iter().chain(others).collect()
}

/// The tools that a predefined agent may call, beside those of MCP servers.
pub(crate) fn tool_names(agent: &str) -> std::collections::BTreeSet<&'static str> {
    let tools =
        acp::profiles::named(agent).map_or_else(copilot::built_in_tools, |it| it.tools.into());
    tools.into_iter().collect()
}
