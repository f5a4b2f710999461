//! Finds a selection again, which may have moved since it was sent.

use std::ops::Range;

use super::indent::indentation;
use super::lines;
use super::matching::only_row_of;
use crate::domain::{Anchor, Selection, Shape};

/// A selection's text, at its row and column.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    pub row: usize,
    pub column: usize,
    pub text: String,
}

/// A selection in its lines.
#[derive(Debug)]
pub struct Found {
    pub rows: Range<usize>,
    before: String,
    text: String,
    after: String,
}

/// `earlier` is what we last put in place of this selection.
pub fn find(
    text: &str,
    selection: &Selection,
    mark: Option<(usize, usize)>,
    earlier: Option<&str>,
) -> Option<Found> {
    let whole_lines = Anchor { around: Some(Default::default()), ..Anchor::default() };
    let anchor = selection.anchor.as_ref().unwrap_or(&whole_lines);
    earlier.into_iter().chain([&*selection.text]).find_map(|old| {
        // A reload or a formatter loses marks, and then the only lines that read the same are meant.
        let twin = anchor.around.as_ref().and_then(|(before, after)| {
            Some((only_row_of(text, &format!("{before}{old}{after}"))?, before.len()))
        });
        mark.into_iter()
            .chain(twin)
            .find_map(|(row, column)| found_at(text, row, column, anchor.shape, old))
    })
}

fn found_at(text: &str, row: usize, column: usize, shape: Shape, old: &str) -> Option<Found> {
    let mut lines = lines(text);
    lines.extend(lines.is_empty().then_some(""));
    let rows = row..row + old.split('\n').count();
    let whole = lines.get(rows.clone())?.join("\n");
    let (before, rest) = whole.split_at_checked(column)?;
    let after = rest.strip_prefix(old)?;
    (shape != Shape::Lines || whole == old).then(|| Found {
        rows,
        before: before.to_owned(),
        text: old.to_owned(),
        after: after.to_owned(),
    })
}

impl Found {
    /// Whether its lines have more than it and their indentation.
    pub fn is_partial(&self) -> bool {
        !(self.before.trim().is_empty() && self.after.trim().is_empty())
    }

    /// Code that replaces it as whole lines. A model may or may not repeat the rest of those.
    pub fn widen(&self, code: &str) -> String {
        let depth = |text: &str| {
            text.lines()
                .skip(1)
                .filter(|it| !it.trim().is_empty())
                .map(|it| indentation(it).len())
                .min()
        };
        let has_start = match self.before.trim() {
            // The model saw the first line without its indentation, and may have written it so.
            "" => {
                !indentation(code).is_empty()
                    || depth(code) != depth(&self.text).or(Some(self.before.len()))
            }
            start => {
                code.trim_start().starts_with(start) && !self.text.trim_start().starts_with(start)
            }
        };
        let end = self.after.trim();
        let surplus = |text: &str| {
            text.matches([')', ']', '}']).count() as isize
                - text.matches(['(', '[', '{']).count() as isize
        };
        let has_end = match has_start && !self.before.trim().is_empty() {
            true => code.trim_end().ends_with(end),
            false => {
                code.trim_end().ends_with(end)
                    && !self.text.trim_end().ends_with(end)
                    && (surplus(end) == 0 || surplus(code) > surplus(&self.text))
            }
        };
        let start = if has_start { "" } else { &self.before };
        let code = if start.trim().is_empty() { code } else { code.trim_start() };
        format!("{start}{code}{}", if has_end { "" } else { &self.after })
    }

    /// What stands in its place once these rows of `text` have replaced its own.
    pub fn replaced(&self, text: &str, rows: Range<usize>) -> Placement {
        let whole = lines(text).get(rows.clone()).unwrap_or_default().join("\n");
        match whole.strip_prefix(&self.before).and_then(|it| it.strip_suffix(&self.after)) {
            Some(own) => {
                Placement { row: rows.start, column: self.before.len(), text: own.to_owned() }
            }
            None => Placement { row: rows.start, column: 0, text: whole },
        }
    }
}
