//! The user's options that the backend acts on. `:help copilot-ask-options` describes them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Deserializer};

use crate::policy::{Mode, Rules, Secrets};

#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// `copilot`, `gemini`, or a name in `agents`.
    pub agent: String,
    pub agents: HashMap<String, crate::agent::acp::Definition>,
    pub cli: Vec<String>,
    pub mode: Mode,
    pub model: Option<String>,
    pub provider: Option<Provider>,
    pub secrets: Secrets,
    pub rules: Rules,
    pub channels: Vec<crate::channels::Config>,
    /// The user's own tools, which the front end runs.
    pub tools: Vec<crate::tools::Spec>,
    /// The user's own prompts, by name.
    pub prompts: HashMap<String, String>,
    /// The most that one attachment may hold.
    pub max_bytes: usize,
    pub timeouts: Timeouts,
    /// For the model, after those of the user and the repository.
    #[serde(skip)]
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
    pub fn unattended() -> Self {
        Settings { is_unattended: true, ..Settings::default() }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            agent: "copilot".to_owned(),
            agents: HashMap::new(),
            cli: vec![std::env::var("COPILOT_CLI_PATH").unwrap_or("copilot".to_owned())],
            mode: Mode::Passive,
            model: None,
            provider: None,
            secrets: Secrets::try_from(Vec::new()).expect("the built-in patterns are valid"),
            rules: Rules::default(),
            channels: Vec::new(),
            tools: Vec::new(),
            prompts: HashMap::new(),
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

pub fn expand_environment(text: &str) -> Result<String, String> {
    expand_variables(text, |name| std::env::var(name).ok())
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
    Ok(Seconds::deserialize(deserializer)?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_value_is_never_expanded_again_or_put_in_an_error(text in r"(\$\{A\}|\$\{B\}|[${}Aé]){0,6}") {
            match expand_variables(&text, |name| (name == "A").then(|| "${hush}".to_owned())) {
                Ok(expanded) => assert_eq!(expanded, text.replace("${A}", "${hush}")),
                Err(problem) => assert!(!problem.contains("hush")),
            }
        }
    }
}
