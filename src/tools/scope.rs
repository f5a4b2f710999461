//! What one reading call may see, and what it had to leave out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Mutex;

use serde_json::Value;

use super::Refusal;
use crate::approval::Attempt;
use crate::domain::Denial;
use crate::policy::{Access, FileInfo, Verdict, holds_private_key};

const NAMES_SHOWN: usize = 5;

pub struct Scope {
    pub attempt: Attempt,
    /// The files and folders that the call named, and may read.
    pub admitted: Vec<FileInfo>,
    /// The names of what was left out, by the reason.
    left_out: Mutex<BTreeMap<String, BTreeSet<String>>>,
}

impl Scope {
    pub fn new(attempt: Attempt) -> Self {
        Scope { attempt, admitted: Vec::new(), left_out: Mutex::default() }
    }

    pub async fn admit(&mut self, path: &Path) -> Result<FileInfo, Refusal> {
        let file = self.attempt.gate.file(path).await;
        self.attempt.permit(Access::Read(file.clone()), &Value::Null).await?;
        self.admitted.push(file.clone());
        Ok(file)
    }

    /// Unsaved text may hold a key that the file doesn't.
    pub async fn admit_text(&self, file: FileInfo, text: &str) -> Result<(), Refusal> {
        if file.secret || !holds_private_key(text) {
            return Ok(());
        }
        let access = Access::Read(FileInfo { secret: true, ..file });
        self.attempt.permit(access, &Value::Null).await.map_err(Refusal::Denied)
    }

    /// Whether a result may quote this file. Consent to a folder doesn't cover its secrets.
    pub async fn shows(&self, file: FileInfo) -> bool {
        let is_named =
            self.admitted.iter().any(|it| it.real == file.real && it.secret == file.secret);
        let covers = |it: &FileInfo| {
            !file.secret && it.outside == file.outside && file.real.starts_with(&it.real)
        };
        let is_covered = is_named || self.admitted.iter().any(covers);
        let concern = file.concern();
        let path = file.real.clone();
        let denial = match self.attempt.verdict(&Access::Read(file)).await {
            Verdict::Run => return true,
            Verdict::Ask | Verdict::AskPerson { by_name: false } if is_covered => return true,
            Verdict::AskPerson { by_name: true } if is_named => return true,
            Verdict::Deny(denial) => denial,
            _ => concern.map_or(
                Denial::Policy("it has to be approved by name".to_owned()),
                Denial::Concern,
            ),
        };
        // What a rule hides has its name hidden too.
        let name = matches!(denial, Denial::Concern(_)).then_some(&*path);
        let is_first = self.leave_out(name, &denial.to_string());
        if is_first && let Denial::Policy(reason) = denial {
            self.attempt.report(&format!("a file is left out, since {reason}"));
        }
        false
    }

    /// Returns whether it is the first that is left out for this reason.
    pub fn leave_out(&self, path: Option<&Path>, reason: &str) -> bool {
        let mut left_out = self.left_out.lock().expect("no holder panics");
        let is_first = !left_out.contains_key(reason);
        left_out.entry(reason.to_owned()).or_default().extend(path.map(|it| self.name(it)));
        is_first
    }

    pub fn name(&self, path: &Path) -> String {
        self.attempt.gate.workspace.name(path)
    }

    /// The result, and a line for each kind of thing that it lacks.
    pub fn with_notes(&self, lines: Vec<String>) -> String {
        let left_out = self.left_out.lock().expect("no holder panics");
        let notes = left_out.iter().map(|(reason, names)| {
            let shown = names.iter().take(NAMES_SHOWN).cloned().collect::<Vec<_>>().join(", ");
            match names.len() {
                0 => format!("[Some files are left out {reason}.]"),
                1..=NAMES_SHOWN => format!("[Left out {shown}: {reason}.]"),
                count => format!("[Left out {shown} and {} more: {reason}.]", count - NAMES_SHOWN),
            }
        });
        let nothing = lines.is_empty().then(|| "Nothing found.".to_owned());
        lines.into_iter().chain(nothing).chain(notes).collect::<Vec<_>>().join("\n")
    }
}
