//! The edit engine, for every front end and every kind of change. It does no I/O.
//!
//! A text has `\n` after every line. A change becomes a [`FilePlan`] for each file, the user decides its
//! hunks, and [`FilePlan::resolve`] fits those that were kept to the file as it is by then.

mod blocks;
pub mod fences;
mod hunks;
mod indent;
mod landing;
pub mod languages;
mod masks;
mod matching;
mod nearest;
mod new_file;
pub mod outline;
mod place;
mod plan;
mod report;
mod review;
mod rounds;
mod selection;
mod targets;
mod undo;
mod words;

pub use hunks::{Hunk, apply, unified};
pub use landing::Aim;
pub use new_file::{Encoding, FileFormat, FileStyle, Indentation, LineEnd};
pub use place::{Doubt, Site};
pub use plan::{Backup, Document, FilePlan, OnDisk, Operation, first_changed_line};
pub use report::{EditReport, Written, file_change};
pub use review::{Decisions, PlacedHunk, Proposed, Resolved};
pub use rounds::{Round, prefer_lines};
pub use targets::{
    Candidate, NoPlace, Placing, Target, candidates, has_new_version, pick, place_all,
};
pub use undo::{Checkpoint, FolderChange, LINK, Trail, Version, trails};

fn lines(text: &str) -> Vec<&str> {
    text.split_terminator('\n').collect()
}

fn join(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    lines.into_iter().fold(String::new(), |text, line| text + line.as_ref() + "\n")
}

#[cfg(test)]
mod tests;
