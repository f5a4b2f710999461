//! Streams Markdown into rows at a cost that doesn't grow with the text.
//!
//! Each line is parsed together with a small window of the lines before it: those of the open
//! block that a later line can still restyle, or that it depends on. Lines go through one at a
//! time however the text was split, so every split gives the same rows.

mod parse;

use parse::{Parsed, ParsedLine, parse};

use super::rows::{Role, Row, Rows, Style};
use crate::edit::fences;

/// Neovim's cost for redrawing a line grows with its length, so until a longer one ends it is
/// shown in pieces of this size.
const LONG_LINE: usize = 2000;
/// Only this much of a line is parsed.
const MAX_PARSED_BYTES: usize = 16_000;
const MAX_WINDOW_BYTES: usize = 2 * MAX_PARSED_BYTES;
const MAX_WINDOW_LINES: usize = 64;

pub struct Markdown {
    first_row: usize,
    next_row: usize,
    /// Set for text that is shown as it is.
    one_style: Option<Style>,
    /// The indexes of the lines that look like fences, and are code.
    inner_fences: Vec<usize>,
    window: Vec<ParsedLine>,
    unfinished: String,
    /// The full pieces of `unfinished` that are shown: their number and their bytes.
    pieces: (usize, usize),
}

impl Markdown {
    pub fn new(first_row: usize) -> Self {
        Markdown {
            first_row,
            next_row: first_row,
            one_style: None,
            inner_fences: Vec::new(),
            window: Vec::new(),
            unfinished: String::new(),
            pieces: (0, 0),
        }
    }

    pub fn in_one_style(first_row: usize, style: Style) -> Self {
        Markdown { one_style: Some(style), ..Markdown::new(first_row) }
    }

    /// For a text that is complete. Only then is it known which of its fences stand inside a block.
    pub fn with_inner_fences(first_row: usize, inner_fences: Vec<usize>) -> Self {
        Markdown { inner_fences, ..Markdown::new(first_row) }
    }

    pub fn first_row(&self) -> usize {
        self.first_row
    }

    pub fn push(&mut self, text: &str, rows: &mut Rows) {
        for piece in text.split_inclusive('\n') {
            self.unfinished.push_str(piece.trim_end_matches('\n'));
            if piece.ends_with('\n') {
                self.end_line(rows);
            }
        }
    }

    /// Returns the row after the text. An unfinished line restyles no other: `-` would turn the
    /// line above into a heading for the one frame before it becomes `- item`.
    pub fn show_unfinished_line(&mut self, rows: &mut Rows) -> usize {
        let length = self.unfinished.strip_suffix('\r').unwrap_or(&self.unfinished).len();
        if length == 0 {
            return self.next_row;
        }
        loop {
            let (count, start) = self.pieces;
            let limit = self.unfinished.floor_char_boundary(length.min(start + LONG_LINE));
            let space = self.unfinished[start..limit].rfind(' ').filter(|_| limit < length);
            let end = space.map_or(limit, |space| start + space + 1);
            let row = self.style_piece(self.unfinished[start..end].to_owned(), rows);
            rows.set(self.next_row + count, row);
            if end == length {
                return self.next_row + count + 1;
            }
            self.pieces = (count + 1, end);
        }
    }

    fn style_piece(&mut self, text: String, rows: &Rows) -> Row {
        if let Some(style) = self.one_style {
            return Row::styled(text, style);
        }
        if self.pieces.0 > 0
            && let Some(Role::Code { block, language, .. }) = rows.all()[self.next_row].role.clone()
        {
            return Row {
                role: Some(Role::Code { block, language, column: 0 }),
                ..Row::plain(text)
            };
        }
        self.window.push(ParsedLine { row: self.next_row, text, restyle: true });
        let row = parse(&self.window).rows.pop().unwrap_or_default();
        self.window.pop();
        row
    }

    /// Returns the row after the text.
    pub fn finish(mut self, rows: &mut Rows) -> usize {
        if !self.unfinished.is_empty() {
            self.end_line(rows);
        }
        self.next_row
    }

    fn end_line(&mut self, rows: &mut Rows) {
        let mut text = std::mem::take(&mut self.unfinished);
        if text.ends_with('\r') {
            text.pop();
        }
        let row = self.next_row;
        self.next_row = row + 1;
        self.pieces = (0, 0);
        if let Some(style) = self.one_style {
            return rows.set(row, Row::styled(text, style));
        }

        let start = &text[..text.floor_char_boundary(MAX_PARSED_BYTES)];
        let is_inner_fence = self.inner_fences.binary_search(&(row - self.first_row)).is_ok();
        let start = if is_inner_fence { fences::disarm(start) } else { start.to_owned() };
        self.window.push(ParsedLine { row, text: start, restyle: true });
        let mut parsed = parse(&self.window);
        let mut styled = std::mem::take(&mut parsed.rows);
        let newest = Row { text, ..styled.pop().unwrap_or_default() };
        for (line, Row { spans, role, .. }) in self.window.iter().zip(styled) {
            let old = &rows.all()[line.row];
            if line.restyle && (&old.spans, &old.role) != (&spans, &role) {
                rows.set(line.row, Row { text: old.text.clone(), spans, role, note: None });
            }
        }
        rows.set(row, newest);
        self.shrink_window(&parsed);
    }

    fn shrink_window(&mut self, parsed: &Parsed) {
        let newest = self.next_row - 1;
        self.window.retain(|line| line.row >= parsed.restart);
        let bytes: usize = self.window.iter().map(|line| line.text.len()).sum();
        let is_full = self.window.len() > MAX_WINDOW_LINES || bytes > MAX_WINDOW_BYTES;
        if parsed.last_is_body {
            self.window.pop();
        } else if is_full && !parsed.last_is_in_fences {
            // A block this long keeps only its nesting. Emphasis across this line is missed.
            self.window.retain(|line| line.row == newest || parsed.open_items.contains(&line.row));
            self.window.iter_mut().for_each(|line| line.restyle = line.row == newest);
        }
    }
}

#[cfg(test)]
mod tests;
