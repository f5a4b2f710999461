//! A tool call, reduced to what a person needs in order to judge it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    /// The command, path or pattern.
    pub target: String,
    pub place: Option<Place>,
    pub edits: Vec<FileEdit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub path: PathBuf,
    pub line: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileEdit {
    pub path: PathBuf,
    pub edit: Edit,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Edit {
    Create {
        text: String,
    },
    /// `old` must occur exactly once.
    Replace {
        old: String,
        new: String,
    },
    Patch {
        hunks: Vec<Hunk>,
    },
    /// Not a change to a buffer's text.
    Unsupported {
        reason: String,
    },
}

/// Replaces whole lines, somewhere after the hunk before it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hunk {
    /// Lines to pass first, such as the head of a class and then of a method.
    pub after: Vec<String>,
    pub old: Vec<String>,
    pub new: Vec<String>,
    pub at_end: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// With the reason.
    Denied(String),
    Ran,
    Failed,
}

impl Outcome {
    pub fn label(&self) -> &'static str {
        match self {
            Outcome::Denied(_) => "✗ Denied",
            Outcome::Ran => "✓ Ran",
            Outcome::Failed => "✗ Failed",
        }
    }
}
