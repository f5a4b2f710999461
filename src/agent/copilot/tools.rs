//! Hands our tools to the CLI, in place of its own of the same names.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use copilot_sdk::tool::ToolHandler;
use copilot_sdk::{Tool, ToolInvocation, ToolResult, ToolResultExpanded};

use super::guards::OFFERED_TOOLS;
use crate::agent::{Outcome, SessionSpec};
use crate::policy::Mode;
use crate::tools::{self, Refusal, Toolbox};

/// Starts the result of a call that the policy denied, so that history can tell it from a failure.
pub const DENIED: &str = "Denied: ";

/// How our calls ended, by id, until the CLI reports their end in its turn among the events.
pub type Outcomes = Arc<Mutex<HashMap<String, Outcome>>>;

pub fn register(spec: &SessionSpec, outcomes: &Outcomes) -> Vec<Tool> {
    let Some(toolbox) = spec.toolbox.clone() else { return Vec::new() };
    let handler = Arc::new(Handler { toolbox, mode: spec.mode, outcomes: outcomes.clone() });
    let register = |tool: tools::Spec| {
        Tool::new(tool.name)
            .with_description(tool.description)
            .with_parameters(tool.parameters)
            .with_overrides_built_in_tool(OFFERED_TOOLS.contains(&tool.name))
            // The toolbox asks the policy itself, about each file.
            .with_skip_permission(true)
            .with_handler(handler.clone())
    };
    tools::offered(spec.mode).into_iter().map(register).collect()
}

struct Handler {
    toolbox: Arc<Toolbox>,
    mode: Mode,
    outcomes: Outcomes,
}

#[async_trait]
impl ToolHandler for Handler {
    async fn call(&self, call: ToolInvocation) -> Result<ToolResult, copilot_sdk::Error> {
        let (text, outcome) =
            match self.toolbox.call(self.mode, &call.tool_name, call.arguments).await {
                Ok(output) => (output.clone(), Outcome::Ran(output)),
                Err(Refusal::Denied(reason)) => {
                    (format!("{DENIED}{reason}"), Outcome::Denied(reason.to_owned()))
                }
                Err(Refusal::Failed(cause)) => (format!("Failed: {cause}"), Outcome::Failed(cause)),
            };
        let result = match outcome {
            Outcome::Ran(_) => ToolResultExpanded::new(text, "success"),
            _ => ToolResultExpanded::new(&text, "failure").with_error(text),
        };
        self.outcomes.lock().expect("no holder panics").insert(call.tool_call_id, outcome);
        Ok(ToolResult::Expanded(result))
    }
}
