//! `/undo` and `/diff`: offers to take back what turns have written.

use std::path::Path;

use super::review::Review;
use super::{Applied, Editing, folders};
use crate::domain::{Event, Request, RequestKind, some_of};
use crate::edit::{Checkpoint, FilePlan, Round, Trail, prefer_lines, trails};
use crate::host::{EditTarget, ReviewPurpose};
use crate::platform::paths::resolve;
use crate::platform::tasks::blocking;

/// A turn's trails, by what the undo can do for them.
#[derive(Default)]
struct Sorted {
    /// One for each plan of the review.
    planned: Vec<Trail>,
    /// Files that go back as a whole, beside the review.
    whole: Vec<Checkpoint>,
    /// They follow the files, and need no review.
    folders: Vec<Checkpoint>,
    /// What can go back only after those.
    next_round: Vec<Checkpoint>,
    /// Of files that can't go back now, but may later.
    stuck: Vec<Checkpoint>,
    /// One of those waits only for its buffer to be saved or reloaded.
    has_unseen: bool,
}

#[derive(Default)]
struct Undone {
    names: Vec<String>,
    reports: Vec<String>,
}

impl Undone {
    fn add(&mut self, name: String, report: String) {
        if !self.names.contains(&name) {
            self.names.push(name);
        }
        self.reports.push(report);
    }
}

impl Sorted {
    fn is_empty(&self) -> bool {
        self.planned.is_empty() && self.whole.is_empty()
    }

    /// Until the undo `is_over`, it only removes the new folders that this round has emptied.
    async fn put_back_folders(&self, is_over: bool) {
        let all = self.planned.iter().flat_map(|it| &it.checkpoints).chain(&self.whole);
        let files: Vec<_> = all.map(|it| it.path.clone()).collect();
        let own = self.folders.clone();
        blocking(move || folders::put_back(&own, (!is_over).then_some(&files))).await
    }

    /// Whether this round removes what stands in the place of a folder above the file.
    fn clears_way_to(&self, path: &Path) -> bool {
        self.whole.iter().any(|it| path.starts_with(&it.path))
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
                let rest = with_folders([sorted.next_round, sorted.stuck].concat(), sorted.folders);
                self.checkpoints.replace(turn, rest).await?;
                self.checkpoints.put_off(turn).await;
                continue;
            }
            self.events.emit_all(problems.into_iter().map(Event::Warning));
            return self
                .review_undo("Undo the last turn's changes in", &[turn], review, sorted)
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
        let (turns, sorted) =
            self.plan_since(&mut review, Some(prompt.max(1)), ReviewPurpose::Undo).await;
        if !sorted.is_empty() {
            self.review_undo("Undo the changes of the dropped turns in", &turns, review, sorted)
                .await?;
        }
        Ok(())
    }

    /// Returns what the user reverted, if anything. The checkpoints stay, and find that gone.
    pub(super) async fn diff(&self, is_whole_chat: bool) -> Result<Option<Applied>, String> {
        let mut review = Review::new(self, uuid::Uuid::new_v4().to_string());
        let (_, sorted) =
            self.plan_since(&mut review, is_whole_chat.then_some(0), ReviewPurpose::Diff).await;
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
        sorted.put_back_folders(false).await;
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
    async fn plan_since(
        &self,
        review: &mut Review<'_>,
        prompt: Option<u64>,
        purpose: ReviewPurpose,
    ) -> (Vec<i64>, Sorted) {
        self.catch_up_with_commands(true).await;
        let mut found = Vec::new();
        for turn in self.checkpoints.turns().await {
            let checkpoints = self.checkpoints.load(turn).await.unwrap_or_default();
            let is_of_use = |it: &&Checkpoint| prompt.is_some() || it.folder().is_none();
            let number = checkpoints
                .iter()
                .find(is_of_use)
                .map(|it| it.prompt)
                .filter(|it| Some(*it) >= prompt);
            found.extend(number.map(|number| (number, turn, checkpoints)));
        }
        found.sort_by_key(|it| (it.0, it.1));
        found.drain(..if prompt.is_none() { found.len().saturating_sub(1) } else { 0 });
        let turns = found.iter().map(|it| it.1).collect();
        let mut problems = Vec::new();
        let mut checkpoints = found.into_iter().flat_map(|it| it.2).collect();
        if purpose == ReviewPurpose::Diff {
            prefer_lines(&mut checkpoints);
        }
        let sorted = self.plan_undo(review, checkpoints, &mut problems).await;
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
        let folders = checkpoints.extract_if(.., |it| it.folder().is_some()).collect();
        loop {
            let sorted = self.plan_round(review, Round::last(checkpoints), problems).await;
            if !sorted.is_empty() || !sorted.stuck.is_empty() || sorted.next_round.is_empty() {
                return Sorted { folders, ..sorted };
            }
            checkpoints = sorted.next_round;
        }
    }

    async fn plan_round(
        &self,
        review: &mut Review<'_>,
        round: Round,
        problems: &mut Vec<String>,
    ) -> Sorted {
        let (whole, changed) = self.sort_whole_files(round.whole).await;
        let mut sorted = Sorted { whole, next_round: round.earlier, ..Sorted::default() };
        let mut held_up: Vec<_> =
            changed.into_iter().map(|it| (it.path.clone(), vec![it])).collect();
        let is_real = |it: &Trail| {
            [Some(it.path()), it.old_name()].into_iter().flatten().all(|it| resolve(it) == it)
        };
        let (real, behind_links): (Vec<_>, Vec<_>) =
            blocking(move || trails(round.lines).into_iter().partition(is_real)).await;
        held_up.extend(behind_links.into_iter().map(|it| (it.path().to_owned(), it.checkpoints)));
        let mut names = Vec::new();
        for (path, checkpoints) in held_up {
            if sorted.clears_way_to(&path) {
                sorted.next_round.extend(checkpoints);
            } else {
                names.push(self.name(&path));
                sorted.stuck.extend(checkpoints);
            }
        }
        if !names.is_empty() {
            problems.push(format!("Can't take back {}, which changed since.", some_of(&names)));
        }
        for mut trail in real {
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

    /// Offers round after round, for as long as each goes back in full.
    async fn review_undo(
        &self,
        heading: &str,
        turns: &[i64],
        review: Review<'_>,
        sorted: Sorted,
    ) -> Result<Option<Applied>, String> {
        let mut undone = Undone::default();
        let mut goes_on = self.review_round(heading, turns, review, sorted, &mut undone).await?;
        while goes_on {
            let mut review = Review::new(self, uuid::Uuid::new_v4().to_string());
            let mut problems = Vec::new();
            let checkpoints = self.checkpoints.load(turns[0]).await.unwrap_or_default();
            let sorted = self.plan_undo(&mut review, checkpoints, &mut problems).await;
            problems.iter().for_each(|it| self.events.warn_once(it));
            if sorted.is_empty() {
                break;
            }
            let heading = "Go on to undo earlier changes in";
            let result = self.review_round(heading, &turns[..1], review, sorted, &mut undone).await;
            // The earlier rounds are written, and so still have to be reported.
            goes_on = result.inspect_err(|it| self.events.warn_once(it)).unwrap_or(false);
        }
        Ok((!undone.names.is_empty()).then(|| Applied {
            for_user: format!("Undid what you chose in {}.", some_of(&undone.names)),
            for_model: format!(
                "The user undid your last edits, and what your commands did to these files.\n{}",
                undone.reports.join("\n")
            ),
        }))
    }

    /// Returns whether another round follows.
    async fn review_round(
        &self,
        heading: &str,
        turns: &[i64],
        review: Review<'_>,
        sorted: Sorted,
        undone: &mut Undone,
    ) -> Result<bool, String> {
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
            return Ok(false);
        }
        let concluded =
            if review.plans.is_empty() { Vec::new() } else { review.conclude(true).await? };
        for (plan, report) in review.plans.iter().zip(review.report_each(&concluded, true).await) {
            undone.add(self.name(&plan.document.path), report);
        }
        let (put_back, failed) = self.put_back(sorted.whole.clone()).await;
        for (name, how) in put_back {
            undone.add(name.clone(), format!("{name}: {how}."));
        }
        let is_complete = failed.is_empty() && concluded.iter().all(|it| it.resolved.is_whole());
        let goes_on = !sorted.next_round.is_empty()
            && concluded.iter().all(|it| it.written.problem.is_none());
        sorted.put_back_folders(is_complete && sorted.next_round.is_empty()).await;
        let mut rest = [sorted.next_round, failed, sorted.stuck].concat();
        for (trail, it) in sorted.planned.into_iter().zip(&concluded) {
            rest.extend(trail.rest(&it.resolved, &it.written));
        }
        let mut rest = with_folders(rest, sorted.folders);
        // What is left of them all is filed under the first.
        for turn in turns {
            if let Err(problem) = self.checkpoints.replace(*turn, std::mem::take(&mut rest)).await {
                self.events.warn_once(&problem);
            }
        }
        if !is_complete {
            self.put_off(turn).await;
        }
        Ok(is_complete && goes_on)
    }

    /// What the user has chosen to keep must not stand in the way of earlier turns.
    async fn put_off(&self, turn: i64) {
        if self.checkpoints.put_off(turn).await {
            let text = "The next /undo goes on to another turn, and comes back to this one last.";
            self.events.emit(Event::Warning(text.to_owned()));
        }
    }
}

/// Folders wait for a later undo only while a file does.
fn with_folders(files: Vec<Checkpoint>, folders: Vec<Checkpoint>) -> Vec<Checkpoint> {
    if files.is_empty() { files } else { [folders, files].concat() }
}
