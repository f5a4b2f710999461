//! Puts code in place of a selection, which may have moved since it was sent.

use super::matching::only_row_of;
use super::{FilePlan, join, lines, masks};
use crate::domain::{Anchor, Selection, Shape};

/// Where code was put, so that a later answer can replace it in turn.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    pub row: usize,
    pub column: usize,
    pub text: String,
}

impl FilePlan {
    /// `earlier` is what we last put in place of this selection. Fails with the reason.
    pub fn replace_selection(
        &mut self,
        selection: &Selection,
        code: &str,
        earlier: Option<&str>,
    ) -> Result<Placement, String> {
        let whole_lines = Anchor { around: Some(Default::default()), ..Anchor::default() };
        let anchor = selection.anchor.as_ref().unwrap_or(&whole_lines);
        if anchor.shape == Shape::Block {
            return Err("a block selection can't be replaced; yank the code instead".to_owned());
        }
        let code = match &selection.masked {
            Some(masked) => masks::unmask_code(code, masked, &selection.text)?,
            None => code.to_owned(),
        };
        for old in earlier.into_iter().chain([&*selection.text]) {
            // A reload or a formatter loses marks, and then the only lines that read the same are meant.
            let twin = anchor.around.as_ref().and_then(|(before, after)| {
                Some((only_row_of(&self.proposal, &format!("{before}{old}{after}"))?, before.len()))
            });
            for (row, column) in self.document.mark.into_iter().chain(twin) {
                if let Some((text, put)) =
                    replace_at(&self.proposal, row, column, anchor.shape, old, &code)
                {
                    self.proposal = text;
                    return Ok(Placement { row, column, text: put.to_owned() });
                }
            }
        }
        Err("the selection has changed since it was sent".to_owned())
    }
}

/// The new text and what took the place of `old`, if that starts at this very place.
fn replace_at<'a>(
    text: &str,
    row: usize,
    column: usize,
    shape: Shape,
    old: &str,
    new: &'a str,
) -> Option<(String, &'a str)> {
    let mut lines = lines(text);
    lines.extend(lines.is_empty().then_some(""));
    let end = row + old.split('\n').count();
    let whole = lines.get(row..end)?.join("\n");
    let (before, rest) = whole.split_at_checked(column)?;
    let after = rest.strip_prefix(old)?;
    if shape == Shape::Lines && whole != old {
        return None;
    }
    // A selection that starts after the indentation is often answered with it.
    let is_after_indentation = before.trim().is_empty() && !old.starts_with(char::is_whitespace);
    let new = new.strip_prefix(before).filter(|_| is_after_indentation).unwrap_or(new);
    Some((format!("{}{before}{new}{after}\n{}", join(&lines[..row]), join(&lines[end..])), new))
}
