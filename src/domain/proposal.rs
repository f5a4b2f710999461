//! Changes that the user asks for, as opposed to those of the model's calls.

use std::path::PathBuf;

use serde::Deserialize;

use super::{Anchor, FileEdit, Purpose};

#[derive(Debug)]
pub enum Proposal {
    /// The edits of a call that was denied.
    Edits(Vec<FileEdit>),
    Code(Box<AnswerCode>, Choice),
    /// Reverts what was accepted in the last turn that changed anything.
    Undo,
    /// Reverts what was accepted from the prompt with this number on.
    UndoSince(u64),
    /// Shows the changes of the last turn that made any, or else of the whole chat, to keep or revert.
    Diff {
        is_whole_chat: bool,
    },
}

/// An answer, with all that tells where its code belongs.
#[derive(Clone, Debug, Default)]
pub struct AnswerCode {
    /// Each with its index among the transcript's parts.
    pub texts: Vec<(usize, String)>,
    pub purpose: Purpose,
    pub selections: Vec<Selection>,
    /// The selections came with an earlier question, which this one may not be about.
    pub has_old_selections: bool,
    pub files: Vec<SeenFile>,
    pub editor: EditorPlaces,
}

/// A part of the transcript, and a line of its text.
pub type TextLine = (usize, usize);

/// Which of an answer's blocks are meant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Choice {
    At(TextLine),
    /// The last one that has a place, up to here.
    Last(TextLine),
    All,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    pub path: PathBuf,
    pub language: String,
    pub text: String,
    /// What the model saw of it, if that differs.
    pub masked: Option<String>,
    pub anchor: Option<Anchor>,
}

/// A file that went with the question.
#[derive(Clone, Debug)]
pub struct SeenFile {
    pub path: PathBuf,
    pub language: String,
    /// None unless the model has all of it.
    pub text: Option<String>,
    /// The row that the user was on.
    pub cursor: Option<usize>,
}

/// Where the user is when they take a block.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct EditorPlaces {
    pub cursor: Option<Cursor>,
    /// The file of a commit message that is open.
    pub commit_message: Option<PathBuf>,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Cursor {
    /// Empty for a buffer with no name.
    pub path: PathBuf,
    pub buffer: u64,
    pub language: String,
    /// From 0.
    pub row: usize,
}
