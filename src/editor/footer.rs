//! The end of the transcript, which holds what is true only for now.

use super::calls::{indented, summary};
use super::rows::{Role, Row, Style};
use crate::agent::{Request, RequestKind, Step, StepState, visible};
use crate::chat::{Chat, Connection, Level};

const PLAN_STEPS: usize = 10;
const DIFF_LINES: usize = 40;

pub fn sections(chat: &Chat) -> impl Iterator<Item = Vec<Row>> {
    let stall =
        if chat.is_stalled() { "The answer has stalled. Wait, /stop or /retry." } else { "" };
    let error =
        if let Connection::Error(reason) = chat.connection() { reason.as_str() } else { "" };
    let queued = |text| Row::styled(format!("Queued: {}", summary(text)), Style::Muted);
    let more = chat.pending().count().saturating_sub(1);
    let sections = [
        plan(&chat.plan),
        notice(Level::Warning, stall),
        notice(Level::Error, error),
        chat.queue().map(queued).collect(),
        chat.pending().next().map_or(Vec::new(), |first| request(first, more)),
    ];
    sections.into_iter().filter(|rows| !rows.is_empty())
}

pub fn notice(level: Level, text: &str) -> Vec<Row> {
    let style = match level {
        Level::Info => Style::Muted,
        Level::Warning => Style::Warning,
        Level::Error => Style::Error,
    };
    text.lines().map(|line| Row::styled(line, style)).collect()
}

/// Of a long plan, the steps from the first that is not done.
fn plan(steps: &[Step]) -> Vec<Row> {
    let is_done = |step: &&Step| step.state == StepState::Done;
    let skipped =
        steps.iter().take_while(is_done).count().min(steps.len().saturating_sub(PLAN_STEPS));
    let rows = steps.iter().skip(skipped).take(PLAN_STEPS).map(|step| {
        let (mark, style) = match step.state {
            StepState::Open => (' ', Style::Muted),
            StepState::Active => ('>', Style::Strong),
            StepState::Blocked => ('!', Style::Warning),
            StepState::Done => ('x', Style::Muted),
        };
        Row::styled(format!("[{mark}] {}", summary(&step.title)), style)
    });
    let heading = format!("Plan: {} of {} done", steps.iter().filter(is_done).count(), steps.len());
    steps.first().map(|_| Row::styled(heading, Style::Heading)).into_iter().chain(rows).collect()
}

fn request(request: &Request, more: usize) -> Vec<Row> {
    let mut rows = vec![Row {
        role: Some(Role::Request),
        ..Row::styled(visible(&request.heading) + ":", Style::Waiting)
    }];
    let count = request.body.lines().count();
    let choices = match request.kind {
        RequestKind::Edit => {
            rows.extend(request.body.lines().take(DIFF_LINES).map(diff_line));
            let rest = count.checked_sub(DIFF_LINES).filter(|rest| *rest > 0);
            rows.extend(
                rest.map(|rest| indented(&format!("… {rest} more lines"), 1, Style::Muted)),
            );
            "/allow, /preview or /deny [reason]"
        }
        kind => {
            let lines = request.body.split('\n').map(visible);
            rows.extend(lines.map(|line| indented(&format!("│ {line}"), 0, Style::Strong)));
            if kind == RequestKind::Trust {
                "/allow or /deny"
            } else {
                "/allow [always] or /deny [reason]"
            }
        }
    };
    // The start of a long command may be off screen.
    let size = if count > 1 && request.kind == RequestKind::Approval {
        format!("{count} lines. ")
    } else {
        String::new()
    };
    let more = if more > 0 { format!(" ({more} more after this)") } else { String::new() };
    rows.push(Row::styled(format!("{size}{choices}{more}"), Style::Waiting));
    rows
}

fn diff_line(line: &str) -> Row {
    let text = visible(&line.replace('\t', "    "));
    match line.bytes().next() {
        Some(b'+') => Row::styled(text, Style::Added),
        Some(b'-') => Row::styled(text, Style::Removed),
        Some(b' ') => Row::plain(text),
        _ => Row::styled(text, Style::Muted),
    }
}
