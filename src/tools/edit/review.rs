//! One change, from its plans to its writes. Nothing is written before every hunk is decided.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::whole_files::restore;
use super::{Editing, folders};
use crate::domain::{Anchor, FileChange, Request, RequestKind, some_of, visible};
use crate::edit::{
    Backup, Checkpoint, Document, EditReport, FilePlan, OnDisk, Operation, Resolved, Written,
    file_change,
};
use crate::host::{EditTarget, FileWrite, ReviewPurpose, ShownFile, WriteOutcome};
use crate::platform::os;
use crate::platform::paths::resolve;
use crate::platform::tasks::blocking;
use crate::policy::holds_private_key;

pub const NO_CHANGE: &str = "That would change nothing.";
/// The user may type between our reading a file and writing it.
const MAX_TRIES: usize = 3;

/// Dropping it has the front end let go of its files.
pub struct Review<'a> {
    editing: &'a Editing,
    /// Its request, if it has one, has this id too.
    id: String,
    pub plans: Vec<FilePlan>,
    /// Of a selection that is replaced, with the row and column of what replaces it.
    pub anchor: Option<(Anchor, usize, usize)>,
    /// Says of each block that it lacks, why.
    pub left_out: Vec<String>,
}

/// What became of one plan.
pub struct Concluded {
    pub resolved: Resolved,
    pub written: Written,
    /// Of a file that was to be deleted.
    backup: Option<Backup>,
}

impl<'a> Review<'a> {
    pub fn new(editing: &'a Editing, id: String) -> Self {
        Review { editing, id, plans: Vec::new(), anchor: None, left_out: Vec::new() }
    }

    /// Fails with a message.
    pub async fn open(&self, target: EditTarget) -> Result<Document, String> {
        let document = self.editing.host.open(&self.id, target.clone()).await;
        let document = document.map_err(|problem| self.editing.refusal(&target.path, &problem))?;
        Ok(blocking(move || Document {
            on_disk: match fs::symlink_metadata(&target.path) {
                Ok(file) if file.is_symlink() => OnDisk::Symlink,
                Ok(_) => OnDisk::File,
                Err(_) => OnDisk::Nothing,
            },
            is_new_name_taken: target.new_name.is_some_and(|it| it.symlink_metadata().is_ok()),
            path: target.path,
            ..document
        })
        .await)
    }

    /// Takes out the file's plan so far, under whichever name, or else starts one.
    pub async fn take_plan(&mut self, target: EditTarget) -> Result<FilePlan, String> {
        let document = self.open(target).await?;
        let is_same = |FilePlan { document: other, .. }: &FilePlan| match document.buffer {
            Some(_) => other.buffer == document.buffer,
            None => resolve(&other.path) == resolve(&document.path),
        };
        Ok(match self.plans.iter().position(is_same).map(|index| self.plans.remove(index)) {
            Some(mut plan) => {
                plan.document.is_new_name_taken |= document.is_new_name_taken;
                plan
            }
            None => FilePlan::new(document),
        })
    }

    pub fn drop_empty_plans(&mut self) -> Result<(), String> {
        self.plans.retain(FilePlan::changes_anything);
        if self.plans.is_empty() { Err(NO_CHANGE.to_owned()) } else { Ok(()) }
    }

    pub fn names(&self) -> String {
        self.plans
            .iter()
            .map(|it| self.editing.name(&it.document.path))
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// Returns whether to go on.
    pub async fn show(&self, purpose: ReviewPurpose) -> Result<bool, String> {
        let plans = self.plans.clone();
        let mut files: Vec<_> = blocking(move || plans.iter().map(shown).collect()).await;
        files
            .iter_mut()
            .take(1)
            .for_each(|it| it.warnings.extend(self.left_out.iter().map(|text| (0, visible(text)))));
        self.editing.host.show(&self.id, purpose, files).await
    }

    /// Shows the hunks, and returns the request whose answer decides them.
    pub async fn request(&self, verb: &str, purpose: ReviewPurpose) -> Result<Request, String> {
        self.show(purpose).await?;
        let editing = self.editing;
        let mut request = Request::new(RequestKind::Edit, String::new(), String::new());
        let mut names = Vec::new();
        let mut diffs = self.left_out.clone();
        for plan in &self.plans {
            let path = &plan.document.path;
            let file = editing.gate.file(path).await;
            names.push(match file.concern() {
                _ if path == "" => editing.name(path),
                Some(concern) => format!("{} ({concern})", editing.name(&file.real)),
                None => editing.name(&file.real),
            });
            let mut report = plan.describe(|it| editing.name(it));
            if purpose == ReviewPurpose::Diff {
                let now = if plan.document.is_there() { &*plan.document.text } else { "" };
                let FileChange { added, removed, diff, .. } =
                    file_change(String::new(), &plan.proposal, now);
                report = EditReport {
                    summary: format!("+{added} -{removed}"),
                    diff: Some(diff.trim_end().to_owned()),
                };
            }
            request.is_private |= self.shows_secret(plan, &report).await;
            diffs.extend(
                plan.doubts.iter().map(|it| format!("Check {}: {it}.", editing.name(path))),
            );
            diffs.push(format!("{}: {report}", editing.name(path)));
        }
        Ok(Request {
            id: self.id.clone(),
            heading: format!("{verb} {}", some_of(&names)),
            body: diffs.join("\n"),
            ..request
        })
    }

    /// Whether the user has kept all of it, on files that are as they were.
    pub async fn is_as_planned(&self) -> bool {
        let resolved = self.resolve().await;
        resolved
            .is_ok_and(|all| all.iter().zip(&self.plans).all(|(it, plan)| it.is_as_planned(plan)))
    }

    /// Writes and saves what was kept, and returns the report for the model. Fails with that, or a message.
    pub async fn apply(&self) -> Result<String, String> {
        let concluded = self.write_and_record().await?;
        let report = self.report_each(&concluded, false).await.join("\n");
        if concluded.iter().any(|it| it.written.problem.is_some()) {
            Err(report)
        } else {
            Ok(report)
        }
    }

    /// Writes and saves what was kept, and records that for `/undo`. Fails with a message.
    pub async fn write_and_record(&self) -> Result<Vec<Concluded>, String> {
        let path = |it: &FilePlan| new_name(&it.operation).unwrap_or(it.document.path.clone());
        let paths: Vec<_> = self.plans.iter().map(path).collect();
        let missing = blocking(move || folders::missing_above(&paths)).await;
        let concluded = self.conclude(true).await?;
        let checkpoint =
            |it: &Concluded| Checkpoint::new(&it.resolved, &it.written, it.backup.clone());
        let checkpoints: Vec<_> = concluded
            .iter()
            .filter(|it| !it.resolved.is_rejected())
            .filter_map(checkpoint)
            .collect();
        // The undo follows no symlink, since one may lead elsewhere by then.
        let real = move || {
            let all = folders::made_of(missing).chain(checkpoints);
            all.map(|it| it.with_paths(resolve)).collect()
        };
        self.editing.record(blocking(real).await).await;
        Ok(concluded)
    }

    /// Writes what was kept. `save` saves the buffers that had no unsaved changes. Fails with a message.
    pub async fn conclude(&self, save: bool) -> Result<Vec<Concluded>, String> {
        for _ in 0..MAX_TRIES {
            match self.try_to_conclude(save).await {
                Ok(Some(concluded)) => return Ok(concluded),
                Ok(None) => {}
                Err(problem) => return Err(format!("{problem} Nothing was applied.")),
            }
        }
        Err("There is a conflict, as the text keeps changing. Nothing was applied.".to_owned())
    }

    /// One for each plan, with a diff if `is_news`.
    pub async fn report_each(&self, concluded: &[Concluded], is_news: bool) -> Vec<String> {
        let mut lines = Vec::new();
        for (Concluded { resolved, written, .. }, plan) in concluded.iter().zip(&self.plans) {
            let report = resolved.report(written, is_news, |it| self.editing.name(it));
            let text = if self.shows_secret(plan, &report).await {
                report.summary
            } else {
                report.to_string()
            };
            lines.push(format!("{}: {text}", self.editing.name(&plan.document.path)));
        }
        lines
    }

    async fn shows_secret(&self, plan: &FilePlan, report: &EditReport) -> bool {
        let Some(diff) = &report.diff else { return false };
        self.is_secret(plan, diff).await
    }

    pub async fn is_secret(&self, plan: &FilePlan, diff: &str) -> bool {
        let mut is_secret = holds_private_key(diff) || holds_private_key(&plan.document.text);
        for path in
            [Some(plan.document.path.clone()), new_name(&plan.operation)].into_iter().flatten()
        {
            is_secret |= self.editing.gate.file(&path).await.secret;
        }
        is_secret
    }

    async fn resolve(&self) -> Result<Vec<Resolved>, String> {
        let mut all_decisions = self.editing.host.decisions(&self.id).await?.into_iter();
        let mut all = Vec::new();
        for plan in self.plans.iter().cloned() {
            let decisions = all_decisions.next().unwrap_or_default();
            let path = plan.document.path.clone();
            let now = self.open(target(&plan)).await;
            // A file that is left alone may have any fault.
            let is_left_alone = |it: &Resolved| it.is_rejected();
            let resolved = blocking(move || match now {
                Ok(now) => Ok(plan.resolve(&decisions, now)),
                Err(problem) => plan
                    .resolve(&decisions, plan.document.clone())
                    .ok()
                    .filter(is_left_alone)
                    .map(Ok)
                    .ok_or(problem),
            });
            all.push(resolved.await?.map_err(|problem| self.editing.refusal(&path, &problem))?);
        }
        Ok(all)
    }

    /// None if a file has changed meanwhile.
    async fn try_to_conclude(&self, save: bool) -> Result<Option<Vec<Concluded>>, String> {
        let mut all = Vec::new();
        let mut writes = Vec::new();
        for resolved in self.resolve().await? {
            let path = resolved.document.path.clone();
            let backup = match resolved.operation {
                Some(Operation::Delete) => Some(self.on_disk(&path, back_up).await?),
                _ => None,
            };
            if !resolved.is_rejected() {
                writes.push(self.prepare_write(&resolved).await?);
            }
            all.push(Concluded { resolved, written: Written::default(), backup });
        }
        match self.editing.host.write(&self.id, writes, save).await? {
            WriteOutcome::Stale => Ok(None),
            WriteOutcome::Refused { path, problem } => Err(self.editing.refusal(&path, &problem)),
            WriteOutcome::Written { files } => {
                for (concluded, written) in
                    all.iter_mut().filter(|it| !it.resolved.is_rejected()).zip(files)
                {
                    concluded.written = written;
                }
                Ok(Some(all))
            }
        }
    }

    async fn prepare_write(&self, resolved: &Resolved) -> Result<FileWrite, String> {
        let mut document = resolved.document.clone();
        let mut hunks = resolved.hunks.clone();
        // Its bytes come back first, so that it has its old encoding and permissions.
        if let Some(Operation::Restore(backup)) = resolved.operation.clone() {
            self.on_disk(&document.path, move |path| restore(path, &backup)).await?;
            document =
                self.open(EditTarget { path: document.path, ..EditTarget::default() }).await?;
            hunks = resolved.hunks_from(&document.text);
        }
        let deletes = resolved.operation == Some(Operation::Delete);
        hunks.retain(|it| !deletes && (it.first < it.after || !it.lines.is_empty()));
        let lines: Vec<_> = document.text.split('\n').collect();
        Ok(FileWrite {
            replaced: hunks
                .iter()
                .flat_map(|it| &lines[it.first..it.after])
                .map(|it| it.to_string())
                .collect(),
            format: match &resolved.operation {
                Some(Operation::Create(format)) => Some(format.clone()),
                _ => None,
            },
            new_name: new_name(&resolved.operation),
            anchor: self
                .anchor
                .clone()
                .filter(|it| it.0.buf.is_none_or(|it| Some(it) == document.buffer)),
            path: document.path,
            buffer: document.buffer,
            hunks,
            deletes,
        })
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        path: &Path,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, String> {
        let own = path.to_owned();
        blocking(move || work(&own))
            .await
            .map_err(|error| self.editing.refusal(path, &error.to_string()))
    }
}

impl Drop for Review<'_> {
    fn drop(&mut self) {
        self.editing.host.close(&self.id);
    }
}

fn target(FilePlan { document, operation, .. }: &FilePlan) -> EditTarget {
    EditTarget {
        path: document.path.clone(),
        buffer: document.buffer,
        anchor: None,
        new_name: new_name(operation),
    }
}

fn shown(plan: &FilePlan) -> ShownFile {
    let proposed = plan.proposed();
    let hunks = proposed.place(&plan.document.text);
    let nearest = |row: usize| {
        (0..hunks.len()).min_by_key(|it| {
            row.saturating_sub(hunks[*it].hunk.after).max(hunks[*it].hunk.first.saturating_sub(row))
        })
    };
    ShownFile {
        warnings: plan
            .doubts
            .iter()
            .map(|it| (it.row().and_then(nearest).unwrap_or(0), format!("Check: {it}.")))
            .collect(),
        path: plan.document.path.clone(),
        buffer: plan.document.buffer,
        new_name: new_name(&plan.operation),
        contested: (0..hunks.len())
            .filter(|index| plan.contested.contains(&hunks[*index].hunk))
            .collect(),
        proposed,
        hunks,
    }
}

fn new_name(operation: &Option<Operation>) -> Option<PathBuf> {
    match operation {
        Some(Operation::Rename(path)) => Some(path.clone()),
        _ => None,
    }
}

fn back_up(path: &Path) -> io::Result<Backup> {
    Ok(Backup::new(&fs::read(path)?, os::mode(&fs::metadata(path)?)))
}
