//! Hands our tools to the CLI, in place of its own of the same names.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use copilot_sdk::tool::ToolHandler;
use copilot_sdk::{Tool, ToolInvocation, ToolResult, ToolResultExpanded};

use super::calls;
use super::error::Error;
use super::extensions::Tripwire;
use super::guards::{AGENT_TOOLS, CORE_TOOLS};
use crate::agent::{Outcome, SessionSpec};
use crate::policy::Mode;
use crate::tools::{self, ASKING, EDITING, READING, Toolbox};

/// Starts the result of a call that was denied, so that history can tell it from a failure.
pub const DENIED: &str = "Denied: ";

/// What became of each call here, by id, until the CLI reports its end in its turn among the
/// events. One of the CLI's own that was allowed is `Running`.
pub type Outcomes = Arc<Mutex<HashMap<String, Outcome>>>;

pub fn register(
    spec: &SessionSpec,
    outcomes: &Outcomes,
    tripwire: &Arc<Tripwire>,
) -> Result<Vec<Tool>, Error> {
    let settings = spec.toolbox.consent.settings();
    let mut taken =
        [&CORE_TOOLS[..], &AGENT_TOOLS, &READING, &EDITING, &[ASKING]].into_iter().flatten();
    if let Some(name) = taken.find(|name| settings.tools.iter().any(|it| it.name == **name)) {
        return Err(Error::Settings(format!(
            "`tools.{name}` is a built-in tool's name. Rename it"
        )));
    }
    let toolbox = spec.toolbox.clone();
    let handler = Arc::new(Handler {
        toolbox,
        mode: spec.mode,
        outcomes: outcomes.clone(),
        tripwire: tripwire.clone(),
    });
    let register = |tool: tools::Spec| {
        Tool::new(&tool.name)
            .with_description(tool.description)
            .with_parameters(tool.parameters)
            .with_overrides_built_in_tool(
                tool.name == ASKING || CORE_TOOLS.contains(&tool.name.as_str()),
            )
            // The toolbox asks the policy itself.
            .with_skip_permission(true)
            .with_handler(handler.clone())
    };
    Ok(tools::offered(spec.mode, &settings).into_iter().map(register).collect())
}

/// What the model is told of a call that came to nothing.
pub fn refusal(outcome: &Outcome) -> Option<String> {
    match outcome {
        Outcome::Denied(reason) => Some(format!("{DENIED}{reason}")),
        Outcome::Failed(cause) => Some(format!("Failed: {cause}")),
        Outcome::Running | Outcome::Ran(_) => None,
    }
}

struct Handler {
    toolbox: Arc<Toolbox>,
    mode: Mode,
    outcomes: Outcomes,
    tripwire: Arc<Tripwire>,
}

#[async_trait]
impl ToolHandler for Handler {
    async fn call(&self, call: ToolInvocation) -> Result<ToolResult, copilot_sdk::Error> {
        let ToolInvocation { tool_call_id: id, tool_name, arguments, .. } = call;
        let toolbox = self.toolbox.clone();
        let call = calls::describe(&tool_name, &arguments, &toolbox.consent.workspace);
        let attempt = toolbox.consent.attempt(self.mode, id.clone(), call);
        // The SDK drops this future when a turn is stopped, and a review has to be closed.
        let outcome = tokio::spawn(async move { toolbox.call(attempt, arguments).await }).await;
        let outcome = outcome.unwrap_or_else(|error| Outcome::Failed(error.to_string()));
        let result = match (&outcome, refusal(&outcome).unwrap_or_default()) {
            (Outcome::Ran(output), _) => ToolResultExpanded::new(output, "success"),
            (_, text) => ToolResultExpanded::new(&text, "failure").with_error(text),
        };
        self.tripwire.check().await;
        self.outcomes.lock().expect("no holder panics").insert(id, outcome);
        Ok(ToolResult::Expanded(result))
    }
}
