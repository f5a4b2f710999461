//! The rows that the buffer should hold, and the frames that bring it there.

use std::ops::Range;

use serde::Serialize;

/// A frame is capped, so that catching up on a long chat never holds Neovim for long.
const FRAME_ROWS: usize = 250;
const FRAME_BYTES: usize = 32 << 10;
/// A span costs Neovim about as much as this much text.
const SPAN_BYTES: usize = 24;

/// Each is a highlight group, without its `CopilotAsk` prefix.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Style {
    User,
    Assistant,
    Attachment,
    Reasoning,
    Denied,
    Waiting,
    Added,
    Removed,
    Muted,
    Warning,
    Error,
    Heading,
    Strong,
    Emphasis,
    Strikethrough,
    Code,
    Link,
    Url,
    List,
    Quote,
    TableHeader,
    Markup,
}

/// Start and end in bytes. Later spans are drawn over earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Span(pub usize, pub usize, pub Style);

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Role {
    /// The header of a turn, where `]]` stops.
    Header,
    /// The first row of the request that waits.
    Request,
    Fence,
    /// A line of the code block that opens at row `block`. Its code starts at byte `column`.
    Code {
        block: usize,
        language: String,
        column: usize,
    },
    /// The last row of a fold that starts at row `first`.
    FoldEnd {
        first: usize,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Row {
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spans: Vec<Span>,
    pub role: Option<Role>,
    /// Shown after the text, and no part of it.
    pub note: Option<String>,
}

impl Row {
    pub fn plain(text: impl Into<String>) -> Self {
        Row { text: text.into(), ..Row::default() }
    }

    pub fn styled(text: impl Into<String>, style: Style) -> Self {
        let text = text.into();
        let spans = if text.is_empty() { Vec::new() } else { vec![Span(0, text.len(), style)] };
        Row { text, spans, ..Row::default() }
    }
}

/// Overwrites the buffer from row `first`, then cuts it to `total` rows.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Frame {
    pub first: usize,
    pub rows: Vec<Row>,
    pub total: usize,
    /// The first row of what is true only for now.
    pub footer: usize,
    /// The code block that is still streaming.
    pub open_block: Option<usize>,
}

#[derive(Default)]
pub struct Rows {
    rows: Vec<Row>,
    /// The rows that the buffer doesn't have yet.
    stale: Option<Range<usize>>,
}

impl Rows {
    pub fn all(&self) -> &[Row] {
        &self.rows
    }

    /// Replaces a row, or adds it at the end. Writing what is there already costs Neovim nothing.
    pub fn set(&mut self, index: usize, row: Row) {
        match self.rows.get_mut(index) {
            Some(old) if *old == row => return,
            Some(old) => *old = row,
            None => self.rows.push(row),
        }
        self.mark(index..index + 1);
    }

    pub fn truncate(&mut self, count: usize) {
        if count < self.rows.len() {
            self.rows.truncate(count);
            self.mark(count..count);
        }
    }

    pub fn mark(&mut self, rows: Range<usize>) {
        let stale = self.stale.take().unwrap_or(rows.clone());
        self.stale = Some(stale.start.min(rows.start)..stale.end.max(rows.end));
    }

    pub fn is_behind(&self) -> bool {
        self.stale.is_some()
    }

    pub fn next_frame(&mut self, footer: usize, open_block: Option<usize>) -> Option<Frame> {
        let stale = self.stale.take()?;
        let total = self.rows.len();
        let first = stale.start.min(total);
        let end = stale.end.min(total);
        let mut bytes = 0;
        let fits = |row: &&Row| {
            let before = bytes;
            bytes += row.text.len() + SPAN_BYTES * row.spans.len();
            before < FRAME_BYTES
        };
        let rows: Vec<_> =
            self.rows[first..end].iter().take(FRAME_ROWS).take_while(fits).cloned().collect();
        self.stale = Some(first + rows.len()..end).filter(|rest| !rest.is_empty());
        Some(Frame { first, rows, total, footer, open_block })
    }
}
