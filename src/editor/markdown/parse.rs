//! Turns the Markdown parser's events into styles for a few lines.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

use crate::editor::rows::{Role, Row, Span, Style, Swap};

/// Each span costs Neovim an extmark.
const MAX_ROW_SPANS: usize = 1000;

const CALLOUTS: [(&str, &str, Style); 5] = [
    ("[!NOTE]", "Note", Style::Waiting),
    ("[!TIP]", "Tip", Style::Assistant),
    ("[!IMPORTANT]", "Important", Style::Waiting),
    ("[!WARNING]", "Warning", Style::Warning),
    ("[!CAUTION]", "Caution", Style::Error),
];

const HTML: [(&str, &str); 10] = [
    ("&amp;", "&"),
    ("&lt;", "<"),
    ("&gt;", ">"),
    ("&quot;", "\""),
    ("&nbsp;", " "),
    ("<br>", " "),
    ("<br/>", " "),
    ("<br />", " "),
    ("<kbd>", ""),
    ("</kbd>", ""),
];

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
    let rows = lines.iter().map(|line| Row { is_prose: true, ..Row::plain(&line.text) }).collect();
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
                } else if source[..range.start].ends_with('\\')
                    && source[range.clone()].starts_with(|it: char| it.is_ascii_punctuation())
                {
                    painter.swap(range.start - 1..range.start, "", Style::Markup);
                } else {
                    painter.swap_html(range);
                }
            }
            Event::Code(_) => {
                let ticks = source[range.clone()].bytes().take_while(|it| *it == b'`').count();
                painter.paint_delimited(range, Style::Code, ticks);
            }
            Event::InlineHtml(_) => painter.swap_html(range),
            Event::Rule => painter.mark_rule(range.start),
            Event::TaskListMarker(is_done) => painter.paint_task(range, is_done),
            _ => {}
        }
    }
    painter.parsed.rows.iter_mut().for_each(tidy);
    painter.parsed
}

fn tidy(row: &mut Row) {
    row.spans.truncate(MAX_ROW_SPANS);
    row.swaps.sort_by_key(|it| it.bytes.start);
    row.swaps.dedup_by(|later, earlier| later.bytes.start < earlier.bytes.end);
    row.swaps.truncate(MAX_ROW_SPANS);
    // A table's header is drawn as one before the line under it has come.
    let text = row.text.trim();
    if row.role.is_none() && text.len() > 1 && text.starts_with('|') && text.ends_with('|') {
        row.role = Some(Role::TableRow { is_open: false });
    }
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
            Tag::Heading { level, .. } => self.paint_heading(range, *level),
            Tag::BlockQuote(_) => self.paint_quote(range),
            // Models mean `__init__`.
            Tag::Strong if text.starts_with("__") && !text.contains(' ') => {}
            Tag::Strong => self.paint_delimited(range, Style::Strong, 2),
            Tag::Emphasis => self.paint_delimited(range, Style::Emphasis, 1),
            Tag::Strikethrough => {
                let width = if text.starts_with("~~") { 2 } else { 1 };
                self.paint_delimited(range, Style::Strikethrough, width);
            }
            Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. } => {
                self.paint_delimited(range, Style::Link, 1);
            }
            Tag::Link { link_type: LinkType::Inline, .. }
            | Tag::Image { link_type: LinkType::Inline, .. } => {
                let label = range.start + text.find('[').map_or(0, |at| at + 1)
                    ..range.start + text.rfind("](").unwrap_or(text.len());
                self.swap(range.start..label.start, "", Style::Markup);
                self.paint(label.clone(), Style::Link);
                // With no label, the target is all that there is to show.
                if label.is_empty() {
                    self.paint(label.end..range.end, Style::Url)
                } else {
                    self.swap(label.end..range.end, "", Style::Url)
                }
            }
            Tag::Item => {
                let start = range.end - text.trim_start().len();
                let marker = text.split_whitespace().next().unwrap_or_default();
                match marker {
                    "-" | "*" | "+" => self.swap(start..start + 1, "•", Style::List),
                    _ => self.paint(start..start + marker.len(), Style::List),
                }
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
        self.swap(range.start..range.start + width, "", Style::Markup);
        self.paint(range.start + width..range.end - width, style);
        self.swap(range.end - width..range.end, "", Style::Markup);
    }

    fn paint_heading(&mut self, range: Range<usize>, level: HeadingLevel) {
        let text = self.source[range.clone()].trim_end();
        let marks = text.len() - text.trim_start_matches('#').trim_start().len();
        match text.rfind('\n') {
            Some(last_break) => self.mark_rule(range.start + last_break + 1),
            None if level <= HeadingLevel::H2 => {
                self.swap(range.start..range.start + level as usize, "▌", Style::List)
            }
            None => self.swap(range.start..range.start + marks, "", Style::Markup),
        }
        self.paint(range, if level <= HeadingLevel::H2 { Style::Title } else { Style::Heading });
    }

    fn paint_quote(&mut self, range: Range<usize>) {
        self.paint(range.clone(), Style::Quote);
        for (index, piece) in self.pieces(range) {
            let row = &mut self.parsed.rows[index];
            let rest = row.text[piece.clone()].trim_start_matches([' ', '>']);
            let end = piece.end - rest.len();
            let bars = (piece.start..end).filter(|at| row.text.as_bytes()[*at] == b'>');
            row.swaps.extend(bars.map(|at| Swap {
                bytes: at..at + 1,
                text: "│",
                style: Style::Markup,
            }));
            let callout = CALLOUTS.iter().find(|it| {
                rest.get(..it.0.len()).is_some_and(|start| start.eq_ignore_ascii_case(it.0))
            });
            row.swaps.extend(callout.map(|&(mark, text, style)| Swap {
                bytes: end..end + mark.len(),
                text,
                style,
            }));
        }
    }

    /// The box takes the place of the bullet too.
    fn paint_task(&mut self, range: Range<usize>, is_done: bool) {
        for (index, piece) in self.pieces(range) {
            let row = &mut self.parsed.rows[index];
            let start =
                row.swaps.pop_if(|it| it.text == "•").map_or(piece.start, |it| it.bytes.start);
            row.swaps.push(Swap {
                bytes: start..piece.end,
                text: if is_done { "☑" } else { "☐" },
                style: Style::List,
            });
        }
    }

    /// Any other tag may be a type's parameter, and stays.
    fn swap_html(&mut self, range: Range<usize>) {
        if let Some((_, text)) = HTML.iter().find(|it| it.0 == &self.source[range.clone()]) {
            self.swap(range, text, Style::Markup);
        }
    }

    fn mark_rule(&mut self, offset: usize) {
        let index = self.line_at(offset);
        self.parsed.rows[index].role = Some(Role::Rule);
    }

    fn swap(&mut self, range: Range<usize>, text: &'static str, style: Style) {
        for (index, bytes) in self.pieces(range).into_iter().filter(|(_, it)| !it.is_empty()) {
            self.parsed.rows[index].swaps.push(Swap { bytes, text, style });
        }
    }

    fn paint_table(&mut self, range: Range<usize>) {
        for (number, (index, _)) in self.pieces(range).into_iter().enumerate() {
            self.parsed.rows[index].role = Some(Role::TableRow { is_open: false });
            self.parsed.last_is_body = number > 1 && index + 1 == self.lines.len();
        }
    }

    /// Marks every line as a fence, until `mark_code` finds code on it. Returns the language.
    fn open_code_block(&mut self, info: &str, range: Range<usize>) -> String {
        for (number, (index, piece)) in self.pieces(range).into_iter().enumerate() {
            self.parsed.last_is_in_fences = number > 0 && index + 1 == self.lines.len();
            let row = &mut self.parsed.rows[index];
            row.role = Some(Role::Fence { opens: number == 0 });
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
            row.swaps.retain(|swap| swap.bytes.end <= piece.start);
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
