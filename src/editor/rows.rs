//! The rows of a transcript, whatever the width of its window.

use std::ops::Range;

use serde::Serialize;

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
    Title,
    Strong,
    Emphasis,
    Strikethrough,
    Code,
    CodeBlock,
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

/// Bytes that are hidden, and what shows in their place.
#[derive(Clone, Debug, PartialEq)]
pub struct Swap {
    pub bytes: Range<usize>,
    pub text: &'static str,
    pub style: Style,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Role {
    /// The header of a turn, where `]]` stops.
    Header,
    /// The header of its answer.
    Speaker,
    /// The first row of the request that waits.
    Request,
    /// It stands for an answer that has not begun.
    Activity,
    Rule,
    TableRow {
        /// It is still streaming, and so has no say in the width of a column.
        is_open: bool,
    },
    Fence {
        opens: bool,
    },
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

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    pub text: String,
    pub spans: Vec<Span>,
    /// In order, and none overlaps another.
    pub swaps: Vec<Swap>,
    pub role: Option<Role>,
    /// Shown after the text, and no part of it.
    pub note: Option<String>,
    /// It is Markdown of the model's, and so in no fold.
    pub is_prose: bool,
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

    pub fn with_role(self, role: Role) -> Self {
        Row { role: Some(role), ..self }
    }

    pub fn hidden(self) -> Self {
        Row {
            swaps: vec![Swap { bytes: 0..self.text.len(), text: "", style: Style::Markup }],
            ..self
        }
    }

    pub fn is_in_table(&self) -> bool {
        matches!(self.role, Some(Role::TableRow { .. }))
    }
}

#[derive(Default)]
pub struct Rows {
    rows: Vec<Row>,
    /// The rows that have changed since they were laid out.
    pub stale: Option<Range<usize>>,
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
}
