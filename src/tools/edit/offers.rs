//! Changes that the user asks for: `/edit`, `/undo`, a code block or a denied edit.

use std::collections::HashMap;

use super::code::Planned;
use super::review::Review;
use super::{Applied, Editing};
use crate::context::TextKind;
use crate::domain::{FileEdit, Proposal, Request};
use crate::edit::{Operation, first_changed_line};
use crate::host::ReviewPurpose;
use crate::platform::tasks::blocking;
use crate::store::outputs;

impl Editing {
    /// Puts a change up as a pending request, and saves what is accepted. Returns what came of it,
    /// unless it was rejected. Fails with a message for the user.
    pub async fn offer(&self, proposal: Proposal) -> Result<Option<Applied>, String> {
        let applied = match proposal {
            Proposal::Undo => self.undo().await?,
            // The model has forgotten those edits.
            Proposal::UndoSince(prompt) => self.undo_since(prompt).await.map(|()| None)?,
            Proposal::Diff { is_whole_chat } => self.diff(is_whole_chat).await?,
            proposal => self.offer_change(proposal).await?,
        };
        let Some(Applied { for_user, for_model }) = applied else { return Ok(None) };
        let passed = self.gate.pass(&for_model, TextKind::Source, &[]).await.with_notes();
        let for_model =
            outputs::bounded(passed, outputs::MAX_BYTES, &self.gate.workspace.state).await;
        Ok(Some(Applied { for_user, for_model }))
    }

    /// Changes buffers and saves none. `id` is the editor's name for the review. Fails with a message
    /// for the user.
    pub async fn apply_unsaved(
        &self,
        id: String,
        proposal: Proposal,
        previews: bool,
    ) -> Result<(), String> {
        let mut review = Review::new(self, id);
        let Planned { placed, is_plain } = self.plan(&mut review, proposal).await?;
        for plan in &review.plans {
            let verb = match plan.operation {
                Some(Operation::Delete) => "deletes",
                Some(Operation::Rename(_)) => "renames",
                _ => continue,
            };
            return Err(format!(
                "Can't apply that: it {verb} the file. Allow and retry it from /denied."
            ));
        }
        if is_plain && !previews || review.show(ReviewPurpose::Preview).await? {
            review.conclude(false).await?;
            self.placed.lock().expect("no holder panics").extend(placed);
        }
        Ok(())
    }

    /// The first line that each edit would change, where it fits.
    pub async fn locate(&self, edits: Vec<FileEdit>) -> Vec<Option<usize>> {
        let mut texts = HashMap::new();
        for FileEdit { path, .. } in &edits {
            if !texts.contains_key(path) {
                let text = self.read_text(path).await;
                texts.insert(path.clone(), text);
            }
        }
        blocking(move || {
            edits.iter().map(|it| first_changed_line(texts[&it.path].as_deref(), it)).collect()
        })
        .await
    }

    async fn offer_change(&self, proposal: Proposal) -> Result<Option<Applied>, String> {
        let mut review = Review::new(self, uuid::Uuid::new_v4().to_string());
        let planned = self.plan(&mut review, proposal).await?;
        let request =
            Request { is_proposal: true, ..review.request("Change", ReviewPurpose::Edit).await? };
        if self.events.ask(request).await.is_err() {
            return Ok(None);
        }
        let report = review.apply().await?;
        self.placed.lock().expect("no holder panics").extend(planned.placed);
        Ok(Some(Applied {
            for_user: format!("Applied what you accepted in {}.", review.names()),
            for_model: format!("The user applied your code.\n{report}"),
        }))
    }

    async fn plan(&self, review: &mut Review<'_>, proposal: Proposal) -> Result<Planned, String> {
        match proposal {
            Proposal::Code(answer, choice) => self.plan_code(review, &answer, choice).await,
            Proposal::Edits(edits) => {
                // The nearest text is for the model.
                let first_line = |problem: String| problem.lines().take(1).collect::<String>();
                self.plan_edits(review, &edits).await.map_err(first_line)?;
                review.drop_empty_plans()?;
                Ok(Planned { is_plain: true, ..Planned::default() })
            }
            Proposal::Undo | Proposal::UndoSince(_) | Proposal::Diff { .. } => {
                Err("Use /undo for that.".to_owned())
            }
        }
    }
}
