//! The tools that only look: at files, at diagnostics, and at what language servers know.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::scope::Scope;
use super::{Refusal, SKILL, Toolbox, search};
use crate::approval::Attempt;
use crate::context::{TextKind, instructions};
use crate::host::{FileLines, FileRequest, Lookup, LookupSubject};
use crate::platform::paths::resolve;
use crate::platform::tasks::blocking;
use crate::policy::holds_private_key;

#[derive(Deserialize)]
struct ReadArguments {
    path: Option<PathBuf>,
    view_range: Option<Vec<f64>>,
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
            let query: search::SearchArguments =
                serde_json::from_value(arguments).map_err(misread)?;
            for root in query.roots() {
                scope.admit(root).await?;
            }
            let unsaved = self.host.unsaved_files().await?;
            let host = self.host.clone();
            return blocking(move || {
                let unsaved = unsaved.into_iter().map(|it| (resolve(&it), it)).collect();
                match tool.as_str() {
                    "glob" => search::glob(&scope, query, &unsaved),
                    _ => search::grep(&scope, query, &unsaved, &*host),
                }
            })
            .await;
        }
        if tool == SKILL {
            scope.admit(Path::new("")).await?;
            let skills = self.gate.skills.get();
            let skill = skills.iter().find(|it| arguments["skill"] == it.name && it.is_for_model);
            return Ok(skill.ok_or("there is no such skill.".to_owned())?.read(&self.gate).await?);
        }
        let ReadArguments { path, view_range, line, symbol } =
            serde_json::from_value(arguments).map_err(misread)?;
        let path = path.filter(|path| tool == "view" || !path.as_os_str().is_empty());
        let file = scope.admit(path.as_deref().unwrap_or(Path::new(""))).await?;
        let path = path.map(|_| file.path.clone());
        let subject = match (tool.as_str(), &path) {
            ("view", Some(_)) => {
                let paths = [file.real.clone()];
                let text = self.view(&scope, file, &view_range.unwrap_or_default()).await?;
                return Ok(text + &instructions::for_call(&self.gate, &paths).await);
            }
            ("diagnostics", _) => LookupSubject::Diagnostics,
            ("lsp_symbols", _) => LookupSubject::Symbols,
            ("lsp_definition", Some(_)) => LookupSubject::Definition,
            ("lsp_references", Some(_)) => LookupSubject::References,
            _ => return Err("it needs a `path`.".to_owned().into()),
        };
        let mut shown = Vec::new();
        for FileLines { path, text } in
            self.host.look_up(Lookup { subject, path, line, symbol }).await?
        {
            let mut file = self.gate.file(&path).await;
            file.secret |= holds_private_key(&text);
            if scope.shows(file).await {
                shown.push(text);
            }
        }
        Ok(scope.with_notes(shown))
    }

    /// For an agent that asks for a file by itself.
    pub async fn whole_text(&self, attempt: Attempt, path: &Path) -> Result<String, Refusal> {
        let mut scope = Scope::new(attempt);
        let file = scope.admit(path).await?;
        let text = self.current_text(path).await?;
        scope.admit_text(file, &text).await?;
        Ok(scope.attempt.pass(&text, TextKind::Source).await.text)
    }

    /// The file as the model would see it.
    pub async fn masked_text(&self, path: &Path) -> Result<String, String> {
        let text = self.current_text(path).await?;
        let own = [resolve(path)];
        Ok(self.gate.pass(&text, TextKind::Source, &own).await.text)
    }

    /// With a newline after every line. A file that doesn't exist is empty.
    pub async fn current_text(&self, path: &Path) -> Result<String, String> {
        let request = FileRequest { path: path.to_owned(), lines: None, is_attachment: false };
        let text = match self.host.read_file(request).await {
            Err(_) if !path.exists() => String::new(),
            found => found?.text,
        };
        Ok(if text.is_empty() { text } else { text + "\n" })
    }

    pub async fn unsaved_under(&self, real_path: &Path) -> Vec<PathBuf> {
        let unsaved = self.host.unsaved_files().await.unwrap_or_default();
        unsaved.into_iter().map(|it| resolve(&it)).filter(|it| it.starts_with(real_path)).collect()
    }
}
