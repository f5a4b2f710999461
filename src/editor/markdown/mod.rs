//! Streams Markdown into rows at a cost that doesn't grow with the text.
//!
//! Each line is parsed together with a small window of the lines before it: those of the open
//! block that a later line can still restyle, or that it depends on. Lines go through one at a
//! time however the text was split, so every split gives the same rows.

mod parse;
mod unfinished;

use parse::{Parsed, ParsedLine, parse};

use super::rows::{Role, Row, Rows, Style, Swap};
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
    /// Set for text that has no blocks.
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
            return line_in_style(text, style);
        }
        if self.pieces.0 > 0
            && let Some(Role::Code { block, language, .. }) = rows.all()[self.next_row].role.clone()
        {
            return Row {
                role: Some(Role::Code { block, language, column: 0 }),
                ..Row::plain(text)
            };
        }
        let row = self.parse_next(&text);
        match row.role {
            // A closing fence comes a character at a time.
            Some(Role::Code { .. }) if text.trim().bytes().all(|it| it == b'`') => {
                return row.hidden();
            }
            Some(Role::Fence { opens: true }) => return Row { swaps: Vec::new(), ..row }.hidden(),
            Some(Role::Code { .. } | Role::Fence { .. }) => return row,
            _ => {}
        }
        let Some(completed) = unfinished::completed(&text) else {
            return Row { is_prose: true, ..Row::plain(text).hidden() };
        };
        let mut row = if completed == text { row } else { self.parse_next(&completed) };
        // What follows the text that both have is blanks and markers.
        let end = text.floor_char_boundary(
            text.bytes().zip(completed.bytes()).take_while(|it| it.0 == it.1).count(),
        );
        row.spans.retain(|it| it.0 < end);
        row.spans.iter_mut().for_each(|it| it.1 = it.1.min(end));
        row.swaps.retain(|it| it.bytes.start < end);
        row.swaps.iter_mut().for_each(|it| it.bytes.end = it.bytes.end.min(end));
        let rest = text
            .trim_end_matches(['*', '~', '`', '['])
            .len()
            .max(row.swaps.last().map_or(0, |it| it.bytes.end))
            .min(end)..text.len();
        row.swaps.extend((!rest.is_empty()).then_some(Swap {
            bytes: rest,
            text: "",
            style: Style::Markup,
        }));
        let is_in_table = row.is_in_table() || text.starts_with('|');
        Row { role: is_in_table.then_some(Role::TableRow { is_open: true }), text, ..row }
    }

    fn parse_next(&mut self, text: &str) -> Row {
        self.window.push(ParsedLine { row: self.next_row, text: text.to_owned(), restyle: true });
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
            return rows.set(row, line_in_style(text, style));
        }

        let start = &text[..text.floor_char_boundary(MAX_PARSED_BYTES)];
        let is_inner_fence = self.inner_fences.binary_search(&(row - self.first_row)).is_ok();
        let start = if is_inner_fence { fences::disarm(start) } else { start.to_owned() };
        self.window.push(ParsedLine { row, text: start, restyle: true });
        let mut parsed = parse(&self.window);
        let mut styled = std::mem::take(&mut parsed.rows);
        let newest = Row { text, ..styled.pop().unwrap_or_default() };
        for (line, styled) in self.window.iter().zip(styled).filter(|it| it.0.restyle) {
            rows.set(line.row, Row { text: rows.all()[line.row].text.clone(), ..styled });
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

/// Only the markers within it are hidden.
fn line_in_style(text: String, style: Style) -> Row {
    let has_markers = text.len() <= LONG_LINE && text.contains(['*', '`']);
    let parsed =
        has_markers.then(|| parse(&[ParsedLine { row: 0, text: text.clone(), restyle: true }]));
    let swaps = parsed.and_then(|mut it| it.rows.pop()).map_or(Vec::new(), |it| it.swaps);
    Row { swaps, ..Row::styled(text, style) }
}

#[cfg(test)]
pub mod tests;
