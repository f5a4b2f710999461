//! Carries a change from its plan, through the user's review, to the front end. `crate::edit` does the
//! working out.

mod code;
mod offers;
mod review;
mod style;
mod undo;

use std::path::Path;
use std::sync::{Arc, Mutex};

use review::Review;
use serde_json::Value;

use super::Refusal;
use crate::approval::Attempt;
use crate::context::{Gate, TextKind};
use crate::domain::{Edit, EventBus, FileEdit, Request, Selection};
use crate::host::{EditTarget, FileRequest, Host, ReviewPurpose};
use crate::platform::tasks::blocking;
use crate::policy::{Access, Verdict};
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
    /// What we last put in place of each selection.
    placed: Mutex<Vec<(Selection, String)>>,
}

/// What became of an edit that the agent would write by itself.
pub enum Edited {
    /// We have applied it, since the user changed it or has unsaved text. Holds the report.
    Applied(String),
    /// The user accepted it as it is.
    LeftToAgent,
}

/// What came of a change that the user asked for.
#[derive(Debug)]
pub struct Applied {
    pub for_user: String,
    pub for_model: String,
}

/// Who has to accept an edit.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Acceptance {
    Rule,
    Anyone,
    Person,
}

impl Editing {
    pub fn new(gate: Gate, events: EventBus, host: Arc<dyn Host>, session: &str) -> Self {
        Editing {
            checkpoints: Checkpoints::new(&gate.workspace.state, session),
            turn_to_edit: Default::default(),
            placed: Mutex::default(),
            gate,
            events,
            host,
        }
    }

    /// Returns the report for the model, which has passed the gate, as a failure has.
    pub async fn edit(&self, attempt: Attempt) -> Result<String, Refusal> {
        let _turn = self.turn_to_edit.lock().await;
        let report = async { self.accepted(&attempt).await?.apply().await }.await;
        pass(&attempt, report).await
    }

    /// For an agent that writes the disk by itself.
    pub async fn edit_unless_whole(&self, attempt: Attempt) -> Result<Edited, Refusal> {
        let _turn = self.turn_to_edit.lock().await;
        let report = match self.accepted(&attempt).await {
            Ok(review) if review.is_as_planned().await => return Ok(Edited::LeftToAgent),
            Ok(review) => review.apply().await,
            Err(refusal) => Err(refusal),
        };
        pass(&attempt, report).await.map(Edited::Applied)
    }

    async fn accepted(&self, attempt: &Attempt) -> Result<Review<'_>, Refusal> {
        let acceptance = self.acceptance(attempt).await?;
        let mut review = Review::new(self, uuid::Uuid::new_v4().to_string());
        self.plan_edits(&mut review, &attempt.call.edits).await?;
        if acceptance == Acceptance::Rule {
            attempt.check_turn()?;
        } else {
            let request = review.request("Change", ReviewPurpose::Edit).await?;
            attempt
                .ask(Request { is_reserved: acceptance == Acceptance::Person, ..request })
                .await?;
        }
        Ok(review)
    }

    async fn acceptance(&self, attempt: &Attempt) -> Result<Acceptance, Refusal> {
        if attempt.call.edits.is_empty() {
            return Err("the arguments name no file and change.".to_owned().into());
        }
        let mut acceptance = Acceptance::Rule;
        for path in &attempt.call.edited_paths() {
            acceptance = acceptance.max(
                match attempt.verdict(&Access::Edit(self.gate.file(path).await)).await {
                    Verdict::Deny(denial) => return Err(denial.into()),
                    Verdict::AskPerson { .. } => Acceptance::Person,
                    Verdict::Ask => Acceptance::Anyone,
                    Verdict::Run => Acceptance::Rule,
                },
            );
        }
        // Whether a change fits tells the model what the file holds.
        for edit in attempt.call.edits.iter().filter(|it| !matches!(it.edit, Edit::Create { .. })) {
            let file = self.gate.file(&edit.path).await;
            let has_concern = file.concern().is_some();
            let access = Access::Read(file);
            match attempt.verdict(&access).await {
                // The review is that person's approval, so that they are asked once.
                Verdict::AskPerson { .. } if !has_concern => acceptance = Acceptance::Person,
                _ => attempt.permit(access, &Value::Null).await?,
            }
        }
        Ok(acceptance)
    }

    /// Either every edit fits, or this fails with a message.
    async fn plan_edits(&self, review: &mut Review<'_>, edits: &[FileEdit]) -> Result<(), String> {
        for edit in edits {
            let target = EditTarget {
                path: edit.path.clone(),
                new_name: edit.move_to.clone(),
                ..EditTarget::default()
            };
            let mut plan = review.take_plan(target).await?;
            let own = edit.clone();
            let (plan, result) = blocking(move || {
                let result = plan.add(&own, &style::of(&own));
                (plan, result)
            })
            .await;
            result.map_err(|problem| self.refusal(&edit.path, &problem))?;
            if plan.adds_mask() && self.gate.has_masked() {
                return Err(WRITES_MASK.to_owned());
            }
            review.plans.push(plan);
        }
        review.drop_empty_plans()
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

async fn pass(attempt: &Attempt, mut result: Result<String, Refusal>) -> Result<String, Refusal> {
    if let Ok(text) | Err(Refusal::Failed(text)) = &mut result {
        *text = super::for_model(attempt, text, TextKind::Source).await;
    }
    result
}
