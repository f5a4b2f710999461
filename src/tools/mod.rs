//! The tools that we run for the model. They see unsaved text, and ask the policy about every file.

mod catalog;
mod edit;
mod question;
mod read;
mod search;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::agent::Outcome;
use crate::consent::{Attempt, Consent};
use crate::context::{Excerpt, Need, Sources};
use crate::policy::Access;
pub use catalog::{ASKING, EDITING, READING, Spec, offered};
pub use search::most_delicate;

pub const MAX_FILE_BYTES: u64 = 4 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(20);
const MAX_OUTPUT_BYTES: usize = 64 << 10;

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
}

impl Toolbox {
    pub fn new(consent: Arc<Consent>, sources: Box<dyn Sources + Send>) -> Self {
        Toolbox { consent, sources, editing: Default::default() }
    }

    pub async fn call(&self, attempt: Attempt, arguments: Value) -> Outcome {
        let result = match attempt.call.tool.as_str() {
            ASKING => question::ask(attempt, arguments).await,
            tool if READING.contains(&tool) => self.read(attempt, arguments).await,
            tool if EDITING.contains(&tool) => self.edit(attempt, false).await,
            _ => self.run_users_tool(attempt, arguments).await,
        };
        match result {
            Ok(mut output) if output.len() > MAX_OUTPUT_BYTES => {
                output.truncate(output.floor_char_boundary(MAX_OUTPUT_BYTES));
                Outcome::Ran(output + "\n[The output is cut here. Ask for less.]")
            }
            Ok(output) if output.is_empty() => Outcome::Ran("Nothing found.".to_owned()),
            Ok(output) => Outcome::Ran(output),
            Err(Refusal::Denied(reason)) => Outcome::Denied(reason),
            Err(Refusal::Failed(cause)) => Outcome::Failed(cause),
        }
    }

    async fn run_users_tool(&self, attempt: Attempt, arguments: Value) -> Result<String, Refusal> {
        attempt.permit(Access::Other, &arguments).await.map_err(Refusal::Denied)?;
        let need = Need::Tool { name: attempt.call.tool, arguments: arguments.to_string() };
        let output = within(attempt.settings.timeouts.request, self.sources.read(need)).await??;
        let output: String = output.into_iter().map(|it| it.text).collect();
        Ok(if output.is_empty() { "Done.".to_owned() } else { output })
    }

    async fn supply(&self, need: Need) -> Result<Vec<Excerpt>, String> {
        within(TIME_LIMIT, self.sources.read(need)).await?
    }
}

async fn within<T>(limit: Duration, task: impl Future<Output = T>) -> Result<T, String> {
    tokio::time::timeout(limit, task).await.map_err(|_| format!("it took over {limit:?}."))
}
