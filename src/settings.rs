//! The user's options that the backend acts on. The front end validates them and fills in defaults.

use std::collections::HashMap;
use std::time::Duration;

use serde::{Deserialize, Deserializer};

use crate::policy::{Mode, Rules, Secrets};

#[derive(Clone, Deserialize)]
pub struct Settings {
    pub cli: Vec<String>,
    pub mode: Mode,
    pub model: Option<String>,
    pub provider: Option<Provider>,
    pub secrets: Secrets,
    #[serde(default)]
    pub rules: Rules,
    #[serde(default)]
    pub channels: Vec<crate::channels::Config>,
    /// The user's own tools, which the front end runs.
    #[serde(default)]
    pub tools: Vec<crate::tools::Spec>,
    /// The user's own prompts, by name.
    #[serde(default)]
    pub prompts: HashMap<String, String>,
    /// The most that one attachment may hold.
    pub max_bytes: usize,
    pub timeouts: Timeouts,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Timeouts {
    /// For the CLI to start, and to answer each request.
    #[serde(deserialize_with = "seconds")]
    pub request: Duration,
    /// Of silence during a turn, before it counts as stalled.
    #[serde(deserialize_with = "seconds")]
    pub stall: Duration,
}

/// A model server of the user's own. Each field mirrors a `COPILOT_PROVIDER_*` variable.
#[derive(Clone, Deserialize)]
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

/// Replaces each `${NAME}`. Fails with a reason that holds no value.
pub fn expand_variables(
    text: &str,
    mut value: impl FnMut(&str) -> Option<String>,
) -> Result<String, String> {
    let mut pieces = text.split("${");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let (name, rest) = piece
            .split_once('}')
            .filter(|it| is_name(it.0))
            .ok_or("a variable must be written as ${NAME}")?;
        expanded += &value(name).ok_or(format!("the variable {name} is not set"))?;
        expanded += rest;
    }
    Ok(expanded)
}

fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Duration::try_from_secs_f64(f64::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}
