//! How a change is described: to the user before it is made, and to the model afterwards.

use std::path::Path;

use serde::Deserialize;

use super::{FilePlan, Operation, Resolved, hunks};
use crate::domain::FileChange;

/// What the front end made of one file's write.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Written {
    /// The file's text now, unless it was deleted.
    pub text: Option<String>,
    pub is_saved: bool,
    pub has_moved: bool,
    /// The text is not what the disk holds, as when a plugin decrypts it, and so must not be stored.
    pub is_private: bool,
    #[serde(default)]
    pub has_language_server: bool,
    /// Why it was not saved, or its operation failed.
    pub problem: Option<String>,
}

#[derive(Debug, PartialEq)]
pub struct EditReport {
    /// It quotes nothing of the file.
    pub summary: String,
    pub diff: Option<String>,
}

impl FilePlan {
    /// `name` gives a path as the user sees it.
    pub fn describe(&self, name: impl Fn(&Path) -> String) -> EditReport {
        let old = if self.document.is_there() { &*self.document.text } else { "" };
        let mut summary = match (&self.operation, hunks::between(old, &self.proposal).len()) {
            (Some(Operation::Create(_) | Operation::Restore(_)), _) => "new file".to_owned(),
            (Some(Operation::Delete), _) => "deleted".to_owned(),
            (Some(Operation::Rename(path)), _) => format!("renamed to {}", name(path)),
            (None, 1) => "1 hunk".to_owned(),
            (None, count) => format!("{count} hunks"),
        };
        if !self.contested.is_empty() {
            summary += &format!(", {} where the file has changed since", self.contested.len());
        }
        EditReport { summary, diff: diff(old, &self.proposal) }
    }
}

impl Resolved {
    /// It has a diff where the model could not know the result, and always if `is_news`.
    pub fn report(
        &self,
        written: &Written,
        is_news: bool,
        name: impl Fn(&Path) -> String,
    ) -> EditReport {
        if self.is_rejected() {
            return EditReport { summary: "the user rejected this change.".to_owned(), diff: None };
        }
        let done = match &self.operation {
            Some(Operation::Create(_)) if !self.document.is_there() => "created".to_owned(),
            Some(Operation::Restore(_)) => "restored".to_owned(),
            Some(Operation::Rename(path)) => format!("renamed to {}", name(path)),
            _ => "changed".to_owned(),
        };
        let mut sentences = vec![match (&written.problem, &written.text) {
            (Some(problem), _) => format!("not carried out on disk: {problem}."),
            (None, None) => "deleted.".to_owned(),
            _ if written.is_saved => format!("{done} and saved."),
            _ => "changed in the editor and not saved, since the user has unsaved changes there. Commands see the old text.".to_owned(),
        }];
        if self.is_restyled {
            sentences.push("Its blanks were changed to follow .editorconfig.".to_owned());
        }
        if self.is_edited {
            sentences.push("The user changed the proposal.".to_owned());
        }
        if !self.is_whole() {
            sentences.push(format!(
                "The user accepted {} of {} hunks.",
                self.hunks.len(),
                self.offered
            ));
        }
        if written.is_saved && written.text.as_ref().is_some_and(|it| *it != self.after()) {
            sentences.push("The editor changed it on saving.".to_owned());
        }
        let shown = written.text.as_ref().filter(|_| is_news || sentences.len() > 1);
        let diff = shown.and_then(|after| diff(self.before(), after));
        EditReport {
            summary: sentences.join(" "),
            diff: diff.map(|it| format!("This was applied:\n{it}")),
        }
    }
}

impl std::fmt::Display for EditReport {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.summary)?;
        self.diff.iter().try_for_each(|diff| write!(formatter, "\n{diff}"))
    }
}

pub fn file_change(name: String, old: &str, new: &str) -> FileChange {
    const KEPT_LINES: usize = 200;
    let all = hunks::between(old, new);
    let shorten = |line: &str| line[..line.floor_char_boundary(300)].to_owned();
    FileChange {
        name,
        added: all.iter().map(|it| it.lines.len()).sum(),
        removed: all.iter().map(|it| it.after - it.first).sum(),
        diff: super::join(hunks::unified(old, new).lines().take(KEPT_LINES).map(shorten)),
    }
}

fn diff(old: &str, new: &str) -> Option<String> {
    (old != new).then(|| hunks::unified(old, new))
}
