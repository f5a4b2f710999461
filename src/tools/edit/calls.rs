//! The model's edits. Those of one reply are one review.

use std::path::PathBuf;

use serde_json::Value;

use super::review::{Concluded, Review};
use super::{Edited, Editing};
use crate::approval::Attempt;
use crate::context::{TextKind, instructions};
use crate::domain::{Edit, Event, FileChange, Request};
use crate::edit::{Operation, file_change};
use crate::host::{Lookup, LookupSubject, ReviewPurpose};
use crate::platform::paths::resolve;
use crate::policy::{Access, Verdict};
use crate::tools::{Refusal, for_model};

/// Who has to accept an edit.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Acceptance {
    Rule,
    /// Its files are ordinary, so an earlier "always" covers it.
    Always,
    Anyone,
    Person,
}

/// One call of a review.
struct Member<'a> {
    index: usize,
    attempt: &'a Attempt,
    /// Each file with its text before and after this call, as planned.
    steps: Vec<(PathBuf, String, String)>,
}

/// Each is the report for the model.
type Reports = Vec<Result<String, Refusal>>;

impl Editing {
    /// Returns the report for the model, which has passed the gate, as a failure has.
    pub async fn edit(&self, attempt: Attempt) -> Result<String, Refusal> {
        self.edit_all(&[attempt]).await.remove(0)
    }

    /// As `edit`, for each call in its order.
    pub async fn edit_all(&self, attempts: &[Attempt]) -> Reports {
        let _turn = self.turn_to_edit.lock().await;
        self.catch_up_with_commands(false).await;
        let mut reports: Reports = Vec::new();
        let mut groups: Vec<Vec<(usize, Acceptance)>> = Vec::new();
        for (index, attempt) in attempts.iter().enumerate() {
            let acceptance = self.acceptance(attempt).await;
            if let Ok(own) = acceptance {
                let joins = |(other, theirs): &(usize, Acceptance)| {
                    (own == Acceptance::Rule) == (*theirs == Acceptance::Rule)
                        && !collide(attempt, &attempts[*other])
                };
                match groups.last_mut().filter(|it| it.iter().all(joins)) {
                    Some(group) => group.push((index, own)),
                    None => groups.push(vec![(index, own)]),
                }
            }
            reports.push(acceptance.map(|_| String::new()));
        }
        for group in groups {
            let Some((review, members)) = self.accepted(attempts, &group, &mut reports).await
            else {
                continue;
            };
            self.apply_calls(&review, &members, &mut reports).await;
        }
        for (attempt, report) in attempts.iter().zip(&mut reports) {
            pass(attempt, report).await;
        }
        reports
    }

    /// For an agent that writes the disk by itself.
    pub async fn edit_unless_whole(&self, attempt: Attempt) -> Result<Edited, Refusal> {
        let _turn = self.turn_to_edit.lock().await;
        let group = [(0, self.acceptance(&attempt).await?)];
        let mut reports = vec![Ok(String::new())];
        match self.accepted(std::slice::from_ref(&attempt), &group, &mut reports).await {
            Some((review, _)) if review.is_as_planned().await => {
                let texts =
                    review.plans.iter().map(|it| (it.document.path.clone(), it.proposal.clone()));
                return Ok(Edited::LeftToAgent(texts.collect()));
            }
            Some((review, members)) => self.apply_calls(&review, &members, &mut reports).await,
            None => {}
        }
        pass(&attempt, &mut reports[0]).await;
        reports.remove(0).map(Edited::Applied)
    }

    /// A call that doesn't fit is left out, and gets its report.
    async fn accepted<'a>(
        &self,
        attempts: &'a [Attempt],
        group: &[(usize, Acceptance)],
        reports: &mut Reports,
    ) -> Option<(Review<'_>, Vec<Member<'a>>)> {
        let mut review = Review::new(self, uuid::Uuid::new_v4().to_string());
        let mut members = Vec::new();
        let mut acceptance = Acceptance::Rule;
        for &(index, own) in group {
            let attempt = &attempts[index];
            let before = review.plans.clone();
            match self.plan_edits(&mut review, &attempt.call.edits).await {
                Ok(steps) => {
                    members.push(Member { index, attempt, steps });
                    acceptance = acceptance.max(own);
                }
                Err(cause) => {
                    review.plans = before;
                    reports[index] = Err(cause.into());
                }
            }
        }
        let first = members.first()?.attempt;
        let answer = async {
            review.drop_empty_plans()?;
            if acceptance == Acceptance::Rule {
                return Ok(first.check_turn()?);
            }
            let request = review.request("Change", ReviewPurpose::Edit).await?;
            let request = match acceptance {
                Acceptance::Always => request.for_ordinary_edit(),
                _ => Request { is_reserved: acceptance == Acceptance::Person, ..request },
            };
            Ok::<_, Refusal>(first.ask(request).await.map(drop)?)
        };
        match answer.await {
            Ok(()) => return Some((review, members)),
            Err(refusal) => members.iter().for_each(|it| reports[it.index] = Err(refusal.clone())),
        }
        None
    }

    async fn apply_calls(
        &self,
        review: &Review<'_>,
        members: &[Member<'_>],
        reports: &mut Reports,
    ) {
        let concluded = match review.write_and_record().await {
            Ok(concluded) => concluded,
            Err(cause) => {
                return members.iter().for_each(|it| reports[it.index] = Err(cause.clone().into()));
            }
        };
        self.note_own_writes(members.iter().flat_map(|it| it.attempt.call.edited_paths())).await;
        let lines = review.report_each(&concluded, false).await;
        let mut told = vec![false; concluded.len()];
        for Member { index, attempt, steps } in members {
            let mut own: Vec<&str> = Vec::new();
            let mut files: Vec<FileChange> = Vec::new();
            let mut has_failed = false;
            for (path, before, after) in steps {
                let Some(at) = review.plans.iter().position(|it| it.document.path == *path) else {
                    continue;
                };
                let Concluded { resolved, written, .. } = &concluded[at];
                let is_first = !std::mem::replace(&mut told[at], true);
                own.extend((!own.contains(&&*lines[at])).then_some(&*lines[at]));
                has_failed |= written.problem.is_some();
                // Of a part that was accepted, no one call is the author.
                let texts = match resolved.is_whole() && !resolved.is_edited {
                    true => (before.as_str(), after.as_str()),
                    false if is_first && !resolved.is_rejected() => {
                        (resolved.before(), written.text.as_deref().unwrap_or_default())
                    }
                    false => continue,
                };
                let now = match &resolved.operation {
                    Some(Operation::Rename(new)) if written.has_moved => new,
                    _ => path,
                };
                let mut change = file_change(self.name(now), texts.0, texts.1);
                if written.is_private || review.is_secret(&review.plans[at], &change.diff).await {
                    change.diff.clear();
                }
                files.push(change);
            }
            self.events.emit(Event::Changed { id: attempt.id.clone(), files });
            let mut report = own.join("\n");
            report += &instructions::for_call(&self.gate, &attempt.call.edited_paths()).await;
            reports[*index] = if has_failed { Err(Refusal::Failed(report)) } else { Ok(report) };
        }
        if concluded.iter().any(|it| it.written.has_language_server)
            && let Some(Ok(report)) = members.last().map(|it| &mut reports[it.index])
        {
            *report += &self.new_diagnostics().await;
        }
    }

    async fn new_diagnostics(&self) -> String {
        let lookup =
            Lookup { subject: LookupSubject::NewDiagnostics, path: None, line: None, symbol: None };
        let mut text = String::new();
        for it in self.host.look_up(lookup).await.unwrap_or_default() {
            if self.gate.file(&it.path).await.concern().is_none() {
                text += &format!("\n{}", it.text);
            }
        }
        if text.is_empty() { text } else { format!("\nThe language server now reports:{text}") }
    }

    async fn acceptance(&self, attempt: &Attempt) -> Result<Acceptance, Refusal> {
        if attempt.call.edits.is_empty() {
            return Err("the arguments name no file and change.".to_owned().into());
        }
        let mut acceptance = Acceptance::Rule;
        for path in &attempt.call.edited_paths() {
            let file = self.gate.file(path).await;
            let is_ordinary = file.is_ordinary();
            acceptance = acceptance.max(match attempt.verdict(&Access::Edit(file)).await {
                Verdict::Deny(denial) => return Err(denial.into()),
                Verdict::AskPerson { .. } => Acceptance::Person,
                Verdict::Ask if is_ordinary => Acceptance::Always,
                Verdict::Ask => Acceptance::Anyone,
                Verdict::Run => Acceptance::Rule,
            });
        }
        // Whether a change fits tells the model what the file holds.
        let is_blind =
            |it: &Edit| matches!(it, Edit::Create { .. } | Edit::Rewrite { base: None, .. });
        for edit in attempt.call.edits.iter().filter(|it| !is_blind(&it.edit)) {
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
}

/// One review can't delete or rename a file that another of its calls changes.
fn collide(a: &Attempt, b: &Attempt) -> bool {
    let moves = |it: &Attempt| {
        it.call.edits.iter().any(|it| it.edit == Edit::Delete || it.move_to.is_some())
    };
    let paths =
        |it: &Attempt| it.call.edited_paths().iter().map(|it| resolve(it)).collect::<Vec<_>>();
    (moves(a) || moves(b)) && paths(a).iter().any(|it| paths(b).contains(it))
}

async fn pass(attempt: &Attempt, report: &mut Result<String, Refusal>) {
    if let Ok(text) | Err(Refusal::Failed(text)) = report {
        *text = for_model(attempt, text, TextKind::Source).await;
    }
}
