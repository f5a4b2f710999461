//! What a change would make of one file.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::matching::Mismatch;
use super::new_file::{FileFormat, FileStyle};
use super::{Doubt, hunks, join, masks, matching, new_file};
use crate::domain::{Edit, FileEdit};
use crate::policy::holds_private_key;
use crate::policy::values::count_masks;

/// A file as the front end has it now.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Document {
    pub text: String,
    /// The editor's buffer.
    pub buffer: Option<u64>,
    /// It has unsaved changes.
    pub is_modified: bool,
    /// The row and column of the anchor that was asked for, unless it is lost.
    pub mark: Option<(usize, usize)>,
    /// Empty for a buffer with no name.
    #[serde(skip)]
    pub path: PathBuf,
    #[serde(skip)]
    pub on_disk: OnDisk,
    /// Something is on disk under the new name that was asked for.
    #[serde(skip)]
    pub is_new_name_taken: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum OnDisk {
    #[default]
    Nothing,
    File,
    Symlink,
}

/// What happens to a file as a whole.
#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Create(FileFormat),
    /// Brings back a file that was deleted.
    Restore(Backup),
    Delete,
    Rename(PathBuf),
}

/// A file's bytes and permissions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backup {
    pub base64: String,
    pub mode: u32,
}

#[derive(Clone, Debug)]
pub struct FilePlan {
    /// As it was when the plan was made.
    pub document: Document,
    /// The text that it would get.
    pub proposal: String,
    pub operation: Option<Operation>,
    /// The hunks that would replace what was written after the edit that they undo.
    pub contested: Vec<hunks::Hunk>,
    /// Why a code block may not have landed as it was meant to.
    pub doubts: Vec<Doubt>,
    /// The project's style has changed the text of a new file.
    pub is_restyled: bool,
}

impl Backup {
    pub fn new(bytes: &[u8], mode: u32) -> Self {
        Backup { base64: BASE64_STANDARD.encode(bytes), mode }
    }

    pub fn bytes(&self) -> Result<Vec<u8>, base64::DecodeError> {
        BASE64_STANDARD.decode(&self.base64)
    }
}

impl Document {
    /// A buffer may still show a file that a command has deleted.
    pub fn is_there(&self) -> bool {
        self.on_disk != OnDisk::Nothing || self.is_modified
    }

    /// Fails with the reason.
    pub fn allows(&self, operation: &Operation) -> Result<(), String> {
        let problem = match operation {
            Operation::Create(_) if !self.is_there() || self.text.is_empty() => return Ok(()),
            Operation::Restore(_) if !self.is_there() => return Ok(()),
            Operation::Create(_) | Operation::Restore(_) => "the file that it would create exists",
            _ if self.on_disk != OnDisk::File => {
                "only a file on disk can be deleted or renamed, and no symlink"
            }
            _ if self.is_modified => "it has unsaved changes, so it can't be deleted or renamed",
            Operation::Rename(path) if self.is_new_name_taken => {
                return Err(format!("{} is taken", path.display()));
            }
            Operation::Delete | Operation::Rename(_) => return Ok(()),
        };
        Err(problem.to_owned())
    }
}

impl FilePlan {
    /// One that changes nothing yet.
    pub fn new(document: Document) -> Self {
        FilePlan {
            proposal: document.text.clone(),
            operation: None,
            contested: Vec::new(),
            doubts: Vec::new(),
            is_restyled: false,
            document,
        }
    }

    pub fn changes_anything(&self) -> bool {
        self.operation.is_some() || self.proposal != self.document.text
    }

    /// Whether it would write `******` where the file doesn't have it.
    pub fn adds_mask(&self) -> bool {
        count_masks(&self.proposal) > count_masks(&self.document.text)
    }

    /// Adds one of the model's edits to those before it. Fails with the reason.
    pub fn add(
        &mut self,
        FileEdit { edit, move_to, .. }: &FileEdit,
        style: &FileStyle,
    ) -> Result<(), String> {
        let exists =
            self.operation.as_ref().map_or(self.document.is_there(), |it| *it != Operation::Delete);
        let mut edit = edit.clone();
        masks::unmask(&mut edit, &self.proposal)?;
        match &edit {
            Edit::Unsupported { reason } => return Err(reason.clone()),
            // That is how a patch rewrites a file, which keeps its format.
            Edit::Create { text } if self.operation == Some(Operation::Delete) => {
                self.operation = None;
                self.proposal = matching::rewrite(
                    &self.document.text,
                    &masks::unmask_lines(text, &self.document.text),
                );
            }
            Edit::Create { text } => self.create(text, style)?,
            Edit::Rewrite { text, .. } if !exists => self.create(text, style)?,
            Edit::Rewrite { base, text } => {
                let mut text = join(masks::unmask_lines(text, &self.proposal).lines());
                if let Some(base) = base.as_ref().map(|it| join(it.lines())) {
                    let (changes, own) =
                        (hunks::between(&base, &text), join(self.proposal.lines()));
                    text = hunks::merge(&changes, &base, &own, hunks::Winner::Hunks);
                }
                self.proposal = matching::rewrite(&self.proposal, &text);
            }
            _ if !exists => return Err("there is no such file".to_owned()),
            Edit::Delete => {
                self.set_operation(Operation::Delete)?;
                self.proposal.clear();
            }
            Edit::Replace { old, new } if old.is_empty() && self.proposal.is_empty() => {
                self.create(new, style)?
            }
            Edit::Replace { old, .. } if old.is_empty() => {
                return Err("the edit quotes no text, and the file is not empty".to_owned());
            }
            Edit::Replace { old, new } => self.take(matching::replace(&self.proposal, old, new))?,
            Edit::Patch { hunks } => self.take(matching::patch(&self.proposal, hunks))?,
        }
        match move_to.as_ref().filter(|it| **it != self.document.path) {
            Some(path) => self.set_operation(Operation::Rename(path.clone())),
            None => Ok(()),
        }
    }

    pub(super) fn set_operation(&mut self, operation: Operation) -> Result<(), String> {
        if self.operation.is_some() {
            return Err("one change can't create, delete or rename it twice".to_owned());
        }
        self.document.allows(&operation)?;
        self.operation = Some(operation);
        Ok(())
    }

    pub(super) fn create(&mut self, written: &str, style: &FileStyle) -> Result<(), String> {
        let (text, format) = new_file::create(&self.document.path, written, style);
        self.is_restyled = text != join(written.lines());
        self.proposal = text;
        self.set_operation(Operation::Create(format))
    }

    fn take(&mut self, result: Result<String, Mismatch>) -> Result<(), String> {
        self.proposal = result.map_err(|mismatch| match mismatch {
            // A few lines from the middle of a key don't show what they are.
            Mismatch::Missing(_) if holds_private_key(&self.proposal) => {
                Mismatch::Missing(None).to_string()
            }
            mismatch => mismatch.to_string(),
        })?;
        Ok(())
    }
}

/// The first line that an edit would change in this text, if it fits. No text means no file.
pub fn first_changed_line(text: Option<&str>, edit: &FileEdit) -> Option<usize> {
    let mut plan = FilePlan::new(Document {
        text: text.unwrap_or_default().to_owned(),
        on_disk: text.map_or(OnDisk::Nothing, |_| OnDisk::File),
        ..Document::default()
    });
    plan.add(edit, &FileStyle::default()).ok()?;
    let old = plan.document.text.lines();
    let same = old.clone().zip(plan.proposal.lines()).take_while(|it| it.0 == it.1).count();
    Some((same + 1).min(old.count()).max(1))
}
