//! Turns the Markdown parser's events into styles for a few lines.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};

use crate::editor::rows::{Role, Row, Span, Style};

/// Each span costs Neovim an extmark.
const MAX_ROW_SPANS: usize = 1000;

pub struct ParsedLine {
    pub row: usize,
    pub text: String,
    /// False once the line only tells the parser how later ones are nested.
    pub restyle: bool,
}

#[derive(Default)]
pub struct Parsed {
    /// One for each line.
    pub rows: Vec<Row>,
    /// The row where the last top-level block or list item starts. Nothing before it matters
    /// to later lines.
    pub restart: usize,
    /// The rows where the list items around the last line start.
    pub open_items: Vec<usize>,
    /// The last line is inside a code block or table, so later lines don't depend on it.
    pub last_is_body: bool,
    /// The last line means something else without the fence that opens its block.
    pub last_is_in_fences: bool,
}

pub fn parse(lines: &[ParsedLine]) -> Parsed {
    let mut source = String::new();
    let mut starts = Vec::new();
    for line in lines {
        starts.push(source.len());
        // To the parser, a lone CR would end the line.
        source.extend([&line.text.replace('\r', " "), "\n"]);
    }
    let rows = lines.iter().map(|line| Row::plain(&line.text)).collect();
    let mut painter =
        Painter { lines, source: &source, starts, parsed: Parsed { rows, ..Parsed::default() } };

    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut depth = 0;
    let mut code_block = None;
    for (event, range) in Parser::new_ext(&source, options).into_offset_iter() {
        let row = lines[painter.line_at(range.start)].row;
        if depth == 0 || depth == 1 && matches!(event, Event::Start(Tag::Item)) {
            painter.parsed.restart = row;
        }
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                depth += 1;
                code_block = Some((row, painter.open_code_block(&info, range)));
            }
            Event::Start(tag) => {
                depth += 1;
                painter.paint_tag(&tag, range);
            }
            Event::End(tag) => {
                depth -= 1;
                code_block.take_if(|_| tag == TagEnd::CodeBlock);
            }
            Event::Text(_) => {
                if let Some((block, language)) = &code_block {
                    painter.mark_code(*block, language, range);
                }
            }
            Event::Code(_) => painter.paint(range, Style::Code),
            Event::Rule => painter.paint(range, Style::Markup),
            Event::TaskListMarker(_) => painter.paint(range, Style::List),
            _ => {}
        }
    }
    painter.parsed.rows.iter_mut().for_each(|row| row.spans.truncate(MAX_ROW_SPANS));
    painter.parsed
}

struct Painter<'a> {
    lines: &'a [ParsedLine],
    source: &'a str,
    /// Where each line starts in `source`.
    starts: Vec<usize>,
    parsed: Parsed,
}

impl Painter<'_> {
    fn paint_tag(&mut self, tag: &Tag, range: Range<usize>) {
        let text = &self.source[range.clone()];
        match tag {
            Tag::Heading { .. } => self.paint(range, Style::Heading),
            Tag::BlockQuote(_) => self.paint(range, Style::Quote),
            Tag::Strong => self.paint_delimited(range, Style::Strong, 2),
            Tag::Emphasis => self.paint_delimited(range, Style::Emphasis, 1),
            Tag::Strikethrough => {
                let width = if text.starts_with("~~") { 2 } else { 1 };
                self.paint_delimited(range, Style::Strikethrough, width);
            }
            Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. } => {
                self.paint(range, Style::Link);
            }
            Tag::Link { link_type: LinkType::Inline, .. }
            | Tag::Image { link_type: LinkType::Inline, .. } => {
                let label_end = range.start + text.rfind("](").map_or(text.len(), |at| at + 1);
                self.paint(range.start..label_end, Style::Link);
                self.paint(label_end..range.end, Style::Url);
            }
            Tag::Item => {
                let start = range.end - text.trim_start().len();
                let marker = text.split_whitespace().next().unwrap_or_default();
                self.paint(start..start + marker.len(), Style::List);
                if range.end == self.source.len() {
                    self.parsed.open_items.push(self.lines[self.line_at(start)].row);
                }
            }
            Tag::Table(_) => self.paint_table(range),
            Tag::TableHead => self.paint(range, Style::TableHeader),
            _ => {}
        }
    }

    fn paint_delimited(&mut self, range: Range<usize>, style: Style, width: usize) {
        self.paint(range.start..range.start + width, Style::Markup);
        self.paint(range.start + width..range.end - width, style);
        self.paint(range.end - width..range.end, Style::Markup);
    }

    fn paint_table(&mut self, range: Range<usize>) {
        for (number, (index, piece)) in self.pieces(range).into_iter().enumerate() {
            let Row { text, spans, .. } = &mut self.parsed.rows[index];
            if number == 1 {
                spans.push(Span(piece.start, piece.end, Style::Markup));
                continue;
            }
            let pipes = text.match_indices('|').filter(|(at, _)| !text[..*at].ends_with('\\'));
            spans.extend(pipes.map(|(at, _)| Span(at, at + 1, Style::Markup)));
            self.parsed.last_is_body = number > 1 && index + 1 == self.lines.len();
        }
    }

    /// Marks every line as a fence, until `mark_code` finds code on it. Returns the language.
    fn open_code_block(&mut self, info: &str, range: Range<usize>) -> String {
        for (number, (index, piece)) in self.pieces(range).into_iter().enumerate() {
            self.parsed.last_is_in_fences = number > 0 && index + 1 == self.lines.len();
            let row = &mut self.parsed.rows[index];
            row.role = Some(Role::Fence);
            row.spans.push(Span(piece.start, piece.end, Style::Markup));
        }
        // As in `rust,ignore`, `lua:init.lua` or `{.python}`.
        let is_separator = |c: char| !(c.is_ascii_alphanumeric() || "_+#-".contains(c));
        info.split(is_separator).find(|word| !word.is_empty()).unwrap_or_default().to_lowercase()
    }

    fn mark_code(&mut self, block: usize, language: &str, range: Range<usize>) {
        for (index, piece) in self.pieces(range) {
            let role = Role::Code { block, language: language.to_owned(), column: piece.start };
            let row = &mut self.parsed.rows[index];
            // A quote around the block keeps its style for the `>` alone.
            row.spans.retain(|span| span.2 != Style::Markup && span.0 < piece.start);
            row.spans.iter_mut().for_each(|span| span.1 = span.1.min(piece.start));
            row.role = Some(role);
            self.parsed.last_is_body = index + 1 == self.lines.len();
        }
    }

    fn paint(&mut self, range: Range<usize>, style: Style) {
        for (index, piece) in self.pieces(range).into_iter().filter(|(_, it)| !it.is_empty()) {
            self.parsed.rows[index].spans.push(Span(piece.start, piece.end, style));
        }
    }

    /// Cuts a range of the source into columns of each line that it touches.
    fn pieces(&self, range: Range<usize>) -> Vec<(usize, Range<usize>)> {
        let touched = (self.line_at(range.start)..self.lines.len())
            .take_while(|&index| !range.is_empty() && self.starts[index] < range.end);
        let piece = |index: usize| {
            let column =
                |at: usize| at.saturating_sub(self.starts[index]).min(self.lines[index].text.len());
            (index, column(range.start)..column(range.end))
        };
        touched.map(piece).collect()
    }

    fn line_at(&self, offset: usize) -> usize {
        self.starts.partition_point(|&start| start <= offset) - 1
    }
}
