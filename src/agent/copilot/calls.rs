//! What a call to one of the CLI's tools was aimed at. The arguments come from the model, so
//! any of them may be missing or of the wrong type.

use std::path::Path;

use serde_json::Value;

use crate::agent::{Call, Place};
use crate::context::display_path;

pub fn describe(tool: &str, arguments: &Value, workspace: &Path) -> Call {
    let text = |field: &str| arguments[field].as_str();
    let patch = (tool == "apply_patch")
        .then(|| arguments.as_str().or(text("input")).or(text("patch")))
        .flatten();
    let mut paths = match patch {
        Some(patch) => patch.lines().filter_map(patched_path).collect(),
        None => Vec::from_iter(text("path")),
    };
    paths.retain(|path| !path.is_empty());
    let (expected, context_lines) = match patch {
        Some(patch) => first_hunk(patch),
        None => (text("old_str").map(String::from), 0),
    };
    let place = paths.first().map(|path| Place {
        path: workspace.join(path),
        line: arguments["view_range"][0].as_u64(),
        text: expected,
        context_lines,
    });
    let searched = arguments["paths"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let paths = paths.into_iter().chain(text("paths")).chain(searched);
    let paths: Vec<_> = paths.map(|path| display_path(Path::new(path), workspace)).collect();
    let action = text("command").or(text("pattern")).or(text("url")).or(text("query"));
    let target = match (action, paths.join(", ").as_str()) {
        (Some(action), "") => action.to_owned(),
        (Some(action), paths) => format!("{action} in {paths}"),
        (None, "") => arguments.as_str().map_or(arguments.to_string(), String::from),
        (None, paths) => paths.to_owned(),
    };
    let is_edit = matches!(tool, "edit" | "create" | "apply_patch");
    Call { tool: tool.to_owned(), target, place, is_edit }
}

fn patched_path(line: &str) -> Option<&str> {
    let headers = ["*** Update File: ", "*** Add File: ", "*** Delete File: "];
    headers.iter().find_map(|header| line.strip_prefix(header)).map(str::trim)
}

/// The old text of a patch's first hunk, and how many of its lines come before the change.
fn first_hunk(patch: &str) -> (Option<String>, usize) {
    let hunk: Vec<_> = (patch.lines().skip_while(|line| patched_path(line).is_none()).skip(1))
        .skip_while(|line| line.starts_with("@@") || line.starts_with("*** Move to"))
        .take_while(|line| line.starts_with([' ', '-', '+']))
        .collect();
    let old: Vec<_> = hunk.iter().filter_map(|line| line.strip_prefix([' ', '-'])).collect();
    let context = hunk.iter().take_while(|line| line.starts_with(' ')).count();
    ((!old.is_empty()).then(|| old.join("\n")), context)
}
