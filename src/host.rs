//! What the core asks of its front end. Each error is a reason that follows the name of what was asked for.

use std::path::PathBuf;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::domain::{Anchor, Excerpt};
use crate::edit::{Decisions, Document, FileFormat, Hunk, PlacedHunk, Proposed, Written};

/// The most that a file may hold to be loaded whole.
pub const MAX_FILE_BYTES: u64 = 4 << 20;

const NO_EDITOR: &str = "that needs an editor, and there is none here.";

/// What only an editor can do has a default for a front end that has none.
#[async_trait]
pub trait Host: Send + Sync {
    /// Unsaved text if there is any, decoded as the user would see it.
    async fn read_file(&self, request: FileRequest) -> Result<Excerpt, String>;

    async fn unsaved_files(&self) -> Result<Vec<PathBuf>, String> {
        Ok(Vec::new())
    }

    /// As much of its start as may be loaded. One at a time, so that the editor is never held for long.
    async fn unsaved_text(&self, _path: PathBuf) -> Result<Excerpt, String> {
        Err(NO_EDITOR.to_owned())
    }

    async fn current_buffer(&self) -> Result<Excerpt, String> {
        Err(NO_EDITOR.to_owned())
    }

    async fn open_buffers(&self) -> Result<Vec<Excerpt>, String> {
        Err(NO_EDITOR.to_owned())
    }

    async fn last_selection(&self) -> Result<Excerpt, String> {
        Err(NO_EDITOR.to_owned())
    }

    async fn terminal(&self) -> Result<Excerpt, String> {
        Err(NO_EDITOR.to_owned())
    }

    /// Of the prompt's selections, or else of its buffer.
    async fn diagnostics(&self) -> Result<Vec<FileLines>, String> {
        Ok(Vec::new())
    }

    async fn quickfix(&self) -> Result<Vec<FileLines>, String> {
        Err(NO_EDITOR.to_owned())
    }

    async fn look_up(&self, _: Lookup) -> Result<Vec<FileLines>, String> {
        Err(NO_EDITOR.to_owned())
    }

    /// The files that are on disk as the editor last saved them.
    async fn saved_files(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Runs a tool of the user's.
    async fn run_tool(&self, _name: &str, _arguments: &Value) -> Result<String, String> {
        Err(NO_EDITOR.to_owned())
    }

    /// Reads a file that a review may change, afresh each time.
    async fn open(&self, review: &str, target: EditTarget) -> Result<Document, String>;

    /// Hands over a review's hunks. For a preview this waits for the user. Returns whether to go on.
    async fn show(
        &self,
        _review: &str,
        _: ReviewPurpose,
        _: Vec<ShownFile>,
    ) -> Result<bool, String> {
        Ok(true)
    }

    /// One for each file that was shown.
    async fn decisions(&self, _review: &str) -> Result<Vec<Decisions>, String> {
        Ok(Vec::new())
    }

    /// Writes nothing unless each file is as it was last opened, and can be written.
    async fn write(
        &self,
        review: &str,
        files: Vec<FileWrite>,
        save: bool,
    ) -> Result<WriteOutcome, String>;

    /// Lets go of all that the review has opened.
    fn close(&self, review: &str);
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FileRequest {
    pub path: PathBuf,
    /// The first and the last, from 1.
    pub lines: Option<(usize, usize)>,
    /// An attachment is limited by `max_bytes`, and its lines get an anchor.
    pub is_attachment: bool,
}

/// Lines that are about one file, and so may quote it.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct FileLines {
    /// Empty if they are about none.
    pub path: PathBuf,
    pub text: String,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Lookup {
    pub subject: LookupSubject,
    pub path: Option<PathBuf>,
    pub line: Option<u32>,
    pub symbol: Option<String>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum LookupSubject {
    Diagnostics,
    /// Those that the last write has brought.
    NewDiagnostics,
    Definition,
    References,
    Symbols,
}

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct EditTarget {
    pub path: PathBuf,
    /// It comes before the path, as long as it is loaded.
    pub buffer: Option<u64>,
    pub anchor: Option<Anchor>,
    /// What it would be renamed to.
    pub new_name: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum ReviewPurpose {
    /// A pending request has the review's id.
    Edit,
    /// A pending request has the review's id, and the user is taken to its hunks.
    Undo,
    /// As an undo, but the hunks show the other way round, and one that is not decided stays as it is.
    Diff,
    /// There is no request: the user is looking at a code block or a denied edit.
    Preview,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ShownFile {
    pub path: PathBuf,
    pub buffer: Option<u64>,
    pub new_name: Option<PathBuf>,
    pub proposed: Proposed,
    pub hunks: Vec<PlacedHunk>,
    /// The indexes, from 0, of the hunks that would replace what was written after the edit that they undo.
    pub contested: Vec<usize>,
    /// What the user should check, each with the index of its hunk.
    pub warnings: Vec<(usize, String)>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FileWrite {
    pub path: PathBuf,
    pub buffer: Option<u64>,
    pub hunks: Vec<Hunk>,
    /// The lines that the hunks replace, one after another. Bytes that are not UTF-8 make them differ.
    pub replaced: Vec<String>,
    pub deletes: bool,
    pub new_name: Option<PathBuf>,
    /// Of a file that is created.
    pub format: Option<FileFormat>,
    /// An anchor, and the row and column that it should have afterwards.
    pub anchor: Option<(Anchor, usize, usize)>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum WriteOutcome {
    /// One for each file.
    Written {
        files: Vec<Written>,
    },
    /// A file has changed since it was opened.
    Stale,
    Refused {
        path: PathBuf,
        problem: String,
    },
}
