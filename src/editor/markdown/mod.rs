//! Streams Markdown into rows at a cost that doesn't grow with the text.
//!
//! Each line is parsed together with a small window of the lines before it: those of the open
//! block that a later line can still restyle, or that it depends on. Lines go through one at a
//! time however the text was split, so every split gives the same rows.

mod parse;

use super::rows::{Row, Rows, Style};
use parse::{Line, Parsed, parse};

/// Only this much of a line is highlighted. Neovim's cost for redrawing a line grows with its
/// length, so until a longer one ends it is shown in pieces of this size.
const LONG_LINE: usize = 2000;
const MAX_WINDOW_LINES: usize = 64;

pub struct Markdown {
    first_row: usize,
    next_row: usize,
    /// Set for text that is shown as it is.
    one_style: Option<Style>,
    window: Vec<Line>,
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
            window: Vec::new(),
            unfinished: String::new(),
            pieces: (0, 0),
        }
    }

    pub fn in_one_style(first_row: usize, style: Style) -> Self {
        Markdown { one_style: Some(style), ..Markdown::new(first_row) }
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
        let text = self.unfinished.strip_suffix('\r').unwrap_or(&self.unfinished).to_owned();
        if text.is_empty() {
            return self.next_row;
        }
        let (count, bytes) = &mut self.pieces;
        while text.len() - *bytes > LONG_LINE {
            let limit = text.floor_char_boundary(*bytes + LONG_LINE);
            let end = text[*bytes..limit].rfind(' ').map_or(limit, |space| *bytes + space + 1);
            rows.set(self.next_row + *count, Row::plain(&text[*bytes..end]));
            (*count, *bytes) = (*count + 1, end);
        }
        let row = match (self.one_style, self.pieces) {
            (Some(style), (_, bytes)) => Row::styled(&text[bytes..], style),
            (None, (0, _)) => {
                self.window.push(Line { row: self.next_row, text, restyle: true });
                let row = parse(&self.window).rows.pop().unwrap_or_default();
                self.window.pop();
                row
            }
            (None, (_, bytes)) => Row::plain(&text[bytes..]),
        };
        rows.set(self.next_row + self.pieces.0, row);
        self.next_row + self.pieces.0 + 1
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
        (self.next_row, self.pieces) = (row + 1, (0, 0));
        if let Some(style) = self.one_style {
            return rows.set(row, Row::styled(text, style));
        }

        let start = text[..text.floor_char_boundary(LONG_LINE)].to_owned();
        self.window.push(Line { row, text: start, restyle: true });
        let mut parsed = parse(&self.window);
        let mut styled = std::mem::take(&mut parsed.rows);
        let newest = Row { text, ..styled.pop().unwrap_or_default() };
        for (line, Row { spans, role, .. }) in self.window.iter().zip(styled) {
            let old = &rows.all()[line.row];
            if line.restyle && (&old.spans, &old.role) != (&spans, &role) {
                rows.set(line.row, Row { text: old.text.clone(), spans, role });
            }
        }
        rows.set(row, newest);
        self.shrink_window(&parsed);
    }

    fn shrink_window(&mut self, parsed: &Parsed) {
        let newest = self.next_row - 1;
        self.window.retain(|line| line.row >= parsed.restart);
        if parsed.last_is_body {
            self.window.pop();
        } else if self.window.len() > MAX_WINDOW_LINES && !parsed.last_is_in_fences {
            // A block this long keeps only its nesting. Emphasis across this line is missed.
            self.window.retain(|line| line.row == newest || parsed.open_items.contains(&line.row));
            self.window.iter_mut().for_each(|line| line.restyle = line.row == newest);
        }
    }
}

#[cfg(test)]
mod tests;
