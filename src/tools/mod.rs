//! The tools that we run for the model. They see unsaved text, and ask the policy about every file.

mod catalog;
mod edit;
mod question;
mod read;
mod scope;
mod search;
mod unmask;
mod view;
mod walk;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::agent::{Image, Outcome};
use crate::consent::{Attempt, Consent};
use crate::context::{Form, Need, Sources};
use crate::outputs;
use crate::policy::Access;
pub use catalog::{ASKING, EDITING, READING, Spec, offered};
pub use walk::delicate_files;

pub const MAX_FILE_BYTES: u64 = 4 << 20;
pub const MAX_OUTPUT_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub enum Refusal {
    Denied(String),
    Failed(String),
}

impl From<String> for Refusal {
    fn from(cause: String) -> Self {
        Refusal::Failed(cause)
    }
}

pub struct Toolbox {
    pub consent: Arc<Consent>,
    sources: Box<dyn Sources + Send>,
    /// Each edit is worked out on the text that the one before it left.
    editing: tokio::sync::Mutex<()>,
    /// What a call has viewed, by its id, until the agent takes it.
    images: Mutex<HashMap<String, Image>>,
}

impl Toolbox {
    pub fn new(consent: Arc<Consent>, sources: Box<dyn Sources + Send>) -> Self {
        Toolbox { consent, sources, editing: Default::default(), images: Mutex::default() }
    }

    /// Nothing here limits the wait for the front end, which may be waiting for its user.
    pub async fn call(&self, attempt: Attempt, arguments: Value) -> Outcome {
        let (result, form) = match attempt.call.tool.as_str() {
            // What the user types is theirs to send.
            ASKING => return outcome(question::ask(attempt, arguments).await),
            tool if READING.contains(&tool) => {
                (self.read(attempt.clone(), arguments).await, Form::Source)
            }
            tool if EDITING.contains(&tool) => {
                (self.edit(attempt.clone(), false).await, Form::Source)
            }
            _ => (self.run_users_tool(attempt.clone(), arguments).await, Form::Output),
        };
        let mut outcome = outcome(result);
        if let Outcome::Ran(text) | Outcome::Failed(text) = &mut outcome {
            let passed = attempt.pass(text, form).await.with_notes();
            *text = outputs::bounded(passed, MAX_OUTPUT_BYTES, &self.consent.state);
        }
        outcome
    }

    pub fn take_image(&self, call: &str) -> Option<Image> {
        self.images.lock().expect("no holder panics").remove(call)
    }

    async fn run_users_tool(&self, attempt: Attempt, arguments: Value) -> Result<String, Refusal> {
        attempt.permit(Access::Other, &arguments).await.map_err(Refusal::Denied)?;
        let need = Need::Tool { name: attempt.call.tool, arguments: arguments.to_string() };
        let output: String = self.sources.read(need).await?.into_iter().map(|it| it.text).collect();
        Ok(if output.is_empty() { "Done.".to_owned() } else { output })
    }
}

fn outcome(result: Result<String, Refusal>) -> Outcome {
    match result {
        Ok(output) => Outcome::Ran(output),
        Err(Refusal::Denied(reason)) => Outcome::Denied(reason),
        Err(Refusal::Failed(cause)) => Outcome::Failed(cause),
    }
}
