//! What the model is told of our tools. Those that stand in for an agent's own take its arguments.

use serde_json::{Value, json};

use crate::policy::{Access, Mode};

pub struct Spec {
    pub name: &'static str,
    pub description: &'static str,
    /// A JSON schema.
    pub parameters: Value,
}

pub fn offered(mode: Mode) -> Vec<Spec> {
    if mode.allow(Access::Read { inside: true, secret: false }).is_err() {
        return Vec::new();
    }
    let text = |description: &str| json!({"type": "string", "description": description});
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
    let spec = |name, description, properties: Value, required: &[&str]| Spec {
        name,
        description,
        parameters: json!({"type": "object", "properties": properties, "required": required}),
    };
    let at_place = ["path", "line", "symbol"];
    vec![
        spec(
            "view",
            "Read a file with line numbers, or list a folder.",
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
            "Search the text of files. It lists the matching files by default.",
            search.clone(),
            &["pattern"],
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
