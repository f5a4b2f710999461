//! The CLI's own settings. Its terminal applies them, and as a server it leaves that to the client.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::error::Error;
use super::process::Cli;
use super::provider::variable;
use crate::config::Settings;
use crate::platform::os::{SHELL, Shell};
use crate::platform::tasks::blocking;
use crate::platform::text::read_text_file;
use crate::policy::UrlPattern;

const REPOSITORY_FILES: [&str; 2] =
    [".github/copilot/settings.json", ".github/copilot/settings.local.json"];
const MAX_FILE_BYTES: usize = 1 << 20;

pub struct Preferences(Value);

impl Preferences {
    pub async fn load(cli: &Cli, workspace: &Path) -> Result<Self, Error> {
        let mut reply =
            cli.call_if_known("read its settings", "user.settings.get", json!({})).await?;
        let settings = reply["settings"].as_object_mut().into_iter().flatten();
        let mut settings = Value::Object(
            settings.map(|(name, it)| (name.clone(), it["value"].take())).collect::<Map<_, _>>(),
        );
        // Nobody has trusted a repository's settings, so only those that take something away count.
        let paths = REPOSITORY_FILES.map(|it| workspace.join(it));
        let texts = blocking(|| paths.map(|it| read_text_file(&it, MAX_FILE_BYTES))).await;
        for text in texts.into_iter().flatten() {
            let theirs = parse(&text).unwrap_or_default();
            for list in ["deniedUrls", "disabledMcpServers"] {
                settings[list] = [&settings, &theirs]
                    .iter()
                    .flat_map(|it| it[list].as_array())
                    .flatten()
                    .cloned()
                    .collect();
            }
            if theirs["includeCoAuthoredBy"] == false {
                settings["includeCoAuthoredBy"] = false.into();
            }
        }
        Ok(Preferences(settings))
    }

    pub fn get(&self, name: &str) -> &Value {
        &self.0[name]
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.0[name].as_str().map(String::from)
    }

    pub fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0[name].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    pub fn urls(&self, name: &str) -> Vec<UrlPattern> {
        self.list(name).filter_map(UrlPattern::parse).collect()
    }

    /// Whether the weekly limit makes the model `auto`. A run has no next prompt to use it for.
    pub fn switches_to_auto(&self, settings: &Settings) -> bool {
        self.0["continueOnAutoMode"] == true && !settings.is_unattended
    }

    /// For `session.options.update`.
    pub fn shell_options(&self) -> Value {
        let mut options = Map::new();
        if self.0["bashEnv"] == true {
            options.insert("shellInitProfile".to_owned(), "non-interactive".into());
        }
        if SHELL == Shell::PowerShell && self.0["powershellFlags"].is_array() {
            options.insert("shellProcessFlags".to_owned(), self.0["powershellFlags"].clone());
        }
        options.into()
    }
}

/// The CLI's own folder.
pub fn home() -> Option<PathBuf> {
    variable("COPILOT_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".copilot")))
}

/// What the user has always allowed in the terminal for this workspace, as rules of ours. It blocks.
pub fn saved_rules(workspace: &Path) -> Vec<String> {
    let text = home()
        .and_then(|it| read_text_file(&it.join("permissions-config.json"), MAX_FILE_BYTES).ok());
    let all = parse(&text.unwrap_or_default()).unwrap_or_default();
    let own = &all["locations"][&*workspace.to_string_lossy()];
    let texts =
        |list: &Value| -> Vec<String> { serde_json::from_value(list.clone()).unwrap_or_default() };
    let rules = |it: &Value| match (it["kind"].as_str(), it["serverName"].as_str()) {
        (Some("commands"), _) => texts(&it["commandIdentifiers"])
            .iter()
            .map(|it| format!("shell({} *)", it.trim_end_matches(":*")))
            .collect(),
        (Some("write"), _) => vec!["edit(**)".to_owned()],
        (Some("mcp"), Some(server)) => {
            vec![format!("tool({server}-{})", it["toolName"].as_str().unwrap_or("*"))]
        }
        _ => Vec::new(),
    };
    let folders = texts(&own["allowed_directories"])
        .into_iter()
        .map(|it| format!("read({})", globset::escape(&it)));
    own["tool_approvals"].as_array().into_iter().flatten().flat_map(rules).chain(folders).collect()
}

/// The CLI allows comments and trailing commas in its settings.
pub fn parse(text: &str) -> Result<Value, String> {
    jsonc_parser::parse_to_serde_value(text, &Default::default()).map_err(|error| error.to_string())
}
