//! Takes turns back: `/retry` out of the model's context, and `/rewind` out of the transcript too.

use std::path::PathBuf;

use serde::Serialize;

use super::{Change, Chat, Effect, Level, Part};
use crate::domain::{
    AttachmentKind, Cut, Denial, Excerpt, Outcome, Prompt, Proposal, WAIT_FOR_ANSWER, title_of,
};

/// A prompt as it goes back to the user.
#[derive(Serialize)]
pub struct EarlierPrompt {
    pub text: String,
    pub selections: Vec<Excerpt>,
    pub files: Vec<PathBuf>,
}

impl Chat {
    /// The part and the title of each prompt that the model has, newest first.
    pub fn rewind_points(&self) -> Vec<(usize, String)> {
        self.remembered().rev().map(|(part, it)| (part, title_of(&it.text))).collect()
    }

    /// What the agent has to forget to go back before the prompt at this part.
    pub fn cut_for_rewind(&self, part: usize) -> Result<Cut, String> {
        if self.is_working() {
            return Err(WAIT_FOR_ANSWER.to_owned());
        }
        self.remembered()
            .find(|it| it.0 == part)
            .map(|_| self.cut(part))
            .ok_or("That prompt is gone.".to_owned())
    }

    /// Once the agent has forgotten it.
    pub fn rewind(&mut self, part: usize) -> Option<EarlierPrompt> {
        let prompt = self.transcript.parts().get(part)?.prompt()?.clone();
        self.refuse_pending(Denial::TurnEnded, |it| it.is_proposal);
        self.transcript.apply(Change::Truncate(part));
        self.known_buffers.clear();
        self.plan.clear();
        self.effects.push(Effect::Offer(Proposal::UndoSince(prompt.number)));
        let selections = prompt
            .attachments
            .iter()
            .filter(|it| it.kind == AttachmentKind::Selection)
            .filter_map(|it| it.excerpt());
        Some(EarlierPrompt {
            selections: selections.collect(),
            text: prompt.text,
            files: prompt.added,
        })
    }

    /// For a prompt that is asked again. Its answer stays in the transcript, as nothing is lost.
    pub(super) fn forget(&mut self, part: usize) -> Cut {
        let cut = self.cut(part);
        let parts = self.transcript.parts();
        let has_changed = |it: &Part| matches!(it, Part::Call { call, outcome: Outcome::Ran(_), .. } if !call.only_reads);
        let calls = parts[part..].iter().filter(|it| has_changed(it)).filter_map(|it| match it {
            Part::Call { call, .. } => Some(format!("\n- {}", title_of(&call.to_string()))),
            _ => None,
        });
        let calls: String = calls.take(20).collect();
        let has_answer = parts[part..].iter().any(|it| matches!(it, Part::Text(_)));
        self.repeat_notes(part);
        if !calls.is_empty() {
            let note = format!(
                "An earlier attempt at this prompt made these calls, and what they did stays:{calls}"
            );
            self.transcript.apply(Change::Push(Part::Aside(note)));
        }
        if has_answer {
            self.transcript.notice(Level::Info, "Asking again, in place of this answer.");
        }
        self.transcript.apply(Change::Forget(part));
        self.known_buffers.clear();
        cut
    }

    /// The notes that went with a prompt which the model no longer has must go with the next.
    pub(super) fn repeat_notes(&mut self, part: usize) {
        let before =
            self.transcript.parts()[..part].iter().rev().take_while(|it| it.prompt().is_none());
        let notes: Vec<_> = before.filter(|it| matches!(it, Part::Aside(_))).cloned().collect();
        notes.into_iter().rev().for_each(|note| self.transcript.apply(Change::Push(note)));
    }

    fn cut(&self, part: usize) -> Cut {
        let texts = |is_kept: bool| {
            self.remembered()
                .filter(|it| (it.0 < part) == is_kept)
                .map(|it| it.1.text.clone())
                .collect()
        };
        Cut { kept: texts(true), dropped: texts(false) }
    }

    fn remembered(&self) -> impl DoubleEndedIterator<Item = (usize, &Prompt)> {
        let all = self
            .transcript
            .parts()
            .iter()
            .enumerate()
            .filter_map(|(index, part)| Some((index, part.prompt()?)));
        all.filter(|it| !it.1.is_forgotten)
    }
}
