//! Why a placed block may not be what the model meant.

use std::fmt;
use std::ops::Range;

use crate::edit::Hunk;

/// Rows are those of the file before the change.
#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    Drops(Range<usize>),
    Keeps(Range<usize>),
    /// It replaces this line, but may be meant to stand beside it.
    MayStay(usize),
    FitsTwice(usize),
    /// It adds a copy of the lines from this row on.
    Repeats(usize),
    /// No definition has this name any more.
    Loses(String),
    /// It shares next to nothing with the definition that it replaces.
    Unlike(String),
    Unanchored,
    Unbalanced,
    OutsideSelection(usize),
    OtherSelection,
    /// Another block of the answer changes the same lines.
    Rival,
    /// The text has changed since the model saw it.
    Outdated,
}

impl Doubt {
    pub fn row(&self) -> Option<usize> {
        match self {
            Doubt::Drops(rows) | Doubt::Keeps(rows) => Some(rows.start),
            Doubt::MayStay(row) | Doubt::OutsideSelection(row) => Some(*row),
            _ => None,
        }
    }

    /// A line that the block has after all is not dropped.
    pub(super) fn narrow_to(&mut self, changes: &[Hunk]) {
        if let Doubt::Drops(rows) = self {
            let mut changed = rows
                .clone()
                .filter(|row| changes.iter().any(|it| (it.first..it.after).contains(row)));
            if let Some(first) = changed.next() {
                *rows = first..changed.next_back().unwrap_or(first) + 1;
            }
        }
    }

    /// Two losses that overlap are one.
    pub(super) fn absorbs(&mut self, other: &Doubt) -> bool {
        match (self, other) {
            (Doubt::Drops(a), Doubt::Drops(b)) if a.start < b.end && b.start < a.end => {
                *a = a.start.min(b.start)..a.end.max(b.end);
                true
            }
            _ => false,
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lines = |rows: &Range<usize>| match rows.len() {
            0 | 1 => format!("line {}", rows.start + 1),
            _ => format!("lines {}-{}", rows.start + 1, rows.end),
        };
        match self {
            Doubt::Drops(rows) => write!(f, "it drops {}, which the block leaves out", lines(rows)),
            Doubt::Keeps(rows) => {
                write!(f, "it keeps {}, which the block may mean to drop", lines(rows))
            }
            Doubt::MayStay(row) => {
                write!(f, "it replaces line {}, which may be meant to stay", row + 1)
            }
            Doubt::FitsTwice(row) => write!(f, "it also fits at line {}", row + 1),
            Doubt::Repeats(row) => write!(f, "it repeats the code at line {}", row + 1),
            Doubt::Loses(name) => write!(f, "it removes or renames {name}"),
            Doubt::Unlike(name) => write!(f, "it has little in common with this {name}"),
            Doubt::Unbalanced => write!(f, "the file's brackets would no longer pair up"),
            Doubt::Unanchored => write!(f, "nothing shows where a part of it goes"),
            Doubt::OutsideSelection(row) => {
                write!(f, "it changes line {}, outside the selection", row + 1)
            }
            Doubt::OtherSelection => write!(f, "it may be meant for another selection"),
            Doubt::Rival => write!(f, "another block has its own version of these lines"),
            Doubt::Outdated => write!(f, "this text has changed since the model saw it"),
        }
    }
}
