//! What the editor makes of an answer: a review's findings, and code to propose.

use std::collections::BTreeMap;

use super::planning::Planning;
use super::{Chat, Effect, Level, News, Part, findings, queue::Queued};
use crate::domain::{
    AnswerCode, AttachmentKind, Choice, Denial, FileChange, Prompt, Proposal, Purpose, RequestKind,
    visible,
};
use crate::edit::{candidates, has_new_version};

const LISTED_FILES: usize = 20;
const REFINE: &str = "I rejected your last proposal, and nothing of it was applied. Give a whole new one in the same form, with this in mind:";

impl Chat {
    /// Starts `/undo` or `/diff`.
    pub fn review_changes(&mut self, proposal: Proposal) {
        if self.is_working() || self.pending().any(|it| it.kind == RequestKind::Edit) {
            return self.say(Level::Error, "Finish or /stop what is under way first.");
        }
        self.effects.push(Effect::Offer(proposal));
    }

    pub fn undo(&mut self) {
        self.review_changes(Proposal::Undo);
    }

    pub(super) fn list_changed_files(&mut self) {
        let changes = self.transcript.turn().iter().flat_map(|part| match part {
            Part::Call { changes, .. } => &changes[..],
            _ => &[],
        });
        self.list_changes(&changes.cloned().collect::<Vec<_>>());
    }

    pub(super) fn list_changes(&mut self, changes: &[FileChange]) {
        let mut files: BTreeMap<&str, (usize, usize)> = BTreeMap::new();
        for it in changes {
            let sums = files.entry(&it.name).or_default();
            *sums = (sums.0 + it.added, sums.1 + it.removed);
        }
        let line = |(name, sums): (&&str, &(usize, usize))| match sums {
            (0, 0) => format!("\n  {}", visible(name)),
            (added, removed) => format!("\n  {} +{added} -{removed}", visible(name)),
        };
        let lines: String = files.iter().take(LISTED_FILES).map(line).collect();
        let more = if files.len() > LISTED_FILES { "\n  …" } else { "" };
        let count = match files.len() {
            0 => return,
            1 => "1 file".to_owned(),
            count => format!("{count} files"),
        };
        self.transcript.notice(
            Level::Info,
            format!("Changed {count}. /diff reviews that, and /undo takes it back.{lines}{more}"),
        );
    }

    /// The answer that this part of the transcript belongs to.
    pub fn answer_code(&self, part: usize) -> Option<AnswerCode> {
        let parts = self.transcript.parts();
        let is_prompt = |it: &Part| matches!(it, Part::Prompt(_));
        let start = parts.get(..=part)?.iter().rposition(is_prompt)?;
        let answer = parts.iter().enumerate().skip(start + 1).take_while(|it| !is_prompt(it.1));
        let texts = answer.filter_map(|(index, part)| match part {
            Part::Text(text) => Some((index, text.clone())),
            _ => None,
        });
        let mut prompts = parts[..=start].iter().rev().filter_map(Part::prompt);
        let own = prompts.clone().next()?;
        // A refinement is about whatever the prompt before it was.
        let origin = prompts.find(|it| !it.refines)?;
        let selections = origin.selections();
        let is_about_selection = matches!(origin.purpose, Purpose::Question | Purpose::Explain);
        let old = prompts
            .map(Prompt::selections)
            .find(|it| !it.is_empty())
            .filter(|_| selections.is_empty() && is_about_selection);
        Some(AnswerCode {
            texts: texts.collect(),
            purpose: origin.purpose,
            has_old_selections: old.is_some(),
            selections: old.unwrap_or(selections),
            files: if own.files().is_empty() { origin.files() } else { own.files() },
            editor: Default::default(),
        })
    }

    pub(super) fn has_proposal(&self) -> bool {
        self.pending().any(|it| it.is_proposal)
    }

    /// While a proposal waits, a prompt that brings no selection of its own is about that.
    pub(super) fn is_refinement(&self, prompt: &Prompt) -> bool {
        self.has_proposal()
            && matches!(prompt.purpose, Purpose::Question | Purpose::Edit | Purpose::Insert)
            && !prompt.attachments.iter().any(|it| it.kind == AttachmentKind::Selection)
    }

    /// Asks again, after the user has rejected a proposal for this reason.
    pub(super) fn refine(&mut self, reason: &str) {
        let prompt = Prompt {
            text: reason.to_owned(),
            expansion: Some(format!("{REFINE}\n{reason}")),
            purpose: Purpose::Edit,
            refines: true,
            ..Prompt::default()
        };
        // No ticket is 0, and the front end holds nothing for this one.
        self.queue.push_back(Queued { prompt: Some(prompt), ..Queued::new(0, reason) });
        self.send_next();
    }

    /// `is_complete` is false for an answer that was stopped or interrupted.
    pub(super) fn use_answer(&mut self, is_complete: bool) {
        let parts = self.transcript.parts();
        let start = parts.len() - self.transcript.turn().len();
        let Some(prompt) = parts.get(start).and_then(Part::prompt) else { return };
        if prompt.purpose == Purpose::Plan && is_complete && self.failure.is_none() {
            self.planning = Planning::Ready;
        }
        let asks_for_code = matches!(prompt.purpose, Purpose::Edit | Purpose::Insert);
        if !(asks_for_code || prompt.refines || prompt.purpose == Purpose::Review) {
            return;
        }
        let Some(answer) = self.answer_code(start) else { return };
        let has_edited = parts[start..]
            .iter()
            .any(|it| matches!(it, Part::Call { call, .. } if !call.edits.is_empty()));
        let has_code = || candidates(&answer).iter().any(|it| it.block.is_closed);
        let is_whole = is_complete && self.failure.is_none();
        if prompt.purpose == Purpose::Review {
            let findings = answer
                .texts
                .iter()
                .flat_map(|it| findings::find(&it.1, &prompt.attachments))
                .collect();
            self.tell(News::Findings { findings });
        } else if is_whole && if asks_for_code { has_code() } else { has_new_version(&answer) } {
            if prompt.refines {
                self.refuse_pending(Denial::other("there is a newer one"), |it| it.is_proposal);
            }
            self.effects.push(Effect::Offer(Proposal::Code(Box::new(answer), Choice::All)));
        } else if asks_for_code {
            if is_whole && !has_edited {
                self.transcript.notice(
                    Level::Warning,
                    "The answer holds no whole code block, so nothing is changed.",
                );
            }
            let said = answer.texts.last().map(|it| it.1.clone());
            self.tell(News::NoProposal {
                reason: self.failure.clone().or(said).unwrap_or_default(),
            });
        }
    }
}
