//! An agent's tool calls and plans, in our vocabulary. Any field may be missing.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::profiles::Profile;
use crate::domain::{Call, Edit, FileEdit, Place, PlanStep, StepState};
use crate::platform::paths::display_path;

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
        let tool = (profile.tool_name)(call).unwrap_or(unnamed).to_owned();
        let edits = items(&call["content"]).filter(|it| it["type"] == "diff").filter_map(|diff| {
            let new = diff["newText"].as_str()?.to_owned();
            let edit = match diff["oldText"].as_str().unwrap_or_default() {
                "" => Edit::Create { text: new },
                old => Edit::Replace { old: old.to_owned(), new },
            };
            Some(FileEdit {
                path: self.to_local(diff["path"].as_str()?.as_ref()),
                edit,
                move_to: None,
            })
        });
        let edits: Vec<_> = edits.collect();
        let path =
            edits.first().map(|it| it.path.clone()).or(self.locations(call).into_iter().next());
        let target = match (kind, &path, &call["rawInput"]) {
            ("execute", _, input) => {
                let command = input["command"].as_str().unwrap_or(title);
                directory(call, profile)
                    .map_or(command.to_owned(), |directory| format!("{command} (in {directory})"))
            }
            ("read" | "edit", Some(path), _) => display_path(path, &self.local),
            (_, _, Value::Null) => title.to_owned(),
            (_, _, input) => input.to_string(),
        };
        let place = path.map(|path| Place { path, line: call["locations"][0]["line"].as_u64() });
        Call { tool, target, place, edits, only_reads: matches!(kind, "read" | "search") }
    }
}

/// Where a command runs, if not in the workspace's root.
pub fn directory(call: &Value, profile: &Profile) -> Option<String> {
    call["rawInput"]["cwd"].as_str().or((profile.command_folder)(&output(call))).map(String::from)
}

pub fn output(call: &Value) -> String {
    items(&call["content"])
        .filter_map(|it| it["content"]["text"].as_str())
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn plan(update: &Value) -> Vec<PlanStep> {
    let step = |entry: &Value| PlanStep {
        title: entry["content"].as_str().unwrap_or_default().to_owned(),
        state: match entry["status"].as_str() {
            Some("completed") => StepState::Done,
            Some("in_progress") => StepState::Active,
            _ => StepState::Open,
        },
    };
    items(&update["entries"]).map(step).collect()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
