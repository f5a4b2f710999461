//! Carries a change from its plan, through the user's review, to the front end. `crate::edit` does the
//! working out.

mod calls;
mod code;
mod commands;
mod folders;
mod offers;
mod review;
mod snapshot;
mod style;
mod undo;
mod whole_files;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use review::Review;

use crate::context::Gate;
use crate::domain::{EventBus, FileEdit, Selection};
use crate::host::{EditTarget, FileRequest, Host};
use crate::platform::tasks::blocking;
use crate::store::checkpoints::Checkpoints;

const WRITES_MASK: &str = "****** is the mask of a value that you were not shown, and would take its place. Leave that \
    value where it is, or ask the user to move it. If you mean asterisks, write more or fewer.";

/// One chat's changes to files.
pub struct Editing {
    gate: Gate,
    events: EventBus,
    host: Arc<dyn Host>,
    pub checkpoints: Checkpoints,
    /// Each of the model's edits is worked out on the text that the one before it left.
    turn_to_edit: tokio::sync::Mutex<()>,
    commands: tokio::sync::Mutex<commands::Commands>,
    /// What we last put in place of each selection.
    placed: Mutex<Vec<(Selection, String)>>,
}

/// What became of an edit that the agent would write by itself.
pub enum Edited {
    /// We have applied it, since the user changed it or has unsaved text. Holds the report.
    Applied(String),
    /// The user accepted it as it is. Holds each file with its new text.
    LeftToAgent(Vec<(PathBuf, String)>),
}

/// What came of a change that the user asked for.
#[derive(Debug)]
pub struct Applied {
    pub for_user: String,
    pub for_model: String,
}

impl Editing {
    pub fn new(gate: Gate, events: EventBus, host: Arc<dyn Host>, session: &str) -> Self {
        Editing {
            checkpoints: Checkpoints::new(&gate.workspace.state, session),
            turn_to_edit: Default::default(),
            commands: Default::default(),
            placed: Mutex::default(),
            gate,
            events,
            host,
        }
    }

    /// Either every edit fits, or this fails with a message. Returns each file with its text before and after.
    async fn plan_edits(
        &self,
        review: &mut Review<'_>,
        edits: &[FileEdit],
    ) -> Result<Vec<(PathBuf, String, String)>, String> {
        let mut steps = Vec::new();
        let mut changes_anything = false;
        for edit in edits {
            let target = EditTarget {
                path: edit.path.clone(),
                new_name: edit.move_to.clone(),
                ..EditTarget::default()
            };
            let mut plan = review.take_plan(target).await?;
            let own = edit.clone();
            let is_there = plan.operation.is_some() || plan.document.is_there();
            let (before, operation) = (
                if is_there { plan.proposal.clone() } else { String::new() },
                plan.operation.clone(),
            );
            let (plan, result) = blocking(move || {
                let result = plan.add(&own, &style::of(&own));
                (plan, result)
            })
            .await;
            result.map_err(|problem| self.refusal(&edit.path, &problem))?;
            if plan.adds_mask() && self.gate.has_masked() {
                return Err(WRITES_MASK.to_owned());
            }
            changes_anything |= plan.proposal != before || plan.operation != operation;
            steps.push((plan.document.path.clone(), before, plan.proposal.clone()));
            review.plans.push(plan);
        }
        if changes_anything { Ok(steps) } else { Err(review::NO_CHANGE.to_owned()) }
    }

    /// Reads a file without loading its buffer, which could start a language server.
    async fn read_text(&self, path: &Path) -> Option<String> {
        let request = FileRequest { path: path.to_owned(), lines: None, is_attachment: false };
        let text = self.host.read_file(request).await.ok()?.text;
        Some(if text.is_empty() { text } else { text + "\n" })
    }

    fn refusal(&self, path: &Path, problem: &str) -> String {
        let end = if problem.ends_with('.') || problem.contains('\n') { "" } else { "." };
        format!("Can't change {}: {problem}{end}", self.name(path))
    }

    fn name(&self, path: &Path) -> String {
        if path == "" { "[No Name]".to_owned() } else { self.gate.workspace.name(path) }
    }
}
