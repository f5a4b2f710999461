//! What the model is told of our tools. Those that stand in for an agent's own take its arguments.

use serde_json::{Value, json};

use crate::config::{Settings, ToolSpec};
use crate::domain::Mode;

pub const READING: [&str; 9] = [
    SKILL,
    "view",
    "glob",
    "grep",
    "rg",
    "diagnostics",
    "lsp_definition",
    "lsp_references",
    "lsp_symbols",
];
pub const SKILL: &str = "skill";
pub const ASKING: &str = "ask_user";
pub const EDITING: [&str; 3] = ["edit", "create", "apply_patch"];

const PATCH_FORMAT: &str = "\
Add, change, rename or delete files. Give about three lines of context around each change, and put \
a class or function heading after @@ where those are not unique:
*** Begin Patch
*** Add File: new.txt
+a line
*** Update File: old.txt
*** Move to: renamed.txt
@@ heading
 context
-removed
+added
*** Delete File: gone.txt
*** End Patch";

pub fn offered(mode: Mode, settings: &Settings) -> Vec<ToolSpec> {
    match mode {
        Mode::Passive => asking(),
        Mode::Read => [asking(), reading()].concat(),
        Mode::Agent | Mode::Auto => {
            [asking(), reading(), editing(), settings.tools.clone()].concat()
        }
    }
}

fn asking() -> Vec<ToolSpec> {
    let properties = json!({
        "question": text("One question, which makes sense away from this conversation"),
        "choices": {"type": "array", "items": {"type": "string"}},
        "allow_freeform": {"type": "boolean", "description": "Take other answers too. Default: true"},
    });
    vec![spec(
        ASKING,
        "Ask the user a question, and wait for the answer.",
        properties,
        &["question"],
    )]
}

fn spec(name: &str, description: &str, properties: Value, required: &[&str]) -> ToolSpec {
    ToolSpec {
        name: name.to_owned(),
        description: description.to_owned(),
        parameters: json!({"type": "object", "properties": properties, "required": required}),
    }
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn editing() -> Vec<ToolSpec> {
    let path = text("Absolute, or relative to the workspace");
    vec![
        spec(
            "edit",
            "Replace text that occurs exactly once in a file. Several calls apply in order.",
            json!({"path": path, "old_str": text("Without line numbers"), "new_str": text("Its replacement")}),
            &["path", "old_str", "new_str"],
        ),
        spec(
            "create",
            "Create a file that doesn't exist yet, and its folders.",
            json!({"path": path, "file_text": text("The whole content")}),
            &["path", "file_text"],
        ),
        spec("apply_patch", PATCH_FORMAT, json!({"input": text("The patch")}), &["input"]),
    ]
}

fn reading() -> Vec<ToolSpec> {
    let count = |description: &str| json!({"type": "integer", "description": description});
    let path = text("Absolute, or relative to the workspace");
    let paths = json!({"type": "array", "items": path, "description": "Default: the workspace"});
    let range = json!({"type": "array", "items": {"type": "integer"}, "description": "First and last line; -1 is the end"});
    let search = json!({
        "pattern": text("A regular expression"),
        "paths": paths,
        "output_mode": {"type": "string", "enum": ["content", "files_with_matches", "count"]},
        "glob": text("Only files that match, as in *.rs"),
        "type": text("Only files of this type, as in rust"),
        "-i": {"type": "boolean", "description": "Ignore case"},
        "-A": count("Lines after each match"),
        "-B": count("Lines before each match"),
        "-C": count("Lines around each match"),
        "head_limit": count("The most lines to return"),
        "multiline": {"type": "boolean", "description": "Let a match span lines"},
    });
    let place =
        json!({"path": path, "line": count("From 1"), "symbol": text("Its name on that line")});
    let at_place = ["path", "line", "symbol"];
    vec![
        spec(
            "view",
            "Read a file with line numbers, see an image, or list a folder.",
            json!({"path": path, "view_range": range}),
            &["path"],
        ),
        spec(
            "glob",
            "Find files by name.",
            json!({"pattern": text("As in src/**/*.rs"), "paths": paths}),
            &["pattern"],
        ),
        spec(
            "grep",
            "Search the text of files. It lists the matching files by default, and skips what git ignores.",
            search.clone(),
            &["pattern"],
        ),
        spec(
            SKILL,
            "Load one of the skills that the system message lists.",
            json!({"skill": text("Its name")}),
            &["skill"],
        ),
        // GPT models know it by this name.
        spec("rg", "The same as grep.", search, &["pattern"]),
        spec(
            "diagnostics",
            "The editor's errors and warnings, for one open file or for all.",
            json!({"path": path}),
            &[],
        ),
        spec(
            "lsp_definition",
            "Where a symbol is defined, from the language server.",
            place.clone(),
            &at_place,
        ),
        spec(
            "lsp_references",
            "Where a symbol is used, from the language server.",
            place,
            &at_place,
        ),
        spec(
            "lsp_symbols",
            "The symbols of a file, or those of the workspace that match a query.",
            json!({"path": path, "query": text("Part of a name")}),
            &[],
        ),
    ]
}
