//! The rows of a tool call.

use super::rows::{Row, Span, Style};
use crate::chat::SUMMARY_CHARS;
use crate::domain::{Call, Outcome, visible};

const LIVE_LINES: usize = 5;

pub fn heading(call: &Call, outcome: &Outcome, is_waiting: bool, depth: usize) -> Row {
    let mut row = match outcome {
        Outcome::Running if is_waiting => indented("? Waiting", depth, Style::Waiting),
        Outcome::Running | Outcome::Ran(_) => indented(outcome.label(), depth, Style::Muted),
        Outcome::Denied(_) | Outcome::Failed(_) => indented(outcome.label(), depth, Style::Denied),
    };
    row.text += &format!(" {}", name(call));
    if let (Outcome::Denied(_) | Outcome::Failed(_), Some(reason)) = (outcome, outcome.text()) {
        let start = row.text.len();
        let cause = reason.lines().next().unwrap_or_default();
        row.text += &format!(" ({})", summary(cause.trim_end_matches('.')));
        row.spans.push(Span(start, row.text.len(), Style::Muted));
    }
    row
}

/// What it printed, or its last lines while it runs.
pub fn output(outcome: &Outcome, progress: &str, depth: usize) -> Vec<Row> {
    let ended = outcome.text().unwrap_or_default();
    let (text, skipped) = match outcome {
        Outcome::Running => (progress, progress.lines().count().saturating_sub(LIVE_LINES)),
        Outcome::Ran(_) => (&*ended, 0),
        Outcome::Failed(_) | Outcome::Denied(_) => (&*ended, 1),
    };
    // A progress bar redraws its line after a carriage return.
    let last_state = |line: &str| line.rsplit('\r').next().unwrap_or_default().to_owned();
    text.lines()
        .skip(skipped)
        .map(|line| indented(&last_state(line), depth, Style::Muted))
        .collect()
}

pub fn indented(text: &str, depth: usize, style: Style) -> Row {
    Row::styled(format!("{}{text}", "  ".repeat(depth)), style)
}

pub fn name(call: &Call) -> String {
    format!("{}: {}", summary(&call.tool), summary(&call.target))
}

pub fn summary(text: &str) -> String {
    let end = text.char_indices().nth(SUMMARY_CHARS).map_or(text.len(), |(index, _)| index);
    visible(&text[..end]) + if end < text.len() { "…" } else { "" }
}
