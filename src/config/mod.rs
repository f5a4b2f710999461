//! The user's options that the backend acts on. `:help copilot-ask-options` describes them.

pub mod channels;
mod variables;

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

pub use channels::ChannelConfig;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
pub use variables::{expand_environment, expand_variables};

use crate::domain::Mode;
use crate::policy::{Rules, Secrets};

pub const DEFAULT_CLI: &str = "copilot";
pub const DEFAULT_AGENT: &str = "copilot";

#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// A predefined one, or a name in `agents`.
    pub agent: String,
    pub agents: HashMap<String, AgentDefinition>,
    pub cli: Vec<String>,
    pub mode: Mode,
    pub model: Option<String>,
    pub provider: Option<Provider>,
    #[cfg_attr(test, schemars(with = "Vec<String>"))]
    pub secrets: Secrets,
    pub rules: Rules,
    pub channels: Vec<ChannelConfig>,
    /// The user's own tools, which the front end runs.
    pub tools: Vec<ToolSpec>,
    /// The user's own prompts, by name.
    pub prompts: HashMap<String, String>,
    /// The most that one attachment may hold.
    pub max_bytes: usize,
    pub timeouts: Timeouts,
    /// For the model, after those of the user and the repository.
    pub instructions: String,
    /// Where they are from, if from a file.
    #[serde(skip)]
    pub instructions_file: PathBuf,
    /// With nobody to watch, only the channels in `channels` are used.
    #[serde(skip)]
    pub is_unattended: bool,
    /// Also pass on each of the agent's events as it came.
    #[serde(skip)]
    pub raw_events: bool,
}

/// An entry of the `agents` option.
#[derive(Clone, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct AgentDefinition {
    pub cmd: Vec<String>,
    pub url: Option<String>,
    /// It may hold `${VARIABLES}`.
    pub token: Option<String>,
    /// Where the agent has the workspace, if not at the same path.
    pub workspace: Option<PathBuf>,
    /// The user's consent to an agent that our modes don't bind.
    pub unmanaged: bool,
}

/// A tool as the model is told of it.
#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON schema.
    pub parameters: Value,
}

/// Above 0, and up to a day.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(pub Duration);

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        let is_valid = seconds > 0.0 && seconds <= 86400.0;
        is_valid
            .then(|| Seconds(Duration::from_secs_f64(seconds)))
            .ok_or("a number of seconds must be above 0, up to 86400")
    }
}

pub fn positive_seconds(text: &str) -> Result<Duration, &'static str> {
    Ok(Seconds::try_from(text.parse().unwrap_or(0.0))?.0)
}

impl Settings {
    pub fn leave_agent_unmanaged(&mut self) {
        self.agents.entry(self.agent.clone()).or_default().unmanaged = true;
    }

    pub fn unattended() -> Self {
        Settings { is_unattended: true, ..Settings::default() }
    }

    /// The newer settings, except that a chat's text keeps going where it went.
    pub fn updated(&self, newer: Settings) -> Self {
        Settings {
            agent: self.agent.clone(),
            agents: self.agents.clone(),
            cli: self.cli.clone(),
            model: self.model.clone(),
            provider: self.provider.clone(),
            ..newer
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            agent: DEFAULT_AGENT.to_owned(),
            agents: HashMap::new(),
            cli: vec![std::env::var("COPILOT_CLI_PATH").unwrap_or(DEFAULT_CLI.to_owned())],
            mode: Mode::default(),
            model: None,
            provider: None,
            secrets: Secrets::try_from(Vec::new()).expect("the built-in patterns are valid"),
            rules: Rules::default(),
            channels: Vec::new(),
            tools: Vec::new(),
            prompts: HashMap::new(),
            // Even dense text of this size fits a context of 128,000 tokens.
            max_bytes: 192 << 10,
            timeouts: Timeouts { request: Duration::from_secs(60), stall: Duration::from_secs(30) },
            instructions: String::new(),
            instructions_file: PathBuf::new(),
            is_unattended: false,
            raw_events: false,
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Timeouts {
    /// For the CLI to start, and to answer each request.
    #[serde(deserialize_with = "seconds")]
    #[cfg_attr(test, schemars(with = "f64"))]
    pub request: Duration,
    /// Of silence during a turn, before it counts as stalled.
    #[serde(deserialize_with = "seconds")]
    #[cfg_attr(test, schemars(with = "f64"))]
    pub stall: Duration,
}

/// A model server of the user's own. Each field mirrors a `COPILOT_PROVIDER_*` variable.
#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Provider {
    pub base_url: String,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub api_key: Option<String>,
    pub api_key_command: Option<String>,
    pub bearer_token: Option<String>,
    pub wire_api: Option<String>,
    pub transport: Option<String>,
    pub azure_api_version: Option<String>,
    pub headers: Option<HashMap<String, String>>,
    pub model_id: Option<String>,
    pub wire_model: Option<String>,
    pub max_prompt_tokens: Option<i64>,
    pub max_output_tokens: Option<i64>,
}

fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Ok(Seconds::deserialize(deserializer)?.0)
}
