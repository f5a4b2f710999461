//! `/undo`: offers to take back the newest turn that has anything left to take back.

use std::path::Path;

use super::review::Review;
use super::{Applied, Editing};
use crate::domain::Event;
use crate::edit::{Checkpoint, FilePlan, Trail, trails};
use crate::host::{EditTarget, ReviewPurpose};

const HEADING: &str = "Undo the last turn's edits (commands can't be undone) in";

const REWIND_HEADING: &str = "Undo the edits of the dropped turns (commands can't be undone) in";

/// A turn's trails, by what the undo can do for them.
#[derive(Default)]
struct Sorted {
    /// One for each plan of the review.
    planned: Vec<Trail>,
    /// Of files that can't go back now, but may later.
    stuck: Vec<Checkpoint>,
}

impl Editing {
    /// Returns what came of it, unless the user rejected it. Fails with a message for the user.
    pub(super) async fn undo(&self) -> Result<Option<Applied>, String> {
        let mut problems = Vec::new();
        for turn in self.checkpoints.turns().await {
            let mut review = Review::new(self, uuid::Uuid::new_v4().to_string());
            let checkpoints = match self.checkpoints.load(turn).await {
                Ok(checkpoints) => checkpoints,
                Err(problem) => {
                    problems.push(problem);
                    continue;
                }
            };
            let sorted = self.plan_undo(&mut review, checkpoints, &mut problems).await;
            if sorted.planned.is_empty() {
                // What can't go back is named once, and not before each earlier turn.
                self.checkpoints.replace(turn, sorted.stuck).await?;
                self.checkpoints.put_off(turn).await;
                continue;
            }
            self.events.emit_all(problems.into_iter().map(Event::Warning));
            return self.review_undo(HEADING, &[turn], &review, sorted).await;
        }
        if problems.is_empty() {
            problems
                .push("There is no accepted edit to undo. Commands can't be undone.".to_owned());
        }
        Err(problems.join(" "))
    }

    /// Offers to take back, as one change, what was accepted from the prompt with this number on.
    pub(super) async fn undo_since(&self, prompt: u64) -> Result<(), String> {
        let mut found = Vec::new();
        for turn in self.checkpoints.turns().await {
            let checkpoints = self.checkpoints.load(turn).await.unwrap_or_default();
            // A turn from before prompts had numbers has 0.
            let number = checkpoints.first().map(|it| it.prompt).filter(|it| *it >= prompt.max(1));
            found.extend(number.map(|number| (number, turn, checkpoints)));
        }
        found.sort_by_key(|it| (it.0, it.1));
        let turns: Vec<_> = found.iter().map(|it| it.1).collect();
        let mut review = Review::new(self, uuid::Uuid::new_v4().to_string());
        let mut problems = Vec::new();
        let sorted = self
            .plan_undo(&mut review, found.into_iter().flat_map(|it| it.2).collect(), &mut problems)
            .await;
        self.events.emit_all(problems.into_iter().map(Event::Warning));
        if !sorted.planned.is_empty() {
            self.review_undo(REWIND_HEADING, &turns, &review, sorted).await?;
        }
        Ok(())
    }

    /// A file that is as it was before the turn is forgotten.
    async fn plan_undo(
        &self,
        review: &mut Review<'_>,
        checkpoints: Vec<Checkpoint>,
        problems: &mut Vec<String>,
    ) -> Sorted {
        let mut sorted = Sorted::default();
        for trail in trails(checkpoints) {
            let target = EditTarget {
                path: trail.path().to_owned(),
                buffer: trail.buffer(),
                anchor: None,
                new_name: trail.old_name().map(Path::to_owned),
            };
            let plan = |document| {
                trail.plan(document).map_err(|problem| self.refusal(trail.path(), &problem))
            };
            // Two names may lead to one buffer, which one review can change only once.
            let is_planned = |it: &FilePlan| {
                review.plans.iter().any(|other| {
                    it.document.buffer.is_some() && other.document.buffer == it.document.buffer
                })
            };
            match review.open(target).await.and_then(plan) {
                Ok(plan) if is_planned(&plan) => sorted.stuck.extend(trail.checkpoints),
                Ok(plan) if plan.changes_anything() => {
                    review.plans.push(plan);
                    sorted.planned.push(trail);
                }
                Ok(_) => {}
                Err(problem) => {
                    problems.push(problem);
                    sorted.stuck.extend(trail.checkpoints);
                }
            }
        }
        sorted
    }

    async fn review_undo(
        &self,
        heading: &str,
        turns: &[i64],
        review: &Review<'_>,
        sorted: Sorted,
    ) -> Result<Option<Applied>, String> {
        let turn = turns[0];
        let answer = self.events.ask(review.request(heading, ReviewPurpose::Undo).await?).await;
        let is_contested = |plan: &FilePlan| !plan.contested.is_empty();
        if let Err(denial) = answer {
            if denial.is_users() && review.plans.iter().any(is_contested) {
                self.put_off(turn).await;
            }
            return Ok(None);
        }
        let concluded = review.conclude(true).await?;
        let mut rest = sorted.stuck;
        for (trail, it) in sorted.planned.into_iter().zip(&concluded) {
            rest.extend(trail.rest(&it.resolved, &it.written));
        }
        // What is left of them all is filed under the first.
        for turn in turns {
            if let Err(problem) = self.checkpoints.replace(*turn, std::mem::take(&mut rest)).await {
                self.events.warn_once(&problem);
            }
        }
        if concluded.iter().any(|it| !it.resolved.is_whole()) {
            self.put_off(turn).await;
        }
        let report = review.report(&concluded, true).await;
        Ok(Some(Applied {
            for_user: format!("Undid what you chose in {}.", review.names()),
            for_model: format!(
                "The user undid your last edits, but not what commands did.\n{report}"
            ),
        }))
    }

    /// What the user has chosen to keep must not stand in the way of earlier turns.
    async fn put_off(&self, turn: i64) {
        if self.checkpoints.put_off(turn).await {
            let text = "The next /undo goes on to another turn, and comes back to this one last.";
            self.events.emit(Event::Warning(text.to_owned()));
        }
    }
}
