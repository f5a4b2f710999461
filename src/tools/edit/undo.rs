//! `/undo` and `/diff`: offers to take back what turns have written.

use std::path::Path;

use super::review::Review;
use super::{Applied, Editing};
use crate::domain::{Event, Request, RequestKind, some_of};
use crate::edit::{Checkpoint, FilePlan, Trail, take_whole_files, trails};
use crate::host::{EditTarget, ReviewPurpose};
use crate::platform::tasks::blocking;

/// A turn's trails, by what the undo can do for them.
#[derive(Default)]
struct Sorted {
    /// One for each plan of the review.
    planned: Vec<Trail>,
    /// Files that go back as a whole, beside the review.
    whole: Vec<Checkpoint>,
    /// Of files that can't go back now, but may later.
    stuck: Vec<Checkpoint>,
    /// One of those waits only for its buffer to be saved or reloaded.
    has_unseen: bool,
}

impl Sorted {
    fn is_empty(&self) -> bool {
        self.planned.is_empty() && self.whole.is_empty()
    }
}

impl Editing {
    /// Returns what came of it, unless the user rejected it. Fails with a message for the user.
    pub(super) async fn undo(&self) -> Result<Option<Applied>, String> {
        self.catch_up_with_commands(true).await;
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
            if sorted.is_empty() && sorted.has_unseen {
                break;
            } else if sorted.is_empty() {
                // What can't go back is named once, and not before each earlier turn.
                self.checkpoints.replace(turn, sorted.stuck).await?;
                self.checkpoints.put_off(turn).await;
                continue;
            }
            self.events.emit_all(problems.into_iter().map(Event::Warning));
            return self
                .review_undo("Undo the last turn's changes in", &[turn], &review, sorted)
                .await;
        }
        if problems.is_empty() {
            problems.push("There is no change to undo.".to_owned());
        }
        Err(problems.join(" "))
    }

    /// Offers to take back, as one change, what was written from the prompt with this number on.
    pub(super) async fn undo_since(&self, prompt: u64) -> Result<(), String> {
        let mut review = Review::new(self, uuid::Uuid::new_v4().to_string());
        // A turn from before prompts had numbers has 0.
        let (turns, sorted) = self.plan_since(&mut review, Some(prompt.max(1))).await;
        if !sorted.is_empty() {
            self.review_undo("Undo the changes of the dropped turns in", &turns, &review, sorted)
                .await?;
        }
        Ok(())
    }

    /// Returns what the user reverted, if anything. The checkpoints stay, and find that gone.
    pub(super) async fn diff(&self, is_whole_chat: bool) -> Result<Option<Applied>, String> {
        let mut review = Review::new(self, uuid::Uuid::new_v4().to_string());
        let (_, sorted) = self.plan_since(&mut review, is_whole_chat.then_some(0)).await;
        let note = self.name_whole_files(&sorted, "Not shown, and only /undo takes them back");
        if sorted.planned.is_empty() {
            let other = if sorted.has_unseen { " other" } else { "" };
            return Err(note.unwrap_or(format!("There is no{other} change to show.")));
        }
        review.left_out.extend(note);
        if self
            .events
            .ask(review.request("Keep the changes in", ReviewPurpose::Diff).await?)
            .await
            .is_err()
        {
            return Ok(None);
        }
        let concluded = review.conclude(true).await?;
        let reports = review.report_each(&concluded, true).await;
        let reverted = concluded.iter().zip(reports).filter(|it| !it.0.resolved.is_rejected());
        let (names, reports): (Vec<_>, Vec<_>) =
            reverted.map(|it| (self.name(&it.0.resolved.document.path), it.1)).unzip();
        Ok((!names.is_empty()).then(|| Applied {
            for_user: format!("Reverted what you chose in {}.", some_of(&names)),
            for_model: format!("The user reverted some of your changes.\n{}", reports.join("\n")),
        }))
    }

    /// Plans the undo of the turns from the prompt with this number on, or else of the newest.
    async fn plan_since(&self, review: &mut Review<'_>, prompt: Option<u64>) -> (Vec<i64>, Sorted) {
        self.catch_up_with_commands(true).await;
        let mut found = Vec::new();
        for turn in self.checkpoints.turns().await {
            let checkpoints = self.checkpoints.load(turn).await.unwrap_or_default();
            let number = checkpoints.first().map(|it| it.prompt).filter(|it| Some(*it) >= prompt);
            found.extend(number.map(|number| (number, turn, checkpoints)));
        }
        found.sort_by_key(|it| (it.0, it.1));
        found.drain(..if prompt.is_none() { found.len().saturating_sub(1) } else { 0 });
        let turns = found.iter().map(|it| it.1).collect();
        let mut problems = Vec::new();
        let sorted = self
            .plan_undo(review, found.into_iter().flat_map(|it| it.2).collect(), &mut problems)
            .await;
        self.events.emit_all(problems.into_iter().map(Event::Warning));
        (turns, sorted)
    }

    fn name_whole_files(&self, sorted: &Sorted, heading: &str) -> Option<String> {
        let names: Vec<_> = sorted.whole.iter().map(|it| self.name(&it.path)).collect();
        (!names.is_empty()).then(|| format!("{heading}: {}.", some_of(&names)))
    }

    /// A file that is as it was before the turn is forgotten.
    async fn plan_undo(
        &self,
        review: &mut Review<'_>,
        mut checkpoints: Vec<Checkpoint>,
        problems: &mut Vec<String>,
    ) -> Sorted {
        let (whole, stuck) = self.sort_whole_files(take_whole_files(&mut checkpoints)).await;
        let changed: Vec<_> = stuck.iter().map(|it| self.name(&it.path)).collect();
        problems.extend(
            changed
                .first()
                .map(|_| format!("Can't take back {}, which changed since.", some_of(&changed))),
        );
        let mut sorted = Sorted { planned: Vec::new(), whole, stuck, has_unseen: false };
        for mut trail in trails(checkpoints) {
            let target = EditTarget {
                path: trail.path().to_owned(),
                buffer: trail.buffer(),
                anchor: None,
                new_name: trail.old_name().map(Path::to_owned),
            };
            let document = review.open(target).await;
            if let Some(document) = document.as_ref().ok().filter(|it| it.is_modified) {
                let path = document.path.clone();
                let on_disk = blocking(move || std::fs::read_to_string(path)).await;
                if let Some(unseen) = trail.take_unseen(document, &on_disk.unwrap_or_default()) {
                    problems.push(format!(
                        "{} has changed on disk, behind your unsaved text. `:write!` there takes that back, and keeps your text.",
                        self.name(&unseen.path)
                    ));
                    sorted.has_unseen = true;
                    sorted.stuck.push(unseen);
                }
                if trail.checkpoints.is_empty() {
                    continue;
                }
            }
            let plan = |document| {
                trail.plan(document).map_err(|problem| self.refusal(trail.path(), &problem))
            };
            // Two names may lead to one buffer, which one review can change only once.
            let is_planned = |it: &FilePlan| {
                review.plans.iter().any(|other| {
                    it.document.buffer.is_some() && other.document.buffer == it.document.buffer
                })
            };
            match document.and_then(plan) {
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
        let note = self.name_whole_files(&sorted, "These go back as a whole");
        let mut request = match review.plans.is_empty() {
            true => Request::new(
                RequestKind::Edit,
                format!("{heading} files that are not shown as text"),
                String::new(),
            ),
            false => review.request(heading, ReviewPurpose::Undo).await?,
        };
        request.body = note.into_iter().chain([request.body]).collect::<Vec<_>>().join("\n");
        let answer = self.events.ask(request).await;
        let is_contested = |plan: &FilePlan| !plan.contested.is_empty();
        if let Err(denial) = answer {
            if denial.is_users() && review.plans.iter().any(is_contested) {
                self.put_off(turn).await;
            }
            return Ok(None);
        }
        let concluded =
            if review.plans.is_empty() { Vec::new() } else { review.conclude(true).await? };
        let mut names: Vec<_> =
            review.plans.iter().map(|it| self.name(&it.document.path)).collect();
        names.extend(sorted.whole.iter().map(|it| self.name(&it.path)));
        let (put_back, mut rest) = self.put_back(sorted.whole).await;
        rest.extend(sorted.stuck);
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
        let report = [review.report_each(&concluded, true).await, put_back].concat().join("\n");
        Ok(Some(Applied {
            for_user: format!("Undid what you chose in {}.", some_of(&names)),
            for_model: format!(
                "The user undid your last edits, and what your commands did to these files.\n{report}"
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
