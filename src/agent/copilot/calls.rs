//! What a call to one of the CLI's tools was aimed at. The arguments come from the model, so
//! any of them may be missing or of the wrong type.

use std::path::Path;

use serde_json::{Value, json};

use super::guards::CORE_TOOLS;
use super::sandbox::without_door;
use crate::domain::{Call, Edit, FileEdit, PatchHunk, Place};
use crate::platform::paths::display_path;
use crate::policy::Access;
use crate::tools::READING;

pub fn describe(tool: &str, arguments: &Value, workspace: &Path) -> Call {
    let text = |field: &str| arguments[field].as_str();
    let path = text("path").filter(|path| !path.is_empty());
    let owned = |field| text(field).map(String::from);
    let file_edit =
        |edit: Option<Edit>| Vec::from_iter(path.zip(edit).map(|it| (it.0, it.1, None)));
    let edits = match tool {
        "apply_patch" => {
            read_patch(arguments.as_str().or(text("input")).or(text("patch")).unwrap_or(""))
        }
        "create" => file_edit(text("file_text").map(|text| Edit::Create { text: text.to_owned() })),
        "edit" => file_edit(Some(match (owned("old_str"), owned("new_str")) {
            (Some(old), Some(new)) => Edit::Replace { old, new },
            _ => Edit::Unsupported {
                reason: "the call needs both `old_str` and `new_str`".to_owned(),
            },
        })),
        _ => Vec::new(),
    };
    let paths: Vec<_> =
        if edits.is_empty() { Vec::from_iter(path) } else { edits.iter().map(|it| it.0).collect() };
    let line = arguments["view_range"][0].as_u64();
    let place = paths.first().map(|path| Place { path: workspace.join(path), line });

    let searched = arguments["paths"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let paths = paths.into_iter().chain(text("paths")).chain(searched);
    let paths: Vec<_> = paths.map(|path| display_path(Path::new(path), workspace)).collect();
    let action = text("command")
        .map(without_door)
        .or(text("pattern"))
        .or(text("url"))
        .or(text("query"))
        .or(text("symbol"))
        .or(text("skill"));
    let target = match (action, paths.join(", ").as_str()) {
        // "Allow and retry" goes by the target, so it must leave out nothing that matters.
        _ if !is_known(tool) => arguments.as_str().map_or(arguments.to_string(), String::from),
        (Some(command), _)
            if matches!(
                access(tool, arguments, workspace),
                Access::Shell { detached: true, .. }
            ) =>
        {
            format!("{command} (detached)")
        }
        _ if tool == "sql" && keeps_todos(arguments) => {
            text("description").unwrap_or("the plan").to_owned()
        }
        _ if tool == "sql" => arguments.to_string(),
        (Some(action), "") => action.to_owned(),
        (Some(action), paths) => format!("{action} in {paths}"),
        (None, "") if tool == "ask_user" => {
            text("question").or(text("message")).unwrap_or_default().to_owned()
        }
        (None, "") if tool == "task" => text("description").unwrap_or_default().to_owned(),
        (None, "") if tool == "diagnostics" => "all open files".to_owned(),
        (None, "") => arguments.as_str().map_or(arguments.to_string(), String::from),
        (None, paths) => paths.to_owned(),
    };
    let edits = edits.into_iter().map(|(path, edit, move_to)| FileEdit {
        path: workspace.join(path),
        edit,
        move_to: move_to.map(|path| workspace.join(path)),
    });
    Call {
        tool: tool.to_owned(),
        target,
        place,
        edits: edits.collect(),
        only_reads: READING.contains(&tool),
    }
}

fn is_known(tool: &str) -> bool {
    [&CORE_TOOLS[..], &READING, &["sql", "task", "web_fetch", "ask_user"]].concat().contains(&tool)
}

/// The tool and arguments that a permission request is about. Our hook makes each name them, but
/// the CLI may have a question of its own.
pub fn requested(request: &Value) -> (String, Value) {
    match (request["kind"].as_str().unwrap_or("unknown"), request["toolName"].as_str()) {
        ("hook", Some(tool)) => (tool.to_owned(), request["toolArgs"].clone()),
        ("mcp" | "custom-tool", Some(tool)) => (tool.to_owned(), request["args"].clone()),
        ("shell", _) => ("bash".to_owned(), json!({"command": request["fullCommandText"]})),
        ("url", _) => ("web_fetch".to_owned(), json!({"url": request["url"]})),
        (kind, tool) => (format!("{kind} {}", tool.unwrap_or("request")), request.clone()),
    }
}

pub fn access(tool: &str, arguments: &Value, workspace: &Path) -> Access {
    match (tool, arguments["command"].as_str(), arguments["url"].as_str()) {
        ("bash" | "powershell", command, _) => Access::Shell {
            command: command.map(without_door).map_or(arguments.to_string(), String::from),
            directory: None,
            workspace: workspace.to_owned(),
            is_confined: false,
            detached: !matches!(arguments["detach"], Value::Null | Value::Bool(false)),
        },
        ("web_fetch", _, Some(url)) => Access::Url(url.to_owned()),
        ("sql", ..) if keeps_todos(arguments) => Access::Bookkeeping,
        ("list_agents" | "write_agent", ..) => Access::Bookkeeping,
        _ if follows_a_command(tool) => Access::Bookkeeping,
        _ => Access::Other,
    }
}

pub fn follows_a_command(tool: &str) -> bool {
    matches!(tool, "read_bash" | "stop_bash" | "read_powershell" | "stop_powershell" | "read_agent")
}

/// The CLI keeps its to-do list in the session's SQLite database. Statements of these four kinds
/// can't reach another file. A `;` inside a string only makes us ask.
fn keeps_todos(arguments: &Value) -> bool {
    let query = arguments["query"].as_str().unwrap_or_default().to_lowercase();
    let is_plain = |statement: &str| {
        let verb = statement.split_whitespace().next();
        verb.is_none_or(|verb| ["select", "insert", "update", "delete"].contains(&verb))
    };
    (arguments["database"].is_null() || arguments["database"] == "session")
        && query.contains("todo")
        && query.split(';').all(is_plain)
}

/// The patch format of GPT models: a header for each file, and hunks with no line numbers.
fn read_patch(patch: &str) -> Vec<(&str, Edit, Option<&str>)> {
    let mut files = Vec::new();
    for line in patch.trim_end().lines() {
        let header = |name: &str| Some(line.strip_prefix("*** ")?.strip_prefix(name)?.trim());
        if let Some(path) = header("Add File:") {
            files.push((path, Edit::Create { text: String::new() }, None));
        } else if let Some(path) = header("Update File:") {
            files.push((path, Edit::Patch { hunks: vec![PatchHunk::default()] }, None));
        } else if let Some(path) = header("Delete File:") {
            files.push((path, Edit::Delete, None));
        } else if let (Some(path), Some((_, Edit::Patch { .. }, move_to))) =
            (header("Move to:"), files.last_mut())
        {
            *move_to = Some(path);
        } else if let Some((_, edit, _)) =
            files.last_mut().filter(|_| header("End Patch").is_none())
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
        hunks.push(PatchHunk::default());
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
        _ => return Err(MALFORMED),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_patch_gives_back_the_lines_that_it_was_made_of(lines in proptest::collection::vec("[ +-](@@|\\*\\*\\* Add File: b|[aé +-]){0,3}", 1..8)) {
            let patch = format!("*** Begin Patch\n*** Update File: a\n@@\n{}\n*** End Patch\n", lines.join("\n"));
            let side = |other| lines.iter().filter(|it| !it.starts_with(other)).map(|it| it[1..].to_owned()).collect();
            let hunks = vec![PatchHunk { old: side('+'), new: side('-'), ..PatchHunk::default() }];
            assert_eq!(read_patch(&patch), [("a", Edit::Patch { hunks }, None)]);
        }

        #[test]
        fn no_statement_that_reaches_a_file_passes_for_the_plan(before in r"(select \* from todos;|[ \n;]|/\* select \*/|-- select\n){0,4}", verb in "(?i-u)attach|vacuum|pragma") {
            assert!(keeps_todos(&json!({"query": "SELECT * FROM todos; delete from todos;"})));
            assert!(!keeps_todos(&json!({"query": format!("{before}{verb} 'todo.db'")})));
        }

        #[test]
        fn any_text_names_only_the_files_in_its_headers(patch in r"(\*\*\* (Add|Update|Delete) File: a\n|\*\*\* Move to: b\n|\*\*\* End of File\n|[@é+ -]{0,3}\n){0,8}") {
            assert_eq!(read_patch(&patch).len(), patch.matches("File: a").count());
        }
    }
}
