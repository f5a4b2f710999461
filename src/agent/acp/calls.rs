//! An agent's tool calls and plans, in our vocabulary. Any field may be missing.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::profiles::Profile;
use super::{editor_tools, edits};
use crate::domain::{Call, Outcome, Place, PlanStep, StepState, some_of};
use crate::platform::paths::display_path;
use crate::policy::shell::literal;

const SHELLS: [&str; 3] = ["bash", "sh", "zsh"];

/// The workspace here, and where the agent has it.
#[derive(Clone)]
pub struct PathMap {
    pub local: PathBuf,
    pub remote: PathBuf,
}

impl PathMap {
    pub fn to_local(&self, path: &Path) -> PathBuf {
        self.local.join(path.strip_prefix(&self.remote).unwrap_or(path))
    }

    pub fn locations(&self, call: &Value) -> Vec<PathBuf> {
        items(&call["locations"])
            .filter_map(|it| Some(self.to_local(it["path"].as_str()?.as_ref())))
            .collect()
    }

    pub fn describe(&self, call: &Value, profile: &Profile) -> Call {
        let title = call["title"].as_str().unwrap_or_default();
        let kind = call["kind"].as_str().unwrap_or("other");
        let unnamed = if kind == "other" { title } else { kind };
        let lent = editor_tools::called_by(call);
        let tool = lent.or((profile.tool_name)(call)).unwrap_or(unnamed).to_owned();
        let edits = edits::stated(call, self);
        let mut paths: Vec<_> = edits.iter().map(|it| it.path.clone()).collect();
        if paths.is_empty() && kind != "execute" {
            paths = self.locations(call);
        }
        paths.dedup();
        let has_input = call["rawInput"].as_object().is_some_and(|it| !it.is_empty());
        let target = match kind {
            "execute" => {
                let command = command(call).unwrap_or(title.to_owned());
                self.directory(call, profile)
                    .map_or(command.clone(), |it| format!("{command} (in {it})"))
            }
            "read" | "edit" | "delete" | "move" if !paths.is_empty() => {
                some_of(&paths.iter().map(|it| display_path(it, &self.local)).collect::<Vec<_>>())
            }
            "other" if has_input && (tool == title || lent.is_some()) => {
                call["rawInput"].to_string()
            }
            "other" if lent.is_some() => String::new(),
            _ => subject(call)
                .unwrap_or(title.to_owned())
                .replace(&format!("{}/", self.remote.display()), ""),
        };
        let line = call["locations"][0]["line"].as_u64();
        let place = paths.into_iter().next().map(|path| Place { path, line });
        Call {
            tool,
            target,
            place,
            edits,
            only_reads: matches!(kind, "read" | "search") || lent.is_some(),
        }
    }

    /// Where a command runs, if not in the workspace's root.
    pub fn directory(&self, call: &Value, profile: &Profile) -> Option<String> {
        let output = output(call);
        let folder = call["rawInput"]["cwd"].as_str().or((profile.command_folder)(&output));
        folder.filter(|it| Path::new(it) != self.remote).map(String::from)
    }
}

/// The line that a call gives a shell, whatever kind the call claims to be.
pub fn command(call: &Value) -> Option<String> {
    let given = &call["rawInput"]["command"];
    let words: Vec<_> = items(given).filter_map(Value::as_str).collect();
    let quoted =
        |word: &&str| match word.chars().all(|it| it.is_alphanumeric() || "-_./=:".contains(it)) {
            true => word.to_string(),
            false => literal(word),
        };
    match words[..] {
        [] => given.as_str().map(String::from),
        [shell, "-c" | "-lc", line]
            if SHELLS
                .iter()
                .any(|it| shell.trim_start_matches("/usr").trim_start_matches("/bin/") == *it) =>
        {
            Some(line.to_owned())
        }
        _ => Some(words.iter().map(quoted).collect::<Vec<_>>().join(" ")),
    }
}

fn subject(call: &Value) -> Option<String> {
    let input = &call["rawInput"];
    let what = ["pattern", "url", "query"].into_iter().find_map(|it| input[it].as_str())?;
    Some(input["path"].as_str().map_or(what.to_owned(), |path| format!("{what} (in {path})")))
}

/// A request may leave empty what an update has given.
pub fn merge(call: &mut Value, update: &Value) {
    let is_empty = |it: &Value| it.is_null() || *it == json!({}) || *it == json!([]);
    for (key, value) in update.as_object().into_iter().flatten().filter(|it| !is_empty(it.1)) {
        call[key] = value.clone();
    }
}

/// None until the call has ended.
pub fn outcome(call: &Value) -> Option<Outcome> {
    let raw = &call["rawOutput"];
    let code = raw["exit_code"].as_i64().or(raw["metadata"]["exit"].as_i64());
    match (call["status"].as_str()?, code.filter(|it| *it != 0)) {
        ("completed" | "failed", Some(code)) => {
            Some(Outcome::Failed(format!("exit code {code}\n{}", output(call))))
        }
        ("completed", None) => Some(Outcome::Ran(output(call))),
        ("failed", None) => {
            let cause = output(call);
            let tagged = cause.strip_prefix("<tool_use_error>");
            let bare = tagged.and_then(|it| it.strip_suffix("</tool_use_error>"));
            Some(Outcome::Failed(bare.unwrap_or(&cause).to_owned()))
        }
        _ => None,
    }
}

pub fn output(call: &Value) -> String {
    let texts = items(&call["content"]).filter_map(|it| it["content"]["text"].as_str());
    let text = texts.map(unfenced).collect::<Vec<_>>().join("\n");
    let raw = &call["rawOutput"];
    let raw = raw.as_str().or(raw["aggregated_output"].as_str());
    raw.filter(|_| text.is_empty() || call["kind"] == "execute").map_or(text, String::from)
}

/// Agents wrap output for clients that show it as Markdown.
fn unfenced(text: &str) -> &str {
    let inner = text.split_once('\n').and_then(|(first, rest)| {
        let fence = first.trim_end_matches(|it| it != '`');
        rest.trim_end().strip_suffix(fence).filter(|_| first.starts_with("```"))
    });
    inner.map_or(text, str::trim_end)
}

/// What a chunk of a message says. A link stays one.
pub fn chunk_text(update: &Value) -> Option<String> {
    let content = &update["content"];
    match content["type"].as_str() {
        Some("resource_link") => {
            Some(format!("[{}]({})", content["name"].as_str()?, content["uri"].as_str()?))
        }
        _ => content["text"].as_str().or(content["resource"]["text"].as_str()).map(String::from),
    }
}

pub fn plan(entries: &Value) -> Vec<PlanStep> {
    let step = |entry: &Value| PlanStep {
        title: entry["content"].as_str().unwrap_or_default().to_owned(),
        state: match entry["status"].as_str() {
            Some("completed") => StepState::Done,
            Some("in_progress") => StepState::Active,
            _ => StepState::Open,
        },
    };
    items(entries).map(step).collect()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
