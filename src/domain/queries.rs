//! What can be asked of an agent beside a prompt.

use serde::{Deserialize, Serialize};

use super::{ContextUsage, Cut};

/// The refusal of whatever can't be done during a turn.
pub const WAIT_FOR_ANSWER: &str = "Wait for the answer, or /stop it, first.";

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Query {
    /// Answered once the session is connected and its restrictions are known. Fails if it can take no prompt.
    Ready,
    /// The workspace's stored sessions, newest first.
    Sessions,
    /// One stored session, by its id or the start of it.
    FindSession {
        id: String,
    },
    Rename {
        name: String,
    },
    Delete {
        id: String,
    },
    Fork {
        id: String,
    },
    Compact,
    /// Asks the user how to sign in, for an agent that does so over its connection.
    Login,
    Models,
    SetModel(ModelChoice),
    /// The modes of an unmanaged agent.
    OwnModes,
    /// By its id or its name.
    SetOwnMode {
        name: String,
    },
    CustomAgents,
    /// Without a name, goes back to the default agent.
    SetCustomAgent {
        name: Option<String>,
    },
    Usage,
    TakesImages,
    Tasks,
    StopTask {
        id: String,
    },
    McpServers,
    /// The prompt for one of the agent's own slash commands.
    #[serde(skip)]
    Expand {
        name: String,
        input: String,
    },
    /// Takes these turns out of the model's context.
    #[serde(skip)]
    Forget(Cut),
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Reply {
    Done(bool),
    Sessions(Vec<SessionInfo>),
    Found { id: String, in_use: bool },
    Forked { id: String },
    Compacted { tokens_removed: u64, context: Option<ContextUsage> },
    Models(Vec<ModelInfo>),
    OwnModes(Vec<OwnMode>),
    CustomAgents(Vec<CustomAgent>),
    Usage(Usage),
    Tasks(Vec<Task>),
    McpServers(Vec<McpServer>),
    Prompt(Option<String>),
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SlashCommand {
    pub name: String,
    pub description: String,
}

/// One of an agent's own modes.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct OwnMode {
    pub id: String,
    pub name: String,
    pub description: String,
    pub is_current: bool,
}

/// A command or a subagent that runs.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Task {
    pub id: String,
    pub is_subagent: bool,
    pub title: String,
    /// In ISO 8601, UTC.
    pub started: String,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct McpServer {
    pub name: String,
    pub state: String,
    pub error: Option<String>,
    pub tools: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ModelChoice {
    pub id: String,
    pub effort: Option<String>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SessionInfo {
    pub id: String,
    pub title: Option<String>,
    /// In ISO 8601, UTC.
    pub modified: String,
    /// How many it has, if we have its journal.
    pub prompts: Option<usize>,
}

#[derive(Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ModelInfo {
    pub id: String,
    pub name: Option<String>,
    pub efforts: Vec<String>,
    pub takes_images: Option<bool>,
    /// How many premium requests a prompt counts as.
    pub multiplier: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CustomAgent {
    pub name: String,
    pub description: Option<String>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Usage {
    pub models: Vec<ModelUsage>,
    pub quotas: Vec<Quota>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ModelUsage {
    pub model: String,
    pub requests: Option<u64>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Quota {
    pub name: String,
    pub used: Option<f64>,
    /// None if there is no limit.
    pub limit: Option<f64>,
    pub resets: Option<String>,
}

/// The one session whose id starts so. Fails with a message for the user.
pub fn find_session(sessions: Vec<SessionInfo>, start: &str) -> Result<String, String> {
    let mut ids = sessions.into_iter().map(|it| it.id).filter(|id| id.starts_with(start));
    match (ids.next(), ids.next()) {
        (Some(id), None) => Ok(id),
        (None, _) => Err(format!("This workspace has no session {start}. /resume lists them.")),
        _ => Err(format!("Several sessions start with {start}. Give more of the id.")),
    }
}
