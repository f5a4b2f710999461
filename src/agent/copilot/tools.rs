//! Hands our tools to the CLI, in place of its own of the same names.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use copilot_sdk::tool::ToolHandler;
use copilot_sdk::{Tool, ToolBinaryResult, ToolInvocation, ToolResult, ToolResultExpanded};
use serde_json::Value;

use super::calls;
use super::error::Error;
use super::guards::{AGENT_TOOLS, CORE_TOOLS, Guard};
use crate::agent::SessionSpec;
use crate::config::ToolSpec;
use crate::domain::{Call, Event, Image, Outcome};
use crate::tools::{ASKING, EDITING, READING, SKILL, outcome};

/// Starts the result of a call that was denied, so that history can tell it from a failure.
pub const DENIED: &str = "Denied: ";

/// What became of each call here, by id, until the CLI reports its end in its turn among the
/// events. One of the CLI's own that was allowed is `Running`.
pub type Outcomes = Arc<Mutex<HashMap<String, Outcome>>>;

pub fn built_in_tools() -> Vec<&'static str> {
    [&CORE_TOOLS[..], &AGENT_TOOLS, &READING, &EDITING, &[ASKING]].concat()
}

pub fn register(
    spec: &SessionSpec,
    offered: Vec<ToolSpec>,
    guard: &Arc<Guard>,
) -> Result<Vec<Tool>, Error> {
    let settings = spec.settings();
    let mut taken = built_in_tools().into_iter();
    if let Some(name) = taken.find(|name| settings.tools.iter().any(|it| it.name == *name)) {
        return Err(Error::Settings(format!(
            "`tools.{name}` is a built-in tool's name. Rename it"
        )));
    }
    let register = |tool: ToolSpec| {
        Tool::new(&tool.name)
            .with_description(tool.description)
            .with_parameters(tool.parameters)
            .with_overrides_built_in_tool(
                [ASKING, SKILL].contains(&&*tool.name) || CORE_TOOLS.contains(&tool.name.as_str()),
            )
            // The toolbox asks the policy itself.
            .with_skip_permission(true)
            .with_handler(guard.clone())
    };
    Ok(offered.into_iter().map(register).collect())
}

/// What the model is told of a call that came to nothing.
pub fn refusal(outcome: &Outcome) -> Option<String> {
    match outcome {
        Outcome::Denied(reason) => Some(format!("{DENIED}{reason}")),
        Outcome::Failed(cause) => Some(format!("Failed: {cause}")),
        Outcome::Running | Outcome::Ran(_) => None,
    }
}

impl Guard {
    /// The CLI fails a tool after 30 minutes, but waits any time for a permission. So a tool that may
    /// wait for a person does its work while permission is asked, and then only reports.
    pub fn runs_early(&self, tool: &str) -> bool {
        // The CLI checks a custom agent's list of tools only after permission.
        let is_open = self.spec.mode.acts() && !self.has_custom_agent.load(Ordering::Relaxed);
        self.has_hook && (tool == ASKING || is_open) && self.ours.iter().any(|it| it == tool)
    }

    pub async fn run(&self, id: &str, tool: &str, arguments: Value) -> Outcome {
        let toolbox = self.spec.toolbox.clone();
        let call = calls::describe(tool, &arguments, self.spec.root());
        let mut attempt = self.spec.attempt(id.to_owned(), call);
        // The SDK drops this future when the CLI gives the call up, and a review has to be closed.
        attempt.turn = attempt.turn.child_token();
        let _give_up = attempt.turn.clone().drop_guard();
        let outcome = tokio::spawn(async move { toolbox.call(attempt, arguments).await }).await;
        outcome.unwrap_or_else(|error| Outcome::Failed(error.to_string()))
    }

    /// For a call of ours whose permission is asked. What is not done here is done when the CLI runs it.
    pub async fn run_early(&self, id: String, tool: &str, arguments: Value) {
        let is_edit = EDITING.contains(&tool);
        if is_edit {
            self.replies.reach(&id).await;
            let call = calls::describe(tool, &arguments, self.spec.root());
            self.held_edits.lock().await.push((self.spec.turn.token(), id.clone(), call));
            if !self.replies.has_edit_after(&id) {
                self.release_edits_now().await;
            }
        } else if !READING.contains(&tool) && self.release_edits_now().await
            || self.held_edits.lock().await.is_empty()
        {
            let outcome = self.run(&id, tool, arguments).await;
            self.record(id, outcome);
        }
    }

    /// Returns false if there are edits that have to wait for a command.
    pub async fn release_edits_now(&self) -> bool {
        if !self.replies.has_command() {
            self.release_edits().await;
        }
        let mut held = self.held_edits.lock().await;
        held.retain(|it| !it.0.is_cancelled());
        held.is_empty()
    }

    async fn release_edits(&self) {
        let mut held = self.held_edits.lock().await;
        let turn = self.spec.turn.token().child_token();
        let _give_up = turn.clone().drop_guard();
        let attempt = |(_, id, call): (_, String, Call)| {
            let mut attempt = self.spec.attempt(id, call);
            attempt.turn = turn.clone();
            attempt
        };
        let attempts: Vec<_> =
            held.drain(..).filter(|it| !it.0.is_cancelled()).map(attempt).collect();
        if attempts.is_empty() {
            return;
        }
        let (toolbox, own) = (self.spec.toolbox.clone(), attempts.clone());
        let reports = tokio::spawn(async move { toolbox.editing.edit_all(&own).await }).await;
        for (attempt, report) in attempts.into_iter().zip(reports.unwrap_or_default()) {
            if let Some(link) = self.link().filter(|_| report.is_ok())
                && let Some(confinement) = &link.governance.confinement
            {
                confinement.approve(&attempt.call.edited_paths()).await;
            }
            let outcome = outcome(report);
            // The CLI says so only once the rest of the reply is decided.
            self.spec
                .events
                .emit(Event::CallEnded { id: attempt.id.clone(), outcome: outcome.clone() });
            self.record(attempt.id, outcome);
        }
    }

    pub fn record(&self, id: String, outcome: Outcome) {
        self.outcomes.lock().expect("no holder panics").insert(id, outcome);
    }
}

#[async_trait]
impl ToolHandler for Guard {
    async fn call(&self, call: ToolInvocation) -> Result<ToolResult, copilot_sdk::Error> {
        let ToolInvocation { tool_call_id: id, tool_name: tool, arguments, .. } = call;
        if !self.held_edits.lock().await.is_empty() {
            self.spec.turn.token().run_until_cancelled(self.replies.commands_ended()).await;
            self.release_edits().await;
        }
        let early = self.outcomes.lock().expect("no holder panics").remove(&id);
        let outcome = match early.filter(|it| self.runs_early(&tool) && *it != Outcome::Running) {
            Some(outcome) => outcome,
            None => self.spec.turn.after_stop(self.run(&id, &tool, arguments)).await,
        };
        let mut result = match (&outcome, refusal(&outcome).unwrap_or_default()) {
            (Outcome::Ran(output), _) => ToolResultExpanded::new(output, "success"),
            (_, text) => ToolResultExpanded::new(&text, "failure").with_error(text),
        };
        let image = |Image { name, mime_type, base64 }| ToolBinaryResult {
            data: base64,
            mime_type,
            r#type: "image".to_owned(),
            description: Some(name),
        };
        result.binary_results_for_llm = self.spec.toolbox.take_image(&id).map(|it| vec![image(it)]);
        self.record(id, outcome);
        Ok(ToolResult::Expanded(result))
    }
}
