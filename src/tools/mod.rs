//! The tools that we run for the model. They see unsaved text, and ask the policy about every file.

mod catalog;
mod edit;
mod question;
mod read;
mod scope;
mod search;
mod view;
mod walk;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

pub use catalog::{ASKING, EDITING, READING, SKILL, offered};
pub use edit::{Applied, Edited, Editing};
use serde_json::Value;
pub use walk::delicate_files;

use crate::approval::Attempt;
use crate::context::{Gate, TextKind};
use crate::domain::{Denial, EventBus, Image, Outcome};
use crate::host::Host;
use crate::policy::Access;
use crate::store::outputs;

pub const MAX_OUTPUT_BYTES: usize = 64 << 10;

/// Why a call came to nothing, as the model is told.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("Denied: {0}")]
    Denied(#[from] Denial),
    #[error("Failed: {0}")]
    Failed(String),
}

impl From<Refusal> for Outcome {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Denied(denial) => Outcome::Denied(denial),
            Refusal::Failed(cause) => Outcome::Failed(cause),
        }
    }
}

impl From<String> for Refusal {
    fn from(cause: String) -> Self {
        Refusal::Failed(cause)
    }
}

pub struct Toolbox {
    gate: Gate,
    host: Arc<dyn Host>,
    pub editing: Editing,
    /// What a call has viewed, by its id, until the agent takes it.
    images: Mutex<HashMap<String, Image>>,
}

impl Toolbox {
    pub fn new(gate: Gate, events: EventBus, host: Arc<dyn Host>, session: &str) -> Self {
        let editing = Editing::new(gate.clone(), events, host.clone(), session);
        Toolbox { gate, host, editing, images: Mutex::default() }
    }

    /// Nothing here limits the wait for the front end, which may be waiting for its user.
    pub async fn call(&self, attempt: Attempt, arguments: Value) -> Outcome {
        let (result, form) = match attempt.call.tool.as_str() {
            // What the user types is theirs to send.
            ASKING => return outcome(question::ask(attempt, arguments).await),
            tool if READING.contains(&tool) => {
                (self.read(attempt.clone(), arguments).await, TextKind::Source)
            }
            tool if EDITING.contains(&tool) => {
                return outcome(self.editing.edit(attempt).await);
            }
            _ => (self.run_users_tool(attempt.clone(), arguments).await, TextKind::Output),
        };
        let mut outcome = outcome(result);
        if let Outcome::Ran(text) | Outcome::Failed(text) = &mut outcome {
            *text = for_model(&attempt, text, form).await;
        }
        outcome
    }

    pub fn take_image(&self, call: &str) -> Option<Image> {
        self.images.lock().expect("no holder panics").remove(call)
    }

    async fn run_users_tool(&self, attempt: Attempt, arguments: Value) -> Result<String, Refusal> {
        attempt.permit(Access::Other, &arguments).await?;
        let output = self.host.run_tool(&attempt.call.tool, &arguments).await?;
        Ok(if output.is_empty() { "Done.".to_owned() } else { output })
    }
}

async fn for_model(attempt: &Attempt, text: &str, kind: TextKind) -> String {
    let passed = attempt.pass(text, kind).await.with_notes();
    outputs::bounded(passed, MAX_OUTPUT_BYTES, &attempt.gate.workspace.state).await
}

pub fn outcome(result: Result<String, Refusal>) -> Outcome {
    result.map_or_else(Outcome::from, Outcome::Ran)
}
