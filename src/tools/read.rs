//! The tools that only look: at files, at diagnostics, and at what language servers know.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use std::sync::Mutex;

use serde::Deserialize;
use serde_json::Value;

use super::{Refusal, TIME_LIMIT, Toolbox, search, within};
use crate::consent::Attempt;
use crate::context::{Excerpt, Lookup, Need, display_path, resolve};
use crate::policy::{Access, BY_POLICY, File, Verdict, holds_private_key};

const VIEW_LINES: usize = 1000;

/// What one call may see.
pub(super) struct Scope {
    pub attempt: Attempt,
    /// The files and folders that the call named, and may read.
    pub admitted: Vec<File>,
    /// Why a policy kept files out of the result.
    barred: Mutex<BTreeSet<String>>,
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
    pub(super) async fn read(&self, attempt: Attempt, arguments: Value) -> Result<String, Refusal> {
        let misread = |error| format!("the arguments are wrong: {error}.");
        let tool = attempt.call.tool.clone();
        let mut scope = Scope::new(attempt);
        if matches!(tool.as_str(), "grep" | "rg" | "glob") {
            let query: search::Query = serde_json::from_value(arguments).map_err(misread)?;
            for root in query.roots() {
                scope.admit(root).await?;
            }
            let unsaved = self.supply(Need::Unsaved).await?;
            let search = if tool == "glob" { search::glob } else { search::grep };
            let task = tokio::task::spawn_blocking(move || {
                Ok(scope.with_notes(search(&scope, query, unsaved)?))
            });
            return within(TIME_LIMIT, task).await?.map_err(|error| error.to_string())?;
        }
        let Target { path, view_range, line, symbol } =
            serde_json::from_value(arguments).map_err(misread)?;
        let path = path.filter(|path| tool == "view" || !path.as_os_str().is_empty());
        let file = scope.admit(path.as_deref().unwrap_or(Path::new(""))).await?;
        let path = path.map(|_| file.path.clone());
        let lookup = match (tool.as_str(), &path) {
            ("view", Some(_)) => return self.view(&scope, file, view_range).await,
            ("diagnostics", _) => Lookup::Diagnostics,
            ("lsp_symbols", _) => Lookup::Symbols,
            ("lsp_definition", Some(_)) => Lookup::Definition,
            ("lsp_references", Some(_)) => Lookup::References,
            _ => return Err("it needs a `path`.".to_owned().into()),
        };
        let found = self.supply(Need::Lookup { lookup, path, line, symbol }).await?;
        let (mut shown, count) = (Vec::new(), found.len());
        for Excerpt { path, text, .. } in found {
            if scope.shows(self.consent.file(&path), &text).await {
                shown.push(text);
            }
        }
        if shown.len() < count {
            shown.push(
                "[Results in withheld files or outside the workspace are left out.]".to_owned(),
            );
        }
        Ok(scope.with_notes(shown.join("\n")))
    }

    /// For an agent that asks for a file by itself.
    pub async fn whole_text(&self, attempt: Attempt, path: &Path) -> Result<String, Refusal> {
        let mut scope = Scope::new(attempt);
        let file = scope.admit(path).await?;
        let text = self.current_text(path).await?;
        scope.admit_text(file, &text).await.map(|()| text)
    }

    /// With a newline after every line. A file that doesn't exist is empty.
    pub async fn current_text(&self, path: &Path) -> Result<String, String> {
        let text = match self.supply(Need::Whole { path: path.to_owned() }).await {
            Err(_) if !path.exists() => String::new(),
            found => found?.pop().unwrap_or_default().text,
        };
        Ok(if text.is_empty() { text } else { text + "\n" })
    }

    pub async fn unsaved_under(&self, real_path: &Path) -> Vec<PathBuf> {
        let unsaved = self.supply(Need::Unsaved).await.unwrap_or_default();
        unsaved
            .into_iter()
            .map(|it| resolve(&it.path))
            .filter(|it| it.starts_with(real_path))
            .collect()
    }

    async fn view(
        &self,
        scope: &Scope,
        file: File,
        range: Option<(i64, i64)>,
    ) -> Result<String, Refusal> {
        let path = file.path.clone();
        if let Ok(entries) = fs::read_dir(&path) {
            let name = |entry: fs::DirEntry| {
                let slash =
                    if entry.file_type().is_ok_and(|kind| kind.is_dir()) { "/" } else { "" };
                display_path(&entry.path(), &path) + slash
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
        let need = Need::File { path, lines: Some((first, last)), anchored: false };
        let Excerpt { above, text, last, .. } = self.supply(need).await?.pop().unwrap_or_default();
        scope.admit_text(file, &format!("{above}{text}")).await?;
        if text.contains('\0') {
            return Err("the file is binary.".to_owned().into());
        }
        let lines =
            (first..).zip(text.split('\n')).map(|(number, line)| format!("{number}. {line}"));
        let more = (last == most).then(|| format!("[Use view_range for any lines after {most}.]"));
        Ok(lines.chain(more).collect::<Vec<_>>().join("\n"))
    }
}

impl Scope {
    fn new(attempt: Attempt) -> Self {
        Scope { attempt, admitted: Vec::new(), barred: Mutex::default() }
    }

    fn with_notes(&self, output: String) -> String {
        let barred = self.barred.lock().expect("no holder panics");
        let notes = barred.iter().map(|reason| format!("\n[Some files are left out {reason}.]"));
        (output + &notes.collect::<String>()).trim_start_matches('\n').to_owned()
    }

    async fn admit(&mut self, path: &Path) -> Result<File, Refusal> {
        let file = self.attempt.consent.file(path);
        let answer = self.attempt.permit(Access::Read(file.clone()), &Value::Null).await;
        answer.map_err(Refusal::Denied)?;
        self.admitted.push(file.clone());
        Ok(file)
    }

    /// Unsaved text may hold a key that the file doesn't.
    async fn admit_text(&self, file: File, text: &str) -> Result<(), Refusal> {
        if file.secret || !holds_private_key(text) {
            return Ok(());
        }
        let access = Access::Read(File { secret: true, ..file });
        self.attempt.permit(access, &Value::Null).await.map_err(Refusal::Denied)
    }

    /// Whether a result may quote this text. Consent to a folder doesn't cover its secrets.
    pub async fn shows(&self, mut file: File, text: &str) -> bool {
        file.secret |= holds_private_key(text);
        let is_named =
            self.admitted.iter().any(|it| it.real == file.real && it.secret == file.secret);
        let is_covered = is_named
            || !file.secret && self.admitted.iter().any(|it| file.real.starts_with(&it.real));
        match self.attempt.verdict(&Access::Read(file)).await {
            Verdict::Run => true,
            Verdict::Ask | Verdict::AskPerson { by_name: false } => is_covered,
            Verdict::AskPerson { by_name: true } if is_named => true,
            verdict => {
                let reason = match verdict {
                    Verdict::Deny(reason) => Some(reason).filter(|it| it.starts_with(BY_POLICY)),
                    _ => Some(format!("{BY_POLICY}each has to be approved by name")),
                };
                self.barred.lock().expect("no holder panics").extend(reason);
                false
            }
        }
    }
}
