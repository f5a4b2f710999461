//! Lays a chat out as rows: a title, the parts, and a footer. Only what changed is redone.

use super::markdown::Markdown;
use super::messages::Denial;
pub use super::rows::Frame;
use super::rows::{Role, Row, Rows, Selection, Span, Style};
use crate::agent::{Call, Outcome};
use crate::chat::{Change, Chat, Connection, Level, Part, missing_fence};
use crate::context::{Kind, Prompt, Purpose};

const TITLE_ROWS: usize = 1;
const SUMMARY_CHARS: usize = 200;

#[derive(Default)]
pub struct View {
    rows: Rows,
    /// The first row of each part that has been laid out.
    starts: Vec<usize>,
    /// The last of those parts, while it may still grow.
    growing: Option<Growing>,
    /// The row after the last part.
    end: usize,
    denials_changed: bool,
}

struct Growing {
    markdown: Markdown,
    /// How much of the part's text `markdown` has.
    bytes: usize,
}

impl View {
    /// Forgets the layout of parts that changed other than by growing at the end.
    pub fn note(&mut self, changes: &[Change]) {
        for change in changes {
            let index = match *change {
                Change::Append(index, _)
                    if self.growing.is_some() && index + 1 == self.starts.len() =>
                {
                    continue;
                }
                Change::Append(index, _) | Change::Replace(index, _) | Change::Settle(index, _) => {
                    index
                }
                Change::Push(_) | Change::EndTurn => continue,
            };
            if let Some(&start) = self.starts.get(index) {
                self.starts.truncate(index);
                (self.growing, self.end) = (None, start);
            }
        }
    }

    pub fn forget_buffer(&mut self) {
        self.rows.mark(0..self.rows.all().len());
        self.denials_changed = true;
    }

    pub fn render(&mut self, chat: &Chat, session: Option<&str>) {
        let title = session.map_or("New chat".to_owned(), |id| format!("Session {id}"));
        self.rows.set(0, Row::styled(title, Style::Muted));
        self.end = self.end.max(TITLE_ROWS);

        let parts = chat.transcript.parts();
        loop {
            if let Some(last) = self.starts.len().checked_sub(1) {
                let may_grow = chat.transcript.in_turn() && last + 1 == parts.len();
                self.grow(&parts[last], may_grow);
            }
            let index = self.starts.len();
            let Some(part) = parts.get(index) else { break };
            self.begin(part, index.checked_sub(1).map(|before| &parts[before]));
        }

        let end = self.end;
        self.add_footer(chat);
        self.rows.truncate(self.end);
        self.end = end;
    }

    pub fn next_frame(&mut self) -> Option<Frame> {
        let last = self.growing.as_ref().and_then(|_| self.rows.all()[self.end - 1].role.as_ref());
        let open_block = match last {
            Some(Role::Code { block, .. }) => Some(*block),
            _ => None,
        };
        self.rows.next_frame(open_block)
    }

    pub fn is_behind(&self) -> bool {
        self.rows.is_behind()
    }

    /// The denied calls with their rows, if any was added or moved since the last call.
    pub fn changed_denials(&mut self, chat: &Chat) -> Option<Vec<Denial>> {
        let ends = self.starts.iter().skip(1).chain([&self.end]);
        let denials = chat.transcript.parts().iter().zip(ends).filter_map(|(part, end)| {
            let Part::Call { call, outcome: Outcome::Denied(reason) } = part else { return None };
            let (text, place) = (format!("{} ({reason})", call_text(call)), call.place.clone());
            Some(Denial { text, row: end - 1, place, edits: call.edits.clone() })
        });
        std::mem::take(&mut self.denials_changed).then(|| denials.collect())
    }

    fn begin(&mut self, part: &Part, before: Option<&Part>) {
        self.starts.push(self.end);
        let follows_prompt = matches!(before, Some(Part::Prompt(_)));
        let continues_list = matches!((before, part), (Some(Part::Call { .. }), Part::Call { .. }));
        if !(continues_list || follows_prompt && !matches!(part, Part::Prompt(_))) {
            self.add_gap();
        }
        match part {
            Part::Prompt(prompt) => self.add_prompt(prompt),
            Part::Text(_) => {
                self.growing = Some(Growing { markdown: Markdown::new(self.end), bytes: 0 })
            }
            Part::Reasoning(_) => {
                self.add(Row::styled("Thinking", Style::Reasoning));
                let markdown = Markdown::in_one_style(self.end, Style::Reasoning);
                self.growing = Some(Growing { markdown, bytes: 0 });
            }
            Part::Call { call, outcome } => self.add_call(call, outcome),
            Part::Notice { level, text } => self.add_notice(*level, text),
        }
    }

    fn grow(&mut self, part: &Part, may_grow: bool) {
        let (Some(mut growing), Part::Text(text) | Part::Reasoning(text)) =
            (self.growing.take(), part)
        else {
            return;
        };
        growing.markdown.push(&text[growing.bytes..], &mut self.rows);
        growing.bytes = text.len();
        let first = growing.markdown.first_row();
        if may_grow {
            self.end = growing.markdown.show_unfinished_line(&mut self.rows);
            self.growing = Some(growing);
            return;
        }
        self.finish(growing.markdown, text);
        if matches!(part, Part::Reasoning(_)) {
            let role = Some(Role::FoldEnd { first: first - 1 });
            self.rows.set(self.end - 1, Row { role, ..self.rows.all()[self.end - 1].clone() });
        }
    }

    fn finish(&mut self, markdown: Markdown, text: &str) {
        self.end = markdown.finish(&mut self.rows);
        // It has no role, so the block still counts as unfinished.
        if let Some(fence) = missing_fence(text) {
            self.add(Row::styled(fence, Style::Markup));
        }
    }

    fn add_call(&mut self, call: &Call, outcome: &Outcome) {
        let is_fine = matches!(outcome, Outcome::Running | Outcome::Ran(_));
        let mut row =
            Row::styled(outcome.label(), if is_fine { Style::Muted } else { Style::Denied });
        row.text += &format!(" {}", call_text(call));
        if let Outcome::Denied(reason) | Outcome::Failed(reason) = outcome {
            let start = row.text.len();
            row.text += &format!(" ({})", summary(reason.trim_end_matches('.')));
            row.spans.push(Span(start, row.text.len(), Style::Muted));
        }
        self.denials_changed |= matches!(outcome, Outcome::Denied(_));
        let first = self.end;
        self.add(row);
        if let Outcome::Ran(output) = outcome {
            let count = output.lines().count();
            for (number, line) in (1..).zip(output.lines()) {
                let role = (number == count).then_some(Role::FoldEnd { first });
                self.add(Row { role, ..Row::styled(format!("  {line}"), Style::Muted) });
            }
        }
    }

    fn add_prompt(&mut self, prompt: &Prompt) {
        let selected = prompt.attachments.iter().filter(|it| match it.kind {
            Kind::Selection | Kind::Lines => true,
            Kind::Buffer => prompt.purpose == Purpose::Rewrite && it.cut_from.is_none(),
            Kind::File | Kind::Report => false,
        });
        let selections = selected.filter_map(|it| {
            let (path, anchor) = (it.path.clone(), it.anchor.clone());
            Some(Selection {
                label: it.for_user(),
                text: it.text()?.to_owned(),
                is_whole_buffer: it.kind == Kind::Buffer,
                path,
                anchor,
            })
        });
        self.add(Row {
            role: Some(Role::Header { selections: selections.collect() }),
            ..Row::styled("## You", Style::User)
        });
        for attachment in &prompt.attachments {
            let style = if attachment.is_withheld() { Style::Warning } else { Style::Attachment };
            self.add(Row::styled(format!("+ {}", one_line(&attachment.for_user())), style));
        }
        self.add_gap();
        let mut markdown = Markdown::new(self.end);
        markdown.push(&prompt.text, &mut self.rows);
        self.finish(markdown, &prompt.text);
        self.add_gap();
        self.add(Row::styled("## Copilot", Style::Assistant));
        self.add_gap();
    }

    /// The footer holds what is true only for now.
    fn add_footer(&mut self, chat: &Chat) {
        if chat.is_stalled() {
            self.add_gap();
            self.add_notice(Level::Warning, "The answer has stalled. Wait, /stop or /retry.");
        }
        if let Connection::Error(reason) = chat.connection() {
            self.add_gap();
            self.add_notice(Level::Error, reason);
        }
        for (index, text) in chat.queue().enumerate() {
            if index == 0 {
                self.add_gap();
            }
            self.add(Row::styled(format!("Queued: {}", summary(text)), Style::Muted));
        }
    }

    fn add_notice(&mut self, level: Level, text: &str) {
        let style = match level {
            Level::Info => Style::Muted,
            Level::Warning => Style::Warning,
            Level::Error => Style::Error,
        };
        text.lines().for_each(|line| self.add(Row::styled(line, style)));
    }

    fn add_gap(&mut self) {
        let last = &self.rows.all()[self.end - 1];
        if !last.text.is_empty() || last.role.is_some() {
            self.add(Row::default());
        }
    }

    fn add(&mut self, row: Row) {
        self.rows.set(self.end, row);
        self.end += 1;
    }
}

fn call_text(call: &Call) -> String {
    format!("{}: {}", summary(&call.tool), summary(&call.target))
}

fn summary(text: &str) -> String {
    let end = text.char_indices().nth(SUMMARY_CHARS).map_or(text.len(), |(index, _)| index);
    one_line(&text[..end]) + if end < text.len() { "…" } else { "" }
}

/// Control characters are spelled out, so that a command can't hide part of itself.
fn one_line(text: &str) -> String {
    let spell = |c: char| if c.is_control() { c.escape_default().collect() } else { c.to_string() };
    text.chars().map(spell).collect()
}

#[cfg(test)]
mod tests;
