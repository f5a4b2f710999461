//! Checkpoints of what was written, and the plans that take a turn's writes back.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::hunks::{Hunk, Winner};
use super::{Backup, Document, FilePlan, Operation, Resolved, Written, file_change, hunks, join};
use crate::domain::{FileChange, digest};

/// One write of one file, or one change of a folder. It is stored, in the format that `doc/architecture.md` lists.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// After the write.
    pub path: PathBuf,
    pub(super) action: Action,
    /// After the write, or before it if the file was deleted.
    text: String,
    /// They turn `text` into what it was before.
    back: Vec<Hunk>,
    /// The number of the prompt that led to it.
    #[serde(default)]
    pub prompt: u64,
    /// The editor's buffer, if the text has no file or must not be stored.
    #[serde(skip)]
    pub private_buffer: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Action {
    Changed,
    Created,
    RenamedFrom(PathBuf),
    Deleted(Backup),
    Replaced(Whole),
    Folder(FolderChange),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FolderChange {
    Made,
    Removed,
}

/// A change that is not one of lines. None stands for no file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Whole {
    pub before: Option<Backup>,
    /// The digest of its bytes.
    pub after: Option<String>,
}

/// The mode of a symlink, as git writes it. Its bytes are its target.
pub const LINK: u32 = 0o120000;

/// A file on disk.
#[derive(PartialEq)]
pub struct Version {
    pub bytes: Vec<u8>,
    pub mode: u32,
}

impl Version {
    /// As a buffer has it, with what a buffer keeps of its format. None unless it is plain text.
    fn text(&self) -> Option<(String, impl PartialEq + use<>)> {
        let all = str::from_utf8(&self.bytes)
            .ok()
            .filter(|it| self.mode != LINK && !it.contains('\0'))?;
        let text = all.strip_prefix('\u{feff}').unwrap_or(all);
        let has_returns = text.contains('\r');
        let is_even = !has_returns
            || [text.matches('\r').count(), text.matches('\n').count()]
                == [text.matches("\r\n").count(); 2];
        let format = (text.len() < all.len(), has_returns, text.ends_with('\n'), self.mode);
        is_even.then(|| (join(text.lines()), format))
    }
}

/// All that one turn did to one file.
#[derive(Debug)]
pub struct Trail {
    /// Before the turn.
    origin: PathBuf,
    /// In order, and at least one.
    pub checkpoints: Vec<Checkpoint>,
}

impl Checkpoint {
    /// For what a command did. With `is_whole`, a new file is not taken as lines.
    pub fn between(
        path: PathBuf,
        old: Option<Version>,
        new: Option<Version>,
        is_whole: bool,
    ) -> Self {
        let backup = old.as_ref().map(|it| Backup::new(&it.bytes, it.mode));
        let (action, before, after) =
            match (old.as_ref().map(Version::text), new.as_ref().map(Version::text), backup) {
                (Some(Some(old)), Some(Some(new)), _) if old.1 == new.1 => {
                    (Action::Changed, old.0, new.0)
                }
                (None, Some(Some(new)), _) if !is_whole => (Action::Created, String::new(), new.0),
                (Some(Some(old)), None, Some(backup)) => {
                    (Action::Deleted(backup), old.0.clone(), old.0)
                }
                (.., before) => {
                    let whole = Whole { before, after: new.map(|it| digest(&it.bytes)) };
                    (Action::Replaced(whole), String::new(), String::new())
                }
            };
        Checkpoint {
            path,
            action,
            back: hunks::between(&after, &before),
            text: after,
            prompt: 0,
            private_buffer: None,
        }
    }

    pub fn whole(&self) -> Option<&Whole> {
        match &self.action {
            Action::Replaced(whole) => Some(whole),
            _ => None,
        }
    }

    pub fn of_folder(path: PathBuf, change: FolderChange) -> Self {
        Checkpoint {
            path,
            action: Action::Folder(change),
            text: String::new(),
            back: Vec::new(),
            prompt: 0,
            private_buffer: None,
        }
    }

    pub fn folder(&self) -> Option<FolderChange> {
        match self.action {
            Action::Folder(change) => Some(change),
            _ => None,
        }
    }

    pub fn with_paths(mut self, change: impl Fn(&Path) -> PathBuf) -> Self {
        self.path = change(&self.path);
        if let Action::RenamedFrom(path) = &mut self.action {
            *path = change(path);
        }
        self
    }

    pub fn describe(&self, name: String) -> FileChange {
        match self.action {
            Action::Deleted(_) => file_change(name, &self.text, ""),
            _ => file_change(name, &hunks::apply(&self.back, &self.text), &self.text),
        }
    }

    /// None if nothing came of the write. `backup` is that of a file that was to be deleted.
    pub fn new(resolved: &Resolved, written: &Written, backup: Option<Backup>) -> Option<Self> {
        let document = &resolved.document;
        let text = written.text.as_deref().unwrap_or(resolved.before());
        let (path, action) = match &resolved.operation {
            Some(Operation::Delete) if written.text.is_none() => {
                (&document.path, Action::Deleted(backup?))
            }
            Some(Operation::Rename(path)) if written.has_moved => {
                (path, Action::RenamedFrom(document.path.clone()))
            }
            Some(Operation::Create(_)) if !document.is_there() => (&document.path, Action::Created),
            _ if text == resolved.before() => return None,
            _ => (&document.path, Action::Changed),
        };
        Some(Checkpoint {
            path: path.clone(),
            back: hunks::between(text, resolved.before()),
            text: text.to_owned(),
            prompt: 0,
            private_buffer: document.buffer.filter(|_| written.is_private),
            action,
        })
    }
}

/// Follows each file through its renames.
pub fn trails(checkpoints: Vec<Checkpoint>) -> Vec<Trail> {
    let mut trails: Vec<Trail> = Vec::new();
    for mut checkpoint in checkpoints {
        let from = match &checkpoint.action {
            Action::RenamedFrom(path) => path,
            _ => &checkpoint.path,
        };
        let is_same = |it: &Trail| {
            let last = it.last();
            last.path == *from && (from != "" || last.private_buffer == checkpoint.private_buffer)
        };
        let earlier = trails.iter().rposition(is_same).map(|index| trails.remove(index));
        let mut trail = earlier.unwrap_or(Trail { origin: from.clone(), checkpoints: Vec::new() });
        // A file that is deleted and then made again has only changed.
        if let Some(deleted) =
            trail.checkpoints.pop_if(|it| matches!(it.action, Action::Deleted(_)))
        {
            checkpoint.back = hunks::between(&checkpoint.text, &deleted.text);
            if checkpoint.action == Action::Created {
                checkpoint.action = Action::Changed;
            }
        }
        trail.checkpoints.push(checkpoint);
        if !(trail.is_created() && trail.backup().is_some()) {
            trails.push(trail);
        }
    }
    trails
}

impl Trail {
    /// The file that the undo starts from.
    pub fn path(&self) -> &Path {
        if self.backup().is_some() { &self.origin } else { &self.last().path }
    }

    pub fn buffer(&self) -> Option<u64> {
        self.last().private_buffer
    }

    /// The name that the file would get back.
    pub fn old_name(&self) -> Option<&Path> {
        (self.path() != self.origin && !self.is_created()).then_some(&self.origin)
    }

    /// What takes the turn back in `document`. Lines that have changed since become contested hunks.
    /// Fails with the reason.
    pub fn plan(&self, document: Document) -> Result<FilePlan, String> {
        let mut plan = FilePlan::new(document);
        if let Some(backup) = self.backup() {
            plan.proposal = self.revert(&self.last().text, Winner::Hunks);
            if plan.document.is_there() {
                plan.contested = hunks::between(&plan.document.text, &plan.proposal);
            } else {
                plan.set_operation(Operation::Restore(backup.clone()))?;
            }
            return Ok(plan);
        } else if !plan.document.is_there() {
            return if self.is_created() {
                Ok(plan)
            } else {
                Err("there is no such file".to_owned())
            };
        }
        let text = &plan.document.text;
        plan.proposal = self.revert(text, Winner::Hunks);
        let safe = hunks::between(text, &self.revert(text, Winner::Text));
        plan.contested = hunks::between(text, &plan.proposal);
        plan.contested.retain(|hunk| !safe.contains(hunk));
        if self.is_created() && plan.proposal.is_empty() {
            plan.contested.clear();
            plan.set_operation(Operation::Delete)?;
        } else if let Some(name) = self.old_name() {
            plan.set_operation(Operation::Rename(name.to_owned()))?;
        }
        Ok(plan)
    }

    /// Takes out the change that is on disk, where the file has this text, and that an unsaved buffer lacks.
    pub fn take_unseen(&mut self, document: &Document, on_disk: &str) -> Option<Checkpoint> {
        let on_disk = join(on_disk.lines());
        let is_unseen = |it: &Checkpoint| {
            it.action == Action::Changed
                && it.text == on_disk
                && hunks::merge(&it.back, &it.text, &document.text, Winner::Text) == document.text
                && hunks::merge(&it.back, &it.text, &document.text, Winner::Hunks) == document.text
        };
        let index = self.checkpoints.iter().rposition(is_unseen)?;
        Some(self.checkpoints.remove(index))
    }

    /// What a later undo still has to take back, once this one is written.
    pub fn rest(mut self, resolved: &Resolved, written: &Written) -> Vec<Checkpoint> {
        if resolved.is_whole() && written.problem.is_none() {
            return Vec::new();
        } else if written.has_moved {
            let last = self.last().clone();
            let action = Action::RenamedFrom(last.path.clone());
            self.checkpoints.push(Checkpoint {
                path: self.origin,
                action,
                back: Vec::new(),
                ..last
            });
        }
        self.checkpoints
    }

    fn revert(&self, text: &str, winner: Winner) -> String {
        let step_back = |text: String, checkpoint: &Checkpoint| match (&checkpoint.action, winner) {
            // Of a file that the turn made, only what others have added stays.
            (Action::Created, Winner::Hunks) => {
                join(hunks::between(&checkpoint.text, &text).iter().flat_map(|it| &it.lines))
            }
            _ => hunks::merge(&checkpoint.back, &checkpoint.text, &text, winner),
        };
        self.checkpoints.iter().rev().fold(text.to_owned(), step_back)
    }

    fn last(&self) -> &Checkpoint {
        self.checkpoints.last().expect("a trail has a checkpoint")
    }

    fn is_created(&self) -> bool {
        self.checkpoints[0].action == Action::Created
    }

    fn backup(&self) -> Option<&Backup> {
        match &self.last().action {
            Action::Deleted(backup) => Some(backup),
            _ => None,
        }
    }
}
