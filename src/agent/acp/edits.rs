//! An agent's diffs, as our edits.

use std::path::Path;

use serde_json::Value;

use super::calls::{PathMap, items};
use super::profiles::Profile;
use crate::domain::{Edit, FileEdit};
use crate::host::MAX_FILE_BYTES;
use crate::platform::text::read_text_file;

/// From the call alone. A diff with no old text gives the whole file, which may exist.
pub fn stated(call: &Value, paths: &PathMap) -> Vec<FileEdit> {
    let edit = |diff: &Value| {
        let new = diff["newText"].as_str()?.to_owned();
        let edit = match diff["oldText"].as_str().unwrap_or_default() {
            "" => Edit::Rewrite { base: None, text: new },
            old => Edit::Replace { old: old.to_owned(), new },
        };
        Some(FileEdit {
            path: paths.to_local(diff["path"].as_str()?.as_ref()),
            edit,
            move_to: None,
        })
    };
    items(&call["content"]).filter(|it| it["type"] == "diff").filter_map(edit).collect()
}

/// For an agent that has worked from the disk, so that its change merges with unsaved text. It blocks.
pub fn against_disk(call: &Value, paths: &PathMap, profile: &Profile) -> Vec<FileEdit> {
    let with_base = |FileEdit { path, edit, move_to }| {
        let edit = match (edit, on_disk(&path)) {
            (Edit::Rewrite { text, .. }, base) => Edit::Rewrite { base, text },
            (Edit::Replace { old, new }, Some(base)) if base.lines().eq(old.lines()) => {
                Edit::Rewrite { base: Some(base), text: new }
            }
            (edit, _) => edit,
        };
        FileEdit { path, edit, move_to }
    };
    (profile.edits)(call, paths)
        .unwrap_or_else(|| stated(call, paths).into_iter().map(with_base).collect())
}

/// It blocks.
pub fn on_disk(path: &Path) -> Option<String> {
    read_text_file(path, MAX_FILE_BYTES as usize).ok()
}

/// Each diff as the agent gave it, for an edit that no review can show.
pub fn as_text(call: &Value) -> String {
    let mut lines = Vec::new();
    for diff in items(&call["content"]).filter(|it| it["type"] == "diff") {
        lines.extend(diff["path"].as_str().map(String::from));
        for (sign, key) in [('-', "oldText"), ('+', "newText")] {
            lines.extend(
                diff[key].as_str().unwrap_or_default().lines().map(|it| format!("{sign}{it}")),
            );
        }
    }
    lines.join("\n")
}
