//! What a call to one of the CLI's tools was aimed at. The arguments come from the model, so
//! any of them may be missing or of the wrong type.

use std::path::Path;

use serde_json::Value;

use crate::agent::{Call, Edit, FileEdit, Hunk, Place};
use crate::context::display_path;

pub fn describe(tool: &str, arguments: &Value, workspace: &Path) -> Call {
    let text = |field: &str| arguments[field].as_str();
    let path = text("path").filter(|path| !path.is_empty());
    let owned = |field| Some(text(field)?.replace("\r\n", "\n"));
    let edits = match tool {
        "apply_patch" => {
            read_patch(arguments.as_str().or(text("input")).or(text("patch")).unwrap_or(""))
        }
        "create" => Vec::from_iter(path.zip(owned("file_text").map(|text| Edit::Create { text }))),
        "edit" => {
            let replace = |old| Edit::Replace { old, new: owned("new_str").unwrap_or_default() };
            Vec::from_iter(path.zip(owned("old_str").map(replace)))
        }
        _ => Vec::new(),
    };
    let paths: Vec<_> =
        if edits.is_empty() { Vec::from_iter(path) } else { edits.iter().map(|it| it.0).collect() };
    let line = arguments["view_range"][0].as_u64();
    let place = paths.first().map(|path| Place { path: workspace.join(path), line });

    let searched = arguments["paths"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let paths = paths.into_iter().chain(text("paths")).chain(searched);
    let paths: Vec<_> = paths.map(|path| display_path(Path::new(path), workspace)).collect();
    let action =
        text("command").or(text("pattern")).or(text("url")).or(text("query")).or(text("symbol"));
    let target = match (action, paths.join(", ").as_str()) {
        (Some(action), "") => action.to_owned(),
        (Some(action), paths) => format!("{action} in {paths}"),
        (None, "") if tool == "diagnostics" => "all open files".to_owned(),
        (None, "") => arguments.as_str().map_or(arguments.to_string(), String::from),
        (None, paths) => paths.to_owned(),
    };
    let edits = edits.into_iter().map(|(path, edit)| FileEdit { path: workspace.join(path), edit });
    Call { tool: tool.to_owned(), target, place, edits: edits.collect() }
}

/// The patch format of GPT models: a header for each file, and hunks with no line numbers.
fn read_patch(patch: &str) -> Vec<(&str, Edit)> {
    let mut files = Vec::new();
    for line in patch.trim_end().lines() {
        let header = |name: &str| Some(line.strip_prefix("*** ")?.strip_prefix(name)?.trim());
        if let Some(path) = header("Add File:") {
            files.push((path, Edit::Create { text: String::new() }));
        } else if let Some(path) = header("Update File:") {
            files.push((path, Edit::Patch { hunks: vec![Hunk::default()] }));
        } else if let Some(path) = header("Delete File:") {
            files.push((path, Edit::Unsupported { reason: "it deletes the file".to_owned() }));
        } else if let Some((_, edit)) = files.last_mut().filter(|_| header("End Patch").is_none())
            && let Err(reason) = extend(edit, line)
        {
            *edit = Edit::Unsupported { reason: reason.to_owned() };
        }
    }
    files
}

fn extend(edit: &mut Edit, line: &str) -> Result<(), &'static str> {
    const MALFORMED: &str = "the patch is malformed";
    let hunks = match edit {
        Edit::Create { text } => {
            *text += &format!("{}\n", line.strip_prefix('+').ok_or(MALFORMED)?);
            return Ok(());
        }
        Edit::Patch { hunks } => hunks,
        _ => return Ok(()),
    };
    if line.starts_with("@@") && hunks.last().is_some_and(|it| it.old.len() + it.new.len() > 0) {
        hunks.push(Hunk::default());
    }
    let hunk = hunks.last_mut().ok_or(MALFORMED)?;
    match line.split_at_checked(1).unwrap_or((if line.is_empty() { " " } else { "?" }, "")) {
        ("@", _) => hunk.after.extend(
            Some(line.trim_start_matches('@').trim()).filter(|it| !it.is_empty()).map(String::from),
        ),
        ("-", text) => hunk.old.push(text.to_owned()),
        ("+", text) => hunk.new.push(text.to_owned()),
        (" ", text) => {
            hunk.old.push(text.to_owned());
            hunk.new.push(text.to_owned());
        }
        _ if line == "*** End of File" => hunk.at_end = true,
        _ if line.starts_with("*** Move to:") => return Err("it renames the file"),
        _ => return Err(MALFORMED),
    }
    Ok(())
}
