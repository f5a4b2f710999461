//! Assembles one answer from deltas and whole messages, so that its text appears exactly once.

use std::collections::{HashMap, HashSet};

use super::transcript::{Change, Part, Transcript};
use crate::domain::{Call, Outcome, Stream, TextChunk, Throttle};

const PROGRESS_BYTES: usize = 2000;

#[derive(Debug, Default)]
pub struct Turn {
    /// The part that each open stream writes to.
    parts: HashMap<(Stream, String), usize>,
    /// Streams whose whole text has come. Later deltas are stragglers.
    complete: HashSet<(Stream, String)>,
    /// The part of each call of this round, by id.
    calls: HashMap<String, usize>,
    /// Those of earlier rounds, since a subagent in the background outlasts its own.
    earlier_calls: HashMap<String, usize>,
    /// The calls that wait for an answer in the terminal.
    pub waiting_elsewhere: HashSet<String>,
    /// The calls of this round that the user has approved, each with the scope. An agent may ask twice.
    pub approved: HashSet<(String, String)>,
    denied_rounds: u32,
    /// While the agent waits out a rate limit.
    pub throttle: Option<Throttle>,
    /// The model that `auto` chose.
    pub routed_to: Option<String>,
    pub stalled: bool,
    /// The agent went on by itself, so the last prompt has had its answer.
    pub is_unprompted: bool,
}

impl Turn {
    pub fn unprompted() -> Self {
        Turn { is_unprompted: true, ..Turn::default() }
    }

    pub fn add_delta(&mut self, transcript: &mut Transcript, piece: TextChunk) {
        self.write(transcript, piece, Change::Append);
    }

    pub fn set_whole(&mut self, transcript: &mut Transcript, piece: TextChunk) {
        let key = (piece.stream, piece.id.clone());
        self.write(transcript, piece, Change::Replace);
        self.complete.insert(key);
    }

    pub fn add_call(
        &mut self,
        transcript: &mut Transcript,
        id: String,
        call: Call,
        outcome: Outcome,
        parent: Option<String>,
    ) {
        let parent = parent.and_then(|id| self.part_of(&id));
        self.calls.insert(id, transcript.parts().len());
        transcript.apply(Change::Push(Part::call(call, outcome, parent)));
    }

    pub fn part_of(&self, call: &str) -> Option<usize> {
        self.calls.get(call).or(self.earlier_calls.get(call)).copied()
    }

    pub fn show_progress(&self, transcript: &mut Transcript, id: &str, text: &str) {
        if let Some(index) = self.part_of(id) {
            let tail = &text[text.ceil_char_boundary(text.len().saturating_sub(PROGRESS_BYTES))..];
            transcript.apply(Change::Progress(index, tail.to_owned()));
        }
    }

    /// The parts of this round's calls that show no sign of having begun.
    pub fn unstarted<'a>(&'a self, transcript: &'a Transcript) -> impl Iterator<Item = usize> + 'a {
        let parts = transcript.parts();
        let has_child = |index: usize| {
            parts[index..]
                .iter()
                .any(|it| matches!(it, Part::Call { parent, .. } if *parent == Some(index)))
        };
        self.calls.values().copied().filter(move |it| {
            matches!(&parts[*it], Part::Call { outcome: Outcome::Running, progress, .. } if progress.is_empty()) && !has_child(*it)
        })
    }

    pub fn has_running_call(&self, transcript: &Transcript) -> bool {
        let is_running = |&index: &usize| {
            matches!(transcript.parts()[index], Part::Call { outcome: Outcome::Running, .. })
        };
        self.calls.values().chain(self.earlier_calls.values()).any(is_running)
    }

    pub fn end_call(&mut self, transcript: &mut Transcript, id: &str, outcome: Outcome) {
        self.waiting_elsewhere.remove(id);
        if let Some(index) = self.part_of(id) {
            transcript.apply(Change::Settle(index, outcome.abridged()));
        }
    }

    /// Returns how many rounds in a row have had calls, all of them denied.
    pub fn end_round(&mut self, transcript: &Transcript) -> u32 {
        let is_denied = |&index: &usize| {
            matches!(transcript.parts()[index], Part::Call { outcome: Outcome::Denied(_), .. })
        };
        if !self.calls.is_empty() {
            self.denied_rounds =
                if self.calls.values().all(is_denied) { self.denied_rounds + 1 } else { 0 };
        }
        self.earlier_calls.extend(self.calls.drain());
        self.approved.clear();
        self.denied_rounds
    }

    /// A retried request starts its text anew, below the notice.
    pub fn abandon_streams(&mut self) {
        self.parts.clear();
    }

    fn write(
        &mut self,
        transcript: &mut Transcript,
        TextChunk { stream, id, text }: TextChunk,
        change: fn(usize, String) -> Change,
    ) {
        let key = (stream, id);
        match self.parts.get(&key) {
            _ if self.complete.contains(&key) => {}
            Some(&index) => transcript.apply(change(index, text)),
            None if text.is_empty() => {}
            None => {
                self.parts.insert(key, transcript.parts().len());
                transcript.apply(Change::Push(match stream {
                    Stream::Text => Part::Text(text),
                    Stream::Reasoning => Part::Reasoning(text),
                }));
            }
        }
    }
}
