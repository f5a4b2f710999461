//! Lays a chat out as rows: the parts, and a footer. Only what changed is redone.

use std::collections::{BTreeMap, HashMap};

use super::layout::{Frame, Layout};
use super::markdown::Markdown;
use super::rows::{Role, Row, Rows, Style};
use super::{calls, footer};
use crate::chat::{Change, Chat, Level, Part};
use crate::domain::{Denial, Outcome, Prompt, TextLine, visible};
use crate::edit::fences::{inner_fences, missing_fence};

#[derive(Default)]
pub struct View {
    rows: Rows,
    layout: Layout,
    /// The key that allows a denied call.
    allow_key: Option<String>,
    /// The first row of each part that has been laid out.
    starts: Vec<usize>,
    /// The last of those parts, while it may still grow.
    growing: Option<Growing>,
    /// The row after the last part.
    end: usize,
    /// The row of each call, by its part.
    call_rows: HashMap<usize, usize>,
    /// The calls that are laid out as waiting for the user.
    waiting: Vec<usize>,
    denials_changed: bool,
    /// The part of each text of the model's, by its first row.
    texts: BTreeMap<usize, usize>,
    /// Where each code block would go.
    places: BTreeMap<TextLine, String>,
}

struct Growing {
    markdown: Markdown,
    /// How much of the part's text `markdown` has.
    bytes: usize,
}

impl View {
    /// Forgets the layout of parts that changed other than by growing at the end.
    pub fn note(&mut self, changes: &[Change], chat: &Chat) {
        let parts = chat.transcript.parts();
        for change in changes {
            match *change {
                Change::Append(index, _)
                    if self.growing.is_some() && index + 1 == self.starts.len() => {}
                Change::Append(index, _)
                | Change::Replace(index, _)
                | Change::Describe(index, _)
                | Change::Settle(index, _)
                | Change::Progress(index, _)
                | Change::Changed(index, _)
                | Change::Push(Part::Call { parent: Some(index), .. }) => self.forget(parts, index),
                Change::Truncate(index) => {
                    self.drop_from(index);
                    self.places.split_off(&(index, 0));
                    self.denials_changed = true;
                }
                Change::Push(_) | Change::Forget(_) | Change::Wake | Change::EndTurn => {}
            }
        }
        let waiting = chat.waiting_calls();
        if waiting != self.waiting {
            let before = std::mem::replace(&mut self.waiting, waiting.clone());
            before.into_iter().chain(waiting).for_each(|index| self.forget(parts, index));
        }
    }

    fn forget(&mut self, parts: &[Part], mut index: usize) {
        while let Some(outer) = parts.get(index).and_then(parent).filter(|outer| *outer < index) {
            index = outer;
        }
        self.drop_from(index);
    }

    fn drop_from(&mut self, index: usize) {
        if let Some(&start) = self.starts.get(index) {
            self.starts.truncate(index);
            self.growing = None;
            self.end = start;
            self.texts.split_off(&start);
        }
    }

    pub fn forget_buffer(&mut self) {
        self.layout.forget_buffer(&mut self.rows);
        self.denials_changed = true;
    }

    pub fn fit(&mut self, width: Option<usize>, allow_key: Option<String>) {
        self.layout.resize(width, &mut self.rows);
        if self.allow_key != allow_key {
            self.allow_key = allow_key;
            self.drop_from(0);
        }
    }

    /// Those of the parts.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.rows.all()[..self.end].iter().map(|it| &*it.text)
    }

    pub fn render(&mut self, chat: &Chat) {
        let parts = chat.transcript.parts();
        loop {
            if let Some(last) = self.starts.len().checked_sub(1) {
                let may_grow = chat.transcript.in_turn() && last + 1 == parts.len();
                self.grow(&parts[last], may_grow);
            }
            if self.starts.len() == parts.len() {
                break;
            }
            self.begin(parts, self.starts.len(), &chat.speaker);
        }

        let end = self.end;
        for section in footer::sections(chat) {
            self.add_gap();
            section.into_iter().for_each(|row| self.add(row));
        }
        self.rows.truncate(self.end);
        self.end = end;
    }

    pub fn next_frame(&mut self) -> Option<Frame> {
        let last =
            self.growing.as_ref().and_then(|_| self.rows.all()[..self.end].last()?.role.as_ref());
        let open_block = match last {
            Some(Role::Code { block, .. }) => Some(*block),
            _ => None,
        };
        self.layout.next_frame(&mut self.rows, self.end, open_block)
    }

    pub fn is_behind(&self) -> bool {
        self.rows.stale.is_some()
    }

    /// Whether a denied call was added or moved since the last call.
    pub fn take_denials_changed(&mut self) -> bool {
        std::mem::take(&mut self.denials_changed)
    }

    /// The line of the model's text at this row, or else the last before it.
    pub fn text_line_at(&self, row: usize) -> Option<TextLine> {
        self.texts.range(..=row).next_back().map(|(first, part)| (*part, row - first))
    }

    /// They replace all earlier ones, which applying a block or asking on has made untrue.
    pub fn show_places(&mut self, places: Vec<(TextLine, String)>) {
        let cleared: Vec<_> = std::mem::take(&mut self.places).into_keys().collect();
        self.places.extend(places);
        for line in cleared.into_iter().chain(self.places.keys().copied().collect::<Vec<_>>()) {
            self.note_place(line);
        }
    }

    fn note_place(&mut self, (part, line): TextLine) {
        let row = self.texts.iter().rfind(|it| *it.1 == part).map(|it| it.0 + line);
        if let Some((row, old)) = row.and_then(|row| Some((row, self.rows.all().get(row)?))) {
            self.rows.set(
                row,
                Row {
                    note: self.places.get(&(part, line)).map(|it| format!("→ {}", visible(it))),
                    ..old.clone()
                },
            );
        }
    }

    pub fn row_of_call(&self, part: usize) -> Option<usize> {
        self.call_rows.get(&part).copied()
    }

    fn begin(&mut self, parts: &[Part], index: usize, speaker: &str) {
        let part = &parts[index];
        let before = parts[..index].iter().rfind(|it| !matches!(it, Part::Aside(_)));
        self.starts.push(self.end);
        if parent(part).is_some() || matches!(part, Part::Aside(_)) {
            return;
        }
        let follows_prompt = matches!(before, Some(Part::Prompt(_)));
        let continues_list = matches!((before, part), (Some(Part::Call { .. }), Part::Call { .. }));
        if !(continues_list || follows_prompt && !matches!(part, Part::Prompt(_))) {
            self.add_gap();
        }
        match part {
            Part::Prompt(prompt) => self.add_prompt(prompt, speaker),
            Part::Text(_) => {
                self.texts.insert(self.end, index);
                self.growing = Some(Growing { markdown: Markdown::new(self.end), bytes: 0 })
            }
            Part::Reasoning(_) => {
                self.add(Row::styled("Thinking", Style::Reasoning));
                let markdown = Markdown::in_one_style(self.end, Style::Reasoning);
                self.growing = Some(Growing { markdown, bytes: 0 });
            }
            Part::Call { .. } => self.add_call(parts, index, 0),
            Part::Aside(_) => {}
            Part::Note(text) => {
                let details = self.end + 1;
                footer::notice(Level::Info, text).into_iter().for_each(|row| self.add(row));
                // A diff is for the model.
                if text.contains("\n@@ ") {
                    self.fold_from(details);
                }
            }
            Part::Notice { level, text } => {
                footer::notice(*level, text).into_iter().for_each(|row| self.add(row))
            }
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
        let inner = if matches!(part, Part::Text(_)) { inner_fences(text) } else { Vec::new() };
        if !inner.is_empty() {
            growing.markdown = Markdown::with_inner_fences(first, inner);
            growing.markdown.push(text, &mut self.rows);
        }
        self.finish(growing.markdown, text);
        let index = self.starts.len() - 1;
        let placed: Vec<_> =
            self.places.range((index, 0)..(index + 1, 0)).map(|it| *it.0).collect();
        placed.into_iter().for_each(|it| self.note_place(it));
        if matches!(part, Part::Reasoning(_)) {
            self.fold_from(first - 1);
        }
    }

    fn finish(&mut self, markdown: Markdown, text: &str) {
        self.end = markdown.finish(&mut self.rows);
        // It has no role, so the block still counts as unfinished.
        if let Some(fence) = missing_fence(text) {
            self.add(Row::styled(fence, Style::Markup).hidden());
        }
    }

    /// A subagent's calls stand under the call that began it, wherever they are among the parts.
    fn add_call(&mut self, parts: &[Part], index: usize, depth: usize) {
        let Part::Call { call, outcome, progress, changes, .. } = &parts[index] else { return };
        self.denials_changed |= matches!(outcome, Outcome::Denied(_));
        self.call_rows.insert(index, self.end);
        let mut first = self.end;
        let may_allow = matches!(outcome, Outcome::Denied(it) if !matches!(it.root_cause(), Denial::Rule(_) | Denial::Policy(_)));
        let note = self.allow_key.as_ref().filter(|_| may_allow).map(|key| format!("{key} allows"));
        self.add(Row {
            note,
            ..calls::heading(call, outcome, changes, self.waiting.contains(&index), depth)
        });
        let turn =
            parts.iter().enumerate().skip(index).take_while(|it| !matches!(it.1, Part::Prompt(_)));
        turn.filter(|it| parent(it.1) == Some(index))
            .for_each(|(child, _)| self.add_call(parts, child, depth + 1));

        let output = calls::output(call, outcome, progress, changes, depth + 1);
        if output.is_empty() || *outcome == Outcome::Running {
            return output.into_iter().for_each(|row| self.add(row));
        } else if self.end > first + 1 {
            first = self.end;
            self.add(calls::indented("Result", depth + 1, Style::Muted));
        }
        output.into_iter().for_each(|row| self.add(row));
        self.fold_from(first);
    }

    fn fold_from(&mut self, first: usize) {
        let role = Some(Role::FoldEnd { first });
        self.rows.set(self.end - 1, Row { role, ..self.rows.all()[self.end - 1].clone() });
    }

    fn add_prompt(&mut self, prompt: &Prompt, speaker: &str) {
        self.add(Row::styled("## You", Style::User).with_role(Role::Header));
        for attachment in &prompt.attachments {
            let style = if attachment.is_withheld() { Style::Warning } else { Style::Attachment };
            self.add(Row::styled(format!("+ {}", visible(&attachment.for_user())), style));
        }
        self.add_gap();
        let mut markdown = Markdown::with_inner_fences(self.end, inner_fences(&prompt.text));
        markdown.push(&prompt.text, &mut self.rows);
        let first = markdown.first_row();
        self.finish(markdown, &prompt.text);
        // What the user typed is seldom meant as Markdown.
        for index in first..self.end {
            let row = self.rows.all()[index].clone();
            let role = row.role.filter(|it| matches!(it, Role::Fence { .. } | Role::Code { .. }));
            self.rows.set(index, Row { swaps: Vec::new(), is_prose: false, role, ..row });
        }
        self.add_gap();
        self.add(Row::styled(format!("## {speaker}"), Style::Assistant).with_role(Role::Speaker));
        self.add_gap();
    }

    fn add_gap(&mut self) {
        let last = self.rows.all()[..self.end].last();
        if last.is_some_and(|it| !it.text.is_empty() || it.role.is_some()) {
            self.add(Row::default());
        }
    }

    fn add(&mut self, row: Row) {
        self.rows.set(self.end, row);
        self.end += 1;
    }
}

fn parent(part: &Part) -> Option<usize> {
    match part {
        Part::Call { parent, .. } => *parent,
        _ => None,
    }
}

#[cfg(test)]
mod tests;
