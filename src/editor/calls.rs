//! The rows of a tool call.

use super::rows::{Row, Span, Style};
use crate::chat::SUMMARY_CHARS;
use crate::domain::{Call, FileChange, Outcome, visible};

const LIVE_LINES: usize = 5;
const SHOWN_FILES: usize = 20;

pub fn heading(
    call: &Call,
    outcome: &Outcome,
    changes: &[FileChange],
    is_waiting: bool,
    depth: usize,
) -> Row {
    let mut row = match outcome {
        Outcome::Running if is_waiting => indented("? Waiting", depth, Style::Waiting),
        Outcome::Running | Outcome::Ran(_) => indented(outcome.label(), depth, Style::Muted),
        Outcome::Denied(_) | Outcome::Failed(_) => indented(outcome.label(), depth, Style::Denied),
    };
    row.text += &format!(" {}", name(call));
    let (added, removed) =
        changes.iter().fold((0, 0), |sums, it| (sums.0 + it.added, sums.1 + it.removed));
    if added + removed > 0 {
        let start = row.text.len();
        row.text += &format!(" +{added} -{removed}");
        row.spans.push(Span(start, row.text.len(), Style::Muted));
    }
    if let (Outcome::Denied(_) | Outcome::Failed(_), Some(reason)) = (outcome, outcome.text()) {
        let start = row.text.len();
        let cause = reason.lines().next().unwrap_or_default();
        row.text += &format!(" ({})", summary(cause.trim_end_matches('.')));
        row.spans.push(Span(start, row.text.len(), Style::Muted));
    }
    row
}

/// What it printed, or its last lines while it runs, and then what it changed.
pub fn output(
    call: &Call,
    outcome: &Outcome,
    progress: &str,
    changes: &[FileChange],
    depth: usize,
) -> Vec<Row> {
    let ended = outcome.text().unwrap_or_default();
    let (text, skipped) = match outcome {
        Outcome::Running => (progress, progress.lines().count().saturating_sub(LIVE_LINES)),
        // The report of an edit is for the model.
        Outcome::Ran(_)
            if !call.edits.is_empty()
                && !changes.is_empty()
                && ended.lines().all(|it| it.ends_with(" and saved.")) =>
        {
            ("", 0)
        }
        Outcome::Ran(_) => (&*ended, 0),
        Outcome::Failed(_) | Outcome::Denied(_) => (&*ended, 1),
    };
    // A progress bar redraws its line after a carriage return.
    let last_state = |line: &str| line.rsplit('\r').next().unwrap_or_default().to_owned();
    let printed =
        text.lines().skip(skipped).map(|line| indented(&last_state(line), depth, Style::Muted));
    let diff = |it: &FileChange| {
        let name = (changes.len() > 1 || call.edits.is_empty())
            .then(|| Row::styled(visible(&it.name), Style::Strong));
        name.into_iter().chain(it.diff.lines().map(diff_line)).collect::<Vec<_>>()
    };
    printed.chain(changes.iter().take(SHOWN_FILES).flat_map(diff)).collect()
}

pub fn diff_line(line: &str) -> Row {
    let text = visible(&line.replace('\t', "    "));
    match line.bytes().next() {
        Some(b'+') => Row::styled(text, Style::Added),
        Some(b'-') => Row::styled(text, Style::Removed),
        Some(b' ') => Row::plain(text),
        _ => Row::styled(text, Style::Muted),
    }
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
