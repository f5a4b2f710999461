//! A plan as hunks to decide, and what the decisions come to.

use serde::{Deserialize, Serialize};

use super::hunks::Hunk;
use super::words::ChangedWords;
use super::{Document, FilePlan, OnDisk, Operation, hunks, lines, words};

/// All that it takes to work out a file's hunks, wherever its text has moved.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Proposed {
    /// The text that the proposal was made for.
    pub base: String,
    pub proposal: String,
    pub operation: Option<OperationKind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum OperationKind {
    Create,
    Delete,
    Rename,
}

/// A hunk at its rows in the file as it is now.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PlacedHunk {
    #[serde(flatten)]
    pub hunk: Hunk,
    /// It stands for this, on the whole file.
    pub operation: Option<OperationKind>,
    /// Its text has changed since the plan was made.
    pub is_conflict: bool,
    pub words: ChangedWords,
}

/// What the user made of one file's hunks. The default keeps them all.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Decisions {
    /// By their indexes, from 0.
    pub rejected: Vec<usize>,
    /// If the user has changed the proposal.
    pub edited: Option<Proposed>,
}

/// What is to be written of a plan.
#[derive(Debug)]
pub struct Resolved {
    /// As it is now.
    pub document: Document,
    /// Those that were kept.
    pub hunks: Vec<Hunk>,
    /// How many there were.
    pub offered: usize,
    pub operation: Option<Operation>,
    pub is_edited: bool,
    pub is_restyled: bool,
}

impl Proposed {
    /// An operation comes first.
    pub fn place(&self, text: &str) -> Vec<PlacedHunk> {
        let Proposed { base, proposal, operation } = self;
        let whole = |after, lines: Vec<&str>, is_conflict| PlacedHunk {
            hunk: Hunk { first: 0, after, lines: lines.into_iter().map(String::from).collect() },
            operation: *operation,
            words: ChangedWords::default(),
            is_conflict,
        };
        if matches!(operation, Some(OperationKind::Create | OperationKind::Delete)) {
            return vec![whole(lines(text).len(), lines(proposal), text != base)];
        }
        let followed = hunks::follow(hunks::between(base, proposal), base, text).into_iter();
        let old = lines(text);
        let placed = followed.map(|(hunk, is_conflict)| {
            let new: Vec<_> = hunk.lines.iter().map(String::as_str).collect();
            let words = words::changed(old.get(hunk.first..hunk.after).unwrap_or_default(), &new);
            PlacedHunk { hunk, operation: None, is_conflict, words }
        });
        operation.map(|_| whole(0, Vec::new(), false)).into_iter().chain(placed).collect()
    }
}

impl FilePlan {
    pub fn proposed(&self) -> Proposed {
        let operation = self.operation.as_ref().map(|operation| match operation {
            Operation::Create(_) | Operation::Restore(_) => OperationKind::Create,
            Operation::Delete => OperationKind::Delete,
            Operation::Rename(_) => OperationKind::Rename,
        });
        Proposed { base: self.document.text.clone(), proposal: self.proposal.clone(), operation }
    }

    /// Fails with the reason if a hunk that was kept doesn't fit the file as it is `now`.
    pub fn resolve(&self, decisions: &Decisions, now: Document) -> Result<Resolved, String> {
        let placed = decisions.edited.as_ref().unwrap_or(&self.proposed()).place(&now.text);
        let offered = placed.len();
        let is_kept = |(index, _): &(usize, _)| !decisions.rejected.contains(index);
        let kept: Vec<PlacedHunk> =
            placed.into_iter().enumerate().filter(is_kept).map(|it| it.1).collect();
        let operation =
            self.operation.clone().filter(|_| kept.iter().any(|it| it.operation.is_some()));
        let is_gone = self.document.on_disk != OnDisk::Nothing && now.on_disk == OnDisk::Nothing;
        if is_gone && !kept.is_empty() {
            return Err("there is a conflict, as it was moved or deleted".to_owned());
        } else if kept.iter().any(|it| it.is_conflict) {
            return Err("there is a conflict, as its text changed during the review".to_owned());
        }
        operation.iter().try_for_each(|it| now.allows(it))?;
        Ok(Resolved {
            document: now,
            hunks: kept.into_iter().map(|it| it.hunk).collect(),
            is_edited: decisions.edited.is_some(),
            is_restyled: self.is_restyled,
            offered,
            operation,
        })
    }
}

impl Resolved {
    pub fn is_rejected(&self) -> bool {
        self.hunks.is_empty()
    }

    /// Whether every hunk was kept.
    pub fn is_whole(&self) -> bool {
        self.hunks.len() == self.offered
    }

    /// The text before the change. A file that doesn't exist has none.
    pub fn before(&self) -> &str {
        if self.document.is_there() { &self.document.text } else { "" }
    }

    pub fn after(&self) -> String {
        hunks::apply(&self.hunks, &self.document.text)
    }

    /// Whether an agent's own write of the plan would give the same result.
    pub fn is_as_planned(&self, plan: &FilePlan) -> bool {
        self.is_whole()
            && !self.is_edited
            && !self.is_restyled
            && !self.document.is_modified
            && self.document.text == plan.document.text
    }

    /// The hunks that give the same result from another text.
    pub fn hunks_from(&self, text: &str) -> Vec<Hunk> {
        hunks::between(text, &self.after())
    }
}
