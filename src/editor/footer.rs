//! The end of the transcript, which holds what is true only for now.

use super::calls::{diff_line, indented, summary};
use super::rows::{Role, Row, Span, Style};
use crate::chat::{Chat, ConnectionState, Level, Part};
use crate::domain::{PlanStep, Request, RequestKind, StepState, Throttle, visible};

const PLAN_STEPS: usize = 10;
const DIFF_LINES: usize = 40;

const WELCOME: [(&str, &str); 5] = [
    ("Ask", " about your file or a selection."),
    ("#", " attaches more: #file:, #gitdiff"),
    ("/", " runs a command: /fix, /resume"),
    ("/mode", ": passive, read, agent or auto"),
    ("/help", " lists the keys and commands."),
];

pub fn sections(chat: &Chat) -> impl Iterator<Item = Vec<Row>> {
    let stall =
        if chat.is_stalled() { "The answer has stalled. Wait, /stop or /retry." } else { "" };
    let error =
        if let ConnectionState::Error(reason) = chat.connection() { reason.as_str() } else { "" };
    let queued = |text| Row::styled(format!("Queued: {}", summary(text)), Style::Muted);
    let more = chat.pending().count().saturating_sub(1);
    let has_begun = !matches!(chat.transcript.parts().last(), Some(Part::Prompt(_)))
        || !chat.transcript.in_turn();
    let activity = |text| vec![Row::styled(text, Style::Muted).with_role(Role::Activity)];
    let is_starting = has_begun
        && matches!(chat.connection(), ConnectionState::Connecting)
        && chat.queue().next().is_some()
        && chat.pending().next().is_none();
    let is_empty = chat.transcript.parts().is_empty() && !chat.is_working();
    let sections = [
        if is_empty { WELCOME.map(welcome).into() } else { Vec::new() },
        if has_begun { Vec::new() } else { activity("Working") },
        plan(&chat.plan),
        notice(Level::Warning, stall),
        notice(Level::Warning, &chat.throttle().map_or(String::new(), countdown)),
        notice(Level::Error, error),
        chat.queue().map(queued).collect(),
        if is_starting { activity("Connecting") } else { Vec::new() },
        chat.pending().next().map_or(Vec::new(), |first| request(first, more)),
    ];
    sections.into_iter().filter(|rows| !rows.is_empty())
}

fn welcome((key, text): (&str, &str)) -> Row {
    let mut row = Row::styled(format!("{key}{text}"), Style::Muted);
    row.spans.push(Span(0, key.len(), Style::Attachment));
    row
}

fn countdown(throttle: Throttle) -> String {
    match throttle {
        Throttle::Left(seconds) => {
            format!("Rate limited. Trying again in {seconds} s. /stop gives up.")
        }
        Throttle::Waited(seconds) => {
            format!("Rate limited. Waiting for {seconds} s so far. /stop gives up.")
        }
    }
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
fn plan(steps: &[PlanStep]) -> Vec<Row> {
    let is_done = |step: &&PlanStep| step.state == StepState::Done;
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
    let quoted = |text: &str| -> Vec<_> {
        text.split('\n')
            .map(|line| Row::styled(format!("│ {}", visible(line)), Style::Strong))
            .collect()
    };
    let heading = visible(&request.heading) + ":";
    let count = request.body.lines().count();
    let allow = match request.is_reserved {
        true => "This needs your approval each time. /allow or /deny [reason]",
        false if request.rules.is_empty() => "/allow [always] or /deny [reason]",
        false => "/allow [always|remember] or /deny [reason]",
    };
    let (heading, body, how) = match request.kind {
        // The start of a long command may be off screen.
        RequestKind::Approval if count > 1 => {
            (heading, quoted(&request.body), format!("{count} lines. {allow}"))
        }
        RequestKind::Approval => (heading, quoted(&request.body), allow.to_owned()),
        RequestKind::Trust => (heading, quoted(&request.body), "/allow or /deny".to_owned()),
        RequestKind::Edit => {
            let rest = count.checked_sub(DIFF_LINES).filter(|rest| *rest > 0);
            let rest = rest.map(|rest| indented(&format!("… {rest} more lines"), 1, Style::Muted));
            let diff = request.body.lines().take(DIFF_LINES).map(diff_line).chain(rest);
            let always =
                if request.choices.iter().any(|it| it == "always") { " [always]" } else { "" };
            (heading, diff.collect(), format!("/allow{always}, /preview or /deny [reason]"))
        }
        RequestKind::Question => {
            let choices = (1..).zip(&request.choices).map(|(number, it)| {
                let mark =
                    if request.is_numbered() { format!("{number}.") } else { "-".to_owned() };
                Row::plain(format!("{mark} {}", visible(it)))
            });
            let what = match (request.is_numbered(), request.allows_free_text) {
                (true, true) => "NUMBER or TEXT",
                (true, false) => "NUMBER",
                (false, true) => "TEXT",
                (false, false) => "CHOICE",
            };
            let rows = quoted(&request.heading).into_iter().chain(choices);
            ("Question:".to_owned(), rows.collect(), format!("/answer {what}, or /deny"))
        }
    };
    let heading = Row { role: Some(Role::Request), ..Row::styled(heading, Style::Waiting) };
    let more = if more > 0 { format!(" ({more} more after this)") } else { String::new() };
    let rules = request
        .rules
        .first()
        .map(|_| format!("remember saves {}", visible(&request.rules.join(", "))));
    [heading]
        .into_iter()
        .chain(body)
        .chain(rules.map(|it| Row::styled(it, Style::Muted)))
        .chain([Row::styled(how + &more, Style::Waiting)])
        .collect()
}
