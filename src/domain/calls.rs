//! A tool call, reduced to what a person needs in order to judge it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Denial, join_ends};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    /// The command, path or pattern.
    pub target: String,
    pub place: Option<Place>,
    pub edits: Vec<FileEdit>,
    /// Read mode is enough for its tool.
    pub only_reads: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Place {
    pub path: PathBuf,
    pub line: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileEdit {
    pub path: PathBuf,
    pub edit: Edit,
    #[serde(default)]
    pub move_to: Option<PathBuf>,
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
    /// The whole text of a file that may exist. What differs from `base` in the buffer is kept.
    Rewrite {
        base: Option<String>,
        text: String,
    },
    Patch {
        hunks: Vec<PatchHunk>,
    },
    Delete,
    /// It can't be applied.
    Unsupported {
        reason: String,
    },
}

/// Replaces whole lines, somewhere after the hunk before it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PatchHunk {
    /// Lines to pass first, such as the head of a class and then of a method.
    pub after: Vec<String>,
    pub old: Vec<String>,
    pub new: Vec<String>,
    pub at_end: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Running,
    Denied(Denial),
    /// With the output.
    Ran(String),
    /// With the cause, and any output on the lines after it.
    Failed(String),
}

/// What a call did to one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub name: String,
    pub added: usize,
    pub removed: usize,
    /// Its start. It is empty for a file that is secret, or no text.
    pub diff: String,
}

impl Call {
    /// The files that its edits would change, make or remove.
    pub fn edited_paths(&self) -> Vec<PathBuf> {
        self.edits
            .iter()
            .flat_map(|it| [Some(&it.path), it.move_to.as_ref()])
            .flatten()
            .cloned()
            .collect()
    }
}

impl Edit {
    /// The text that it would write.
    pub fn new_text(&self) -> Option<String> {
        match self {
            Edit::Create { text }
            | Edit::Rewrite { text, .. }
            | Edit::Replace { new: text, .. } => Some(text.clone()),
            Edit::Patch { hunks } => {
                Some(hunks.iter().flat_map(|it| it.new.clone()).collect::<Vec<_>>().join("\n"))
            }
            Edit::Delete | Edit::Unsupported { .. } => None,
        }
    }
}

impl std::fmt::Display for Call {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}: {}", self.tool, self.target)
    }
}

impl Outcome {
    pub const KEPT_BYTES: usize = 4000;

    /// The output, reason or cause, once the call has ended.
    pub fn text(&self) -> Option<String> {
        match self {
            Outcome::Running => None,
            Outcome::Denied(denial) => Some(denial.to_string()),
            Outcome::Ran(text) | Outcome::Failed(text) => Some(text.clone()),
        }
    }

    /// With only as much output as a transcript keeps: its start, and more of its end.
    pub fn abridged(mut self) -> Self {
        const START_LINES: usize = 8;
        const END_LINES: usize = 30;
        if let Outcome::Ran(text) | Outcome::Failed(text) = &mut self
            && text.len() > Self::KEPT_BYTES
        {
            let start = &text[..text.floor_char_boundary(Self::KEPT_BYTES / 5)];
            let end = &text[text.ceil_char_boundary(text.len() - Self::KEPT_BYTES * 3 / 4)..];
            // With short lines, the end would be screens away.
            let start =
                start.match_indices('\n').nth(START_LINES).map_or(start, |it| &start[..it.0]);
            let end = end.rmatch_indices('\n').nth(END_LINES).map_or(end, |it| &end[it.0..]);
            *text = join_ends(start, end);
        }
        self
    }

    pub fn label(&self) -> &'static str {
        match self {
            Outcome::Running => "… Running",
            Outcome::Denied(_) => "✗ Denied",
            Outcome::Ran(_) => "✓ Ran",
            Outcome::Failed(_) => "✗ Failed",
        }
    }
}
