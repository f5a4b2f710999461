//! Edits. The front end works a change out and shows it, and writes only once it is accepted.

use std::path::Path;

use serde_json::Value;

use super::unmask::{adds_mask, has_mask, unmask};
use super::{Refusal, Toolbox};
use crate::approval::Attempt;
use crate::context::TextKind;
use crate::domain::{Denial, Edit, Excerpt, FileEdit, Proposal, Request, RequestKind};
use crate::host::Need;
use crate::platform::paths::display_path;
use crate::policy::{Access, Verdict, holds_private_key};

const WRITES_MASK: &str = "****** is the mask of a value that you were not shown, and would take its place. Leave that \
    value where it is, or ask the user to move it. If you mean asterisks, write more or fewer.";

impl Toolbox {
    /// Returns what was applied. `unless_whole` leaves a change that is accepted as it is to the agent,
    /// and then the report is empty.
    pub async fn edit(&self, attempt: Attempt, unless_whole: bool) -> Result<String, Refusal> {
        let _turn_to_edit = self.editing.lock().await;
        let mut edits = attempt.call.edits.clone();
        if edits.is_empty() {
            return Err("the arguments name no file and change.".to_owned().into());
        }
        let (mut is_allowed, mut is_reserved) = (true, false);
        for path in &attempt.call.edited_paths() {
            match attempt
                .verdict(&Access::Edit(
                    self.gate.workspace.file(path, &self.gate.settings.get().secrets),
                ))
                .await
            {
                Verdict::Deny(reason) => return Err(Refusal::Denied(reason)),
                Verdict::AskPerson { .. } => (is_allowed, is_reserved) = (false, true),
                Verdict::Ask => is_allowed = false,
                Verdict::Run => {}
            }
        }
        // Whether a change fits tells the model what the file holds.
        for edit in &edits {
            if matches!(edit.edit, Edit::Create { .. }) {
                continue;
            }
            let file = self.gate.workspace.file(&edit.path, &self.gate.settings.get().secrets);
            let (has_concern, access) = (file.concern().is_some(), Access::Read(file));
            match attempt.verdict(&access).await {
                // The review is that person's approval, so that they are asked once.
                Verdict::AskPerson { .. } if !has_concern => {
                    (is_allowed, is_reserved) = (false, true)
                }
                _ => attempt.permit(access, &Value::Null).await?,
            }
        }
        // That is how a patch rewrites a file.
        while let Some(at) = edits.windows(2).position(is_rewrite) {
            let old = self.masked_text(&edits.remove(at).path).await?;
            if let Edit::Create { text } = &mut edits[at].edit {
                edits[at].edit = Edit::Replace { old, new: std::mem::take(text) };
            }
        }
        for FileEdit { path, edit, .. } in &mut edits {
            match edit {
                _ if has_mask(edit) => {
                    unmask(edit, &self.current_text(path).await?).map_err(|it| format!("{it}."))?
                }
                // As in the CLI, that fills a file which is empty.
                Edit::Replace { old, new } if old.is_empty() && path.exists() => {
                    *edit = Edit::Create { text: std::mem::take(new) }
                }
                _ => {}
            }
            if adds_mask(edit) && self.gate.has_masked() {
                return Err(WRITES_MASK.to_owned().into());
            }
        }
        self.review(Proposal::Edits { edits }, unless_whole, async |request| match is_allowed {
            true => attempt.check_turn(),
            false => attempt.ask(Request { is_reserved, ..request }).await.map(drop),
        })
        .await
    }

    /// Reviews a change that the user asked for. Returns what was applied, unless it was rejected.
    pub async fn offer(&self, proposal: Proposal) -> Result<Option<String>, String> {
        match self
            .review(proposal, false, async |request| self.events.ask(request).await.map(drop))
            .await
        {
            Ok(report) => {
                Ok(Some(self.gate.pass(&report, TextKind::Source, &[]).await.with_notes()))
            }
            Err(Refusal::Denied(_)) => Ok(None),
            Err(Refusal::Failed(cause)) => Err(cause),
        }
    }

    async fn review(
        &self,
        proposal: Proposal,
        unless_whole: bool,
        decide: impl AsyncFnOnce(Request) -> Result<(), Denial>,
    ) -> Result<String, Refusal> {
        let verb = match proposal {
            Proposal::Undo => "Undo the last turn's edits (commands can't be undone) in",
            _ => "Change",
        };
        let makes_secret = matches!(&proposal, Proposal::Edits { edits }
            if edits.iter().flat_map(|it| &it.move_to).any(|to| self.gate.workspace.file(to, &self.gate.settings.get().secrets).secret));
        let is_secret = |it: &Excerpt| {
            makes_secret
                || self.gate.workspace.file(&it.path, &self.gate.settings.get().secrets).secret
                || holds_private_key(&it.text)
        };
        let mut request = Request::new(RequestKind::Edit, String::new(), String::new());
        let id = request.id.clone();
        let diffs = self.sources.read(Need::Propose { id: id.clone(), proposal }).await?;
        let names: Vec<_> = diffs.iter().map(|it| self.name(&it.path)).collect();
        request.is_private = diffs.iter().any(is_secret);
        request.heading = format!("{verb} {}", names.join(", "));
        request.body = (diffs.iter().map(|it| self.labelled(&it.path, &it.text)))
            .collect::<Vec<_>>()
            .join("\n");

        let answer = decide(request).await;
        // With no time limit: the model must not hear of a failure that is then applied.
        let reports =
            self.sources.read(Need::Conclude { id, accepted: answer.is_ok(), unless_whole }).await;
        answer?;
        // A report is a summary, then a diff of what the user made of the change.
        let reports = reports?;
        let has_failed = reports.iter().any(|it| it.has_failed);
        let reports = reports.into_iter().map(|it| match is_secret(&it) {
            true => self.labelled(&it.path, it.text.lines().next().unwrap_or_default()),
            false => self.labelled(&it.path, &it.text),
        });
        let report = reports.collect::<Vec<_>>().join("\n");
        if has_failed { Err(Refusal::Failed(report)) } else { Ok(report) }
    }

    fn labelled(&self, path: &Path, text: &str) -> String {
        format!("{}: {text}", display_path(path, &self.gate.workspace.root))
    }

    fn name(&self, path: &Path) -> String {
        let file = self.gate.workspace.file(path, &self.gate.settings.get().secrets);
        match (display_path(&file.real, &file.workspace), file.concern()) {
            _ if path.as_os_str().is_empty() => "[No Name]".to_owned(),
            (name, Some(concern)) => format!("{name} ({concern})"),
            (name, None) => name,
        }
    }
}

fn is_rewrite(pair: &[FileEdit]) -> bool {
    pair[0].path == pair[1].path
        && matches!((&pair[0].edit, &pair[1].edit), (Edit::Delete, Edit::Create { .. }))
}
