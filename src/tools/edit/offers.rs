//! Changes that the user asks for: `/edit`, `/undo`, a code block or a denied edit.

use std::collections::HashMap;

use super::Editing;
use super::review::Review;
use crate::context::TextKind;
use crate::domain::{FileEdit, Proposal, Selection};
use crate::edit::{Operation, Placement, first_changed_line};
use crate::host::{EditTarget, FileRequest, ReviewPurpose};
use crate::platform::tasks::blocking;
use crate::store::outputs;
use crate::tools::Refusal;

impl Editing {
    /// Puts a change up as a pending request, and saves what is accepted. Returns what the model should
    /// be told, unless it was rejected. Fails with a message for the user.
    pub async fn offer(&self, proposal: Proposal) -> Result<Option<String>, String> {
        let note = match proposal {
            Proposal::Undo => self.undo().await?,
            proposal => self.offer_change(proposal).await?,
        };
        let Some(note) = note else { return Ok(None) };
        let passed = self.gate.pass(&note, TextKind::Source, &[]).await.with_notes();
        Ok(Some(outputs::bounded(passed, outputs::MAX_BYTES, &self.gate.workspace.state).await))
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
        let placed = self.plan(&mut review, proposal).await?;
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
        if !previews || review.show(ReviewPurpose::Preview).await? {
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
                let file = self.host.read_file(FileRequest {
                    path: path.clone(),
                    lines: None,
                    is_attachment: false,
                });
                let text = file
                    .await
                    .ok()
                    .map(|it| if it.text.is_empty() { it.text } else { it.text + "\n" });
                texts.insert(path.clone(), text);
            }
        }
        blocking(move || {
            edits.iter().map(|it| first_changed_line(texts[&it.path].as_deref(), it)).collect()
        })
        .await
    }

    async fn offer_change(&self, proposal: Proposal) -> Result<Option<String>, String> {
        let mut review = Review::new(self, uuid::Uuid::new_v4().to_string());
        let placed = self.plan(&mut review, proposal).await?;
        if self.events.ask(review.request("Change", ReviewPurpose::Edit).await?).await.is_err() {
            return Ok(None);
        }
        let report = review.apply().await.map_err(|refusal| match refusal {
            Refusal::Failed(cause) => cause,
            denied => denied.to_string(),
        })?;
        self.placed.lock().expect("no holder panics").extend(placed);
        Ok(Some(format!("The user applied your code.\n{report}")))
    }

    /// Returns any selection that is replaced, with what replaces it.
    async fn plan(
        &self,
        review: &mut Review<'_>,
        proposal: Proposal,
    ) -> Result<Option<(Selection, String)>, String> {
        let (selection, code) = match proposal {
            Proposal::Rewrite { selection, code } => (*selection, code),
            // The nearest text is for the model.
            Proposal::Edits(edits) => {
                let first_line = |problem: String| problem.lines().take(1).collect();
                return self.plan_edits(review, &edits).await.map(|()| None).map_err(first_line);
            }
            Proposal::Undo => return Err("Use /undo for that.".to_owned()),
        };
        let target = EditTarget {
            path: selection.path.clone(),
            anchor: selection.anchor.clone(),
            ..EditTarget::default()
        };
        let mut plan = review.take_plan(target).await?;
        let earlier = self
            .placed
            .lock()
            .expect("no holder panics")
            .iter()
            .rfind(|it| it.0 == selection)
            .map(|it| it.1.clone());
        let placement = plan.replace_selection(&selection, &code, earlier.as_deref());
        let Placement { row, column, text } =
            placement.map_err(|problem| self.refusal(&selection.path, &problem))?;
        review.anchor = selection.anchor.clone().map(|anchor| (anchor, row, column));
        review.plans.push(plan);
        review.drop_empty_plans()?;
        Ok(Some((selection, text)))
    }
}
