//! The tools that we run for the model. They see unsaved text, and ask the policy about every file.

mod catalog;
mod search;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use crate::context::{Excerpt, Lookup, Need, Sources, display_path, is_secret, resolve};
use crate::policy::{Access, Mode, holds_private_key};
use crate::settings::Settings;
pub use catalog::{Spec, offered};

const TIME_LIMIT: Duration = Duration::from_secs(20);
const VIEW_LINES: usize = 1000;
const MAX_OUTPUT_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub enum Refusal {
    Denied(&'static str),
    Failed(String),
}

impl From<String> for Refusal {
    fn from(cause: String) -> Self {
        Refusal::Failed(cause)
    }
}

pub struct Toolbox {
    workspace: PathBuf,
    settings: Mutex<Arc<Settings>>,
    sources: Box<dyn Sources + Send>,
}

/// One call's view of the workspace.
#[derive(Clone)]
struct Scope {
    mode: Mode,
    workspace: PathBuf,
    settings: Arc<Settings>,
}

#[derive(Deserialize)]
struct Target {
    path: Option<PathBuf>,
    view_range: Option<(i64, i64)>,
    line: Option<u32>,
    #[serde(alias = "query")]
    symbol: Option<String>,
}

impl Toolbox {
    pub fn new(
        workspace: PathBuf,
        settings: Arc<Settings>,
        sources: Box<dyn Sources + Send>,
    ) -> Self {
        Toolbox { workspace, settings: Mutex::new(settings), sources }
    }

    /// So that a new secret pattern holds from the next call on.
    pub fn update(&self, settings: Arc<Settings>) {
        *self.settings.lock().expect("no holder panics") = settings;
    }

    pub async fn call(&self, mode: Mode, tool: &str, arguments: Value) -> Result<String, Refusal> {
        let settings = self.settings.lock().expect("no holder panics").clone();
        let scope = Scope { mode, workspace: self.workspace.clone(), settings };
        let result = tokio::time::timeout(TIME_LIMIT, self.run(scope, tool, arguments)).await;
        let mut output = result.map_err(|_| format!("it took over {TIME_LIMIT:?}."))??;
        if output.len() > MAX_OUTPUT_BYTES {
            output.truncate(output.floor_char_boundary(MAX_OUTPUT_BYTES));
            output += "\n[The output is cut here. Ask for less.]";
        }
        Ok(if output.is_empty() { "Nothing found.".to_owned() } else { output })
    }

    async fn run(&self, scope: Scope, tool: &str, arguments: Value) -> Result<String, Refusal> {
        let misread = |error| format!("the arguments are wrong: {error}.");
        if matches!(tool, "grep" | "rg" | "glob") {
            let query = serde_json::from_value(arguments).map_err(misread)?;
            let unsaved = self.sources.read(Need::Unsaved).await?;
            let search = if tool == "glob" { search::glob } else { search::grep };
            let task = tokio::task::spawn_blocking(move || search(&scope, query, unsaved));
            return task.await.map_err(|error| error.to_string())?;
        }
        let Target { path, view_range, line, symbol } =
            serde_json::from_value(arguments).map_err(misread)?;
        let path = path.filter(|path| tool == "view" || !path.as_os_str().is_empty());
        let path = path.map(|path| scope.admit(&path)).transpose()?;
        let lookup = match (tool, &path) {
            ("view", Some(path)) => return self.view(&scope, path, view_range).await,
            ("diagnostics", _) => Lookup::Diagnostics,
            ("lsp_symbols", _) => Lookup::Symbols,
            ("lsp_definition", Some(_)) => Lookup::Definition,
            ("lsp_references", Some(_)) => Lookup::References,
            _ => return Err("it needs a `path`.".to_owned().into()),
        };
        let found = self.sources.read(Need::Lookup { lookup, path, line, symbol }).await?;
        let (shown, hidden): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|it| scope.admit_text(it).is_ok());
        let note = (!hidden.is_empty())
            .then(|| "[Results in secret files or outside the workspace are left out.]".to_owned());
        Ok(shown.into_iter().map(|it| it.text).chain(note).collect::<Vec<_>>().join("\n"))
    }

    async fn view(
        &self,
        scope: &Scope,
        path: &Path,
        range: Option<(i64, i64)>,
    ) -> Result<String, Refusal> {
        if let Ok(entries) = fs::read_dir(path) {
            let name = |entry: fs::DirEntry| {
                let slash =
                    if entry.file_type().is_ok_and(|kind| kind.is_dir()) { "/" } else { "" };
                display_path(&entry.path(), path) + slash
            };
            let mut names: Vec<_> = entries.flatten().map(name).collect();
            names.sort();
            return Ok(names.join("\n"));
        }
        // A last line of -1 means the end.
        let (first, last) = range.unwrap_or((1, -1));
        let first = first.clamp(1, i32::MAX.into()) as usize;
        let most = first + VIEW_LINES - 1;
        let last = usize::try_from(last).map_or(most, |last| last.min(most));
        if last < first {
            return Err("view_range ends before it starts.".to_owned().into());
        }
        let need =
            Need::File { path: path.to_owned(), lines: Some((first, last)), anchored: false };
        let excerpt = self.sources.read(need).await?.pop().unwrap_or_default();
        let excerpt = Excerpt { path: path.to_owned(), ..excerpt };
        scope.admit_text(&excerpt)?;
        if excerpt.text.contains('\0') {
            return Err("the file is binary.".to_owned().into());
        }
        let lines = (first..)
            .zip(excerpt.text.split('\n'))
            .map(|(number, line)| format!("{number}. {line}"));
        let more =
            (excerpt.last == most).then(|| format!("[Use view_range for any lines after {most}.]"));
        Ok(lines.chain(more).collect::<Vec<_>>().join("\n"))
    }
}

impl Scope {
    /// The path in full, if the policy lets it be read.
    fn admit(&self, path: &Path) -> Result<PathBuf, Refusal> {
        let path = self.workspace.join(path);
        let inside = resolve(&path).starts_with(&self.workspace);
        let secret = is_secret(&path, &self.settings.secrets);
        self.mode.allow(Access::Read { inside, secret }).map_err(Refusal::Denied)?;
        Ok(path)
    }

    /// Unsaved text may hold a key that the file doesn't.
    fn admit_text(&self, Excerpt { path, above, text, .. }: &Excerpt) -> Result<(), Refusal> {
        self.admit(path)?;
        let secret = holds_private_key(&format!("{above}{text}"));
        self.mode.allow(Access::Read { inside: true, secret }).map_err(Refusal::Denied)
    }
}
