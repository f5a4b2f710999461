//! Named prompts: the user's own, the built-in ones, and last the repository's.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::{Captures, Regex};

use super::{Gate, without_front_matter};
use crate::platform::paths::display_path;

const FOLDER: &str = ".github/prompts";

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{(\w+)(?::([\w-]+)(?::([^}]*))?)?\}").expect("it is valid"));
static INPUT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"([\w-]+)=(?:"([^"]*)"|(\S+))"#).expect("it is valid"));

const REVIEW: &str = "\
Review this code, or only the selection if there is one, for bugs, risks and unclear parts. \
Write each finding on a line of its own, as \
`path:line: severity: message`, or `path:first-last: severity: message` for several lines. The \
severity is error, warning or info. Use the line numbers shown. If you find nothing, say so.";

/// The name, what completion says of it, and the text.
pub const BUILT_IN: [(&str, &str, &str); 10] = [
    (
        "explain",
        "Explain the code",
        "Explain what this code does and how, starting with a summary.",
    ),
    ("review", "Review the code; findings become diagnostics", REVIEW),
    (
        "fix",
        "Fix the code, with its diagnostics",
        "Find what is wrong with this code, using any diagnostics above. Say why, then give the \
         corrected code as one fenced block that can replace the code shown, indentation included.",
    ),
    (
        "edit",
        "Rewrite the selection as you say, through a review",
        "Rewrite the selected text, or else the current file, as asked below. Call no tool to edit it. \
         Give the result as one fenced block: all of a selection, or what changes in a file.",
    ),
    (
        "insert",
        "Write new code at the cursor, through a review",
        "Write the new code that is asked for below. It goes at the selected line, or else at the \
         cursor. Call no tool to edit. Give only the new code, as one fenced block.",
    ),
    (
        "tests",
        "Write tests for the code",
        "Write tests for this code in the project's usual framework, covering edge cases and errors. \
         Follow any test that is shown for reference, and name the file that yours belong in.",
    ),
    (
        "docs",
        "Document the code",
        "Add documentation comments to this code in its language's usual style, and change nothing \
         else. Give the result as one fenced block that can replace the code shown.",
    ),
    (
        "plan",
        "Explore without changing anything, and propose a plan",
        "Only plan for now: read and search as much as you need, but edit nothing and run no command. \
         End with a numbered plan that names each file to change and how to check the result. The task:",
    ),
    ("steer", "Reach the answer that is under way", ""),
    (
        "commit",
        "Write a message for the staged changes",
        "Write a commit message for #gitdiff:staged in a fenced `gitcommit` block: an imperative \
         subject of at most 50 characters, then a body that says why, wrapped at 72. Where the \
         recent messages have a style of their own, follow that.",
    ),
];

pub struct Named<'a> {
    pub name: &'a str,
    pub text: String,
    /// The folder of its file, if the repository defines it.
    pub folder: Option<PathBuf>,
    /// What the user typed after the name.
    pub rest: &'a str,
}

/// What a prompt file's variables stand for.
pub struct Variables<'a> {
    pub workspace: &'a Path,
    pub file: Option<PathBuf>,
    pub selection: String,
}

impl Named<'_> {
    /// The targets of its Markdown links.
    pub fn links(&self) -> Vec<String> {
        let target = |event| match event {
            Event::Start(Tag::Link { dest_url, .. }) => {
                Some(dest_url.split('#').next()?.replace("%20", " "))
            }
            _ => None,
        };
        Parser::new(&self.text).filter_map(target).collect()
    }

    /// What the model gets. A file's variables are those of VS Code, and any other stays as written.
    pub fn fill(&self, place: &Variables) -> Result<String, String> {
        let given = |it: Captures<'_>| {
            (it[1].to_owned(), it.get(2).or(it.get(3)).map_or("", |it| it.as_str()).to_owned())
        };
        let inputs: HashMap<_, _> = INPUT.captures_iter(self.rest).map(given).collect();
        let mut wanted: Vec<_> =
            VARIABLE.captures_iter(&self.text).filter_map(|it| Some(it.get(2)?.as_str())).collect();
        wanted.sort();
        wanted.dedup();
        let mut problem = None;
        let mut value = |found: &Captures| {
            let part = |part: fn(&Path) -> Option<&std::ffi::OsStr>| {
                let file = place.file.as_deref().filter(|it| *it != "").and_then(part);
                file.map(|it| display_path(it.as_ref(), place.workspace))
                    .ok_or("needs a current file".to_owned())
            };
            let value = match (&found[1], found.get(2).map(|it| it.as_str())) {
                ("input", Some(name)) => {
                    let is_only = wanted.len() == 1 && !self.rest.is_empty();
                    let hint = found.get(3).map_or("VALUE", |it| it.as_str());
                    (inputs.get(name).cloned().or(is_only.then(|| self.rest.to_owned())))
                        .ok_or(format!("needs an input. Add {name}=\"{hint}\""))
                }
                ("selection" | "selectedText", _) => Ok(place.selection.clone()),
                ("file" | "relativeFile", _) => part(|it| Some(it.as_os_str())),
                ("fileBasename", _) => part(Path::file_name),
                ("fileBasenameNoExtension", _) => part(Path::file_stem),
                ("fileDirname", _) => part(|it| Some(it.parent()?.as_os_str())),
                ("workspaceFolder", _) => Ok(place.workspace.display().to_string()),
                ("workspaceFolderBasename", _) => {
                    Ok(place.workspace.file_name().unwrap_or_default().display().to_string())
                }
                _ => Ok(found[0].to_owned()),
            };
            value
                .unwrap_or_else(|it| problem.get_or_insert(format!("/{} {it}.", self.name)).clone())
        };
        let text = if self.folder.is_some() {
            VARIABLE.replace_all(&self.text, &mut value)
        } else {
            (&self.text).into()
        };
        let filled = format!("{text}\n\n{}", self.rest).trim().to_owned();
        problem.map_or(Ok(filled), Err)
    }
}

/// The name and the rest of a text that starts with `/name`, unless the user, we or a prompt file define that.
pub fn undefined<'a>(typed: &'a str, gate: &Gate) -> Option<(&'a str, &'a str)> {
    let (word, rest) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
    let name = word.strip_prefix('/').filter(|it| !it.contains('/'))?;
    let is_defined = BUILT_IN.iter().any(|it| it.0 == name)
        || gate.settings.get().prompts.contains_key(name)
        || gate.workspace.root.join(format!("{FOLDER}/{name}.prompt.md")).is_file();
    (!is_defined).then_some((name, rest.trim()))
}

/// None if the text doesn't start with `/name`. `given` is that prompt's text, if the front end has it.
pub async fn expand<'a>(
    typed: &'a str,
    given: Option<String>,
    gate: &Gate,
) -> Result<Option<Named<'a>>, String> {
    let (word, rest) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
    let is_name = |name: &&str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
    };
    let Some(name) = word.strip_prefix('/').filter(is_name) else { return Ok(None) };
    // As in "/etc.conf is wrong".
    if name.contains('.')
        && !gate.workspace.root.join(format!("{FOLDER}/{name}.prompt.md")).is_file()
    {
        return Ok(None);
    }
    let built_in = BUILT_IN.iter().find(|it| it.0 == name).map(|it| it.2.to_owned());
    let own = given.or(gate.settings.get().prompts.get(name).cloned()).or(built_in);
    let folder = own.is_none().then(|| gate.workspace.root.join(FOLDER));
    let text = match own {
        Some(text) => text,
        None => read(name, gate).await?,
    };
    Ok(Some(Named { name, text, folder, rest: rest.trim() }))
}

async fn read(name: &str, gate: &Gate) -> Result<String, String> {
    let file = format!("{FOLDER}/{name}.prompt.md");
    let refuse = |reason: &str| format!("Can't use {file}: {reason}.");
    let path = gate.workspace.root.join(&file);
    if !path.is_file() {
        return Err(format!("There is no prompt /{name}, built in or in {file}."));
    }
    let text = gate
        .read(&path, &gate.workspace.root, gate.settings.get().max_bytes)
        .await
        .map_err(|reason| refuse(&reason))?;
    // Front matter picks tools and models, which is not a repository's to do.
    without_front_matter(&text).map_err(|reason| refuse(&reason))
}
