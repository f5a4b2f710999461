//! A conversation as an ordered list of parts. The buffer and the journal both follow its changes.

use serde::{Deserialize, Serialize};

use crate::domain::{Call, FileChange, Outcome, Prompt};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Prompt(Prompt),
    Text(String),
    Reasoning(String),
    Call {
        call: Call,
        outcome: Outcome,
        /// The part of the call that began the subagent which made this one.
        #[serde(default)]
        parent: Option<usize>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        changes: Vec<FileChange>,
        /// The end of what it has printed while it runs.
        #[serde(skip)]
        progress: String,
    },
    /// For the model, with the next prompt. It is not shown.
    Aside(String),
    /// An aside that is shown too, as journals of version 1 have them.
    Note(String),
    Notice {
        level: Level,
        text: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Push(Part),
    Append(usize, String),
    Replace(usize, String),
    /// The agent has said more of the running call at this index.
    Describe(usize, Call),
    /// Ends the running call at this index.
    Settle(usize, Outcome),
    /// The call at this index has changed files.
    Changed(usize, Vec<FileChange>),
    /// Not worth a line of the journal: the outcome follows.
    Progress(usize, String),
    /// Begins a turn that has no prompt.
    Wake,
    /// The model no longer has the prompt at this index, nor its answer.
    Forget(usize),
    /// Drops the parts from this index on.
    Truncate(usize),
    EndTurn,
}

impl Part {
    pub fn prompt(&self) -> Option<&Prompt> {
        match self {
            Part::Prompt(prompt) => Some(prompt),
            _ => None,
        }
    }

    fn is_denied(&self) -> bool {
        matches!(self, Part::Call { outcome: Outcome::Denied(_), .. })
    }

    pub fn call(call: Call, outcome: Outcome, parent: Option<usize>) -> Self {
        Part::Call {
            call,
            outcome: outcome.abridged(),
            parent,
            changes: Vec::new(),
            progress: String::new(),
        }
    }
}

#[derive(Debug, Default)]
pub struct Transcript {
    parts: Vec<Part>,
    in_turn: bool,
    /// The first part of the last turn.
    turn_start: usize,
    denied: usize,
    prompts_sent: u64,
    changes: Vec<Change>,
}

impl Transcript {
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// A prompt was sent, and its answer has not ended.
    pub fn in_turn(&self) -> bool {
        self.in_turn
    }

    pub fn denied(&self) -> usize {
        self.denied
    }

    pub fn prompts(&self) -> impl DoubleEndedIterator<Item = &Prompt> {
        self.parts.iter().filter_map(Part::prompt)
    }

    /// With those that were dropped since.
    pub fn prompts_sent(&self) -> u64 {
        self.prompts_sent
    }

    /// Those of the last turn.
    pub fn turn(&self) -> &[Part] {
        self.parts.get(self.turn_start..).unwrap_or_default()
    }

    pub fn apply(&mut self, change: Change) {
        if !self.in_turn && matches!(change, Change::Wake | Change::Push(Part::Prompt(_))) {
            self.turn_start = self.parts.len();
        }
        match &change {
            Change::Push(part) => {
                self.in_turn |= matches!(part, Part::Prompt(_));
                self.prompts_sent += u64::from(part.prompt().is_some());
                self.denied += usize::from(part.is_denied());
                self.parts.push(part.clone());
            }
            Change::Append(index, more) => match self.text_mut(*index) {
                Some(text) => text.push_str(more),
                None => return,
            },
            Change::Replace(index, whole) => match self.text_mut(*index) {
                Some(text) if text != whole => whole.clone_into(text),
                _ => return,
            },
            Change::Settle(index, ended) => match self.parts.get_mut(*index) {
                Some(Part::Call { outcome: outcome @ Outcome::Running, .. }) => {
                    self.denied += usize::from(matches!(ended, Outcome::Denied(_)));
                    *outcome = ended.clone();
                }
                _ => return,
            },
            Change::Describe(index, new) => match self.parts.get_mut(*index) {
                Some(Part::Call { outcome: Outcome::Running, call, .. }) => call.clone_from(new),
                _ => return,
            },
            Change::Progress(index, text) => match self.parts.get_mut(*index) {
                Some(Part::Call { outcome: Outcome::Running, progress, .. }) => {
                    text.clone_into(progress)
                }
                _ => return,
            },
            Change::Changed(index, files) => match self.parts.get_mut(*index) {
                Some(Part::Call { changes, .. }) => changes.extend(files.iter().cloned()),
                _ => return,
            },
            Change::Forget(index) => match self.parts.get_mut(*index) {
                Some(Part::Prompt(prompt)) => prompt.is_forgotten = true,
                _ => return,
            },
            Change::Truncate(index) => {
                self.parts.truncate(*index);
                self.denied = self.parts.iter().filter(|it| it.is_denied()).count();
            }
            Change::Wake => self.in_turn = true,
            Change::EndTurn => self.in_turn = false,
        }
        match (self.changes.last_mut(), change) {
            (Some(Change::Append(last, text)), Change::Append(index, more)) if *last == index => {
                text.push_str(&more);
            }
            (_, change) => self.changes.push(change),
        }
    }

    pub fn end_turn(&mut self) {
        for index in self.turn_start..self.parts.len() {
            if let Part::Call { progress, .. } = &self.parts[index] {
                let cause = format!("it was interrupted\n{progress}").trim_end().to_owned();
                self.apply(Change::Settle(index, Outcome::Failed(cause)));
            }
        }
        self.apply(Change::EndTurn);
    }

    pub fn notice(&mut self, level: Level, text: impl Into<String>) {
        self.apply(Change::Push(Part::Notice { level, text: text.into() }));
    }

    /// What changed since the last call.
    pub fn take_changes(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.changes)
    }

    fn text_mut(&mut self, index: usize) -> Option<&mut String> {
        match self.parts.get_mut(index)? {
            Part::Text(text) | Part::Reasoning(text) => Some(text),
            _ => None,
        }
    }
}
