//! An agent's edits during one turn, and the files that it reads and writes through us.

use std::fs;
use std::path::Path;

use agent_client_protocol::v1::schema::{ReadTextFileRequest, WriteTextFileRequest};
use serde_json::{Value, json};

use super::edits;
use super::serve::TurnServer;
use crate::approval::Attempt;
use crate::domain::{Call, Denial, Edit, Event, FileEdit, Outcome, Place, Request, RequestKind};
use crate::platform::paths::{display_path, resolve};
use crate::platform::tasks::blocking;
use crate::platform::write::write_file;
use crate::policy::{Access, Verdict};
use crate::tools::{Edited, Refusal};

/// Lets the agent write one file once.
pub enum WritePermit {
    /// The review has applied the change, so the write has nothing left to do.
    Applied { report: String },
    /// The user has accepted this text, for a file that held these bytes.
    Accepted { text: String, before: Option<Vec<u8>> },
    /// No review has shown the change, so the write is reviewed.
    Unseen,
}

impl TurnServer {
    /// An agent that read the file through us will write it through us. Any other writes the disk
    /// itself, and may do so only if the user accepts the change as it is. Returns whether it may go on.
    pub(super) async fn review(
        &self,
        mut attempt: Attempt,
        call: &Value,
    ) -> Result<(Outcome, bool), Refusal> {
        let editing = &self.spec.toolbox.editing;
        let paths = attempt.call.edited_paths();
        if paths.iter().all(|it| self.ledger().served.contains_key(it)) {
            let report = editing.edit(attempt).await?;
            let permits = paths
                .into_iter()
                .map(|path| (path, WritePermit::Applied { report: report.clone() }));
            self.ledger().write_permits.extend(permits);
            return Ok((Outcome::Ran(report), true));
        }
        let (own, map, profile) = (call.clone(), self.paths.clone(), self.profile);
        attempt.call.edits = blocking(move || edits::against_disk(&own, &map, profile)).await;
        let permits: Vec<_> = match editing.edit_unless_whole(attempt.clone()).await {
            Ok(Edited::Applied(report)) => return Ok((Outcome::Ran(report), false)),
            Ok(Edited::LeftToAgent(texts)) => {
                let permit = |(path, text)| {
                    let before = fs::read(&path).ok();
                    (path, WritePermit::Accepted { text, before })
                };
                blocking(move || texts.into_iter().map(permit).collect()).await
            }
            // The user may want what we can't show, so the choice stays theirs.
            Err(Refusal::Failed(cause)) => {
                self.ask_unreviewed(&attempt, call, &cause).await?;
                paths.into_iter().map(|path| (path, WritePermit::Unseen)).collect()
            }
            Err(denied) => return Err(denied),
        };
        self.ledger().write_permits.extend(permits);
        editing.before_command(&attempt.id, &attempt.id).await;
        editing.watch_files(attempt.call.edited_paths()).await;
        Ok((Outcome::Running, true))
    }

    async fn ask_unreviewed(
        &self,
        attempt: &Attempt,
        call: &Value,
        cause: &str,
    ) -> Result<(), Denial> {
        let heading = format!("Let the agent write {} with no review", attempt.call.target);
        let cause = cause.lines().next().unwrap_or_default();
        let mut request = Request::new(
            RequestKind::Approval,
            heading,
            format!("{cause}\n{}", edits::as_text(call)),
        )
        .reserved();
        let mut needs_asking = !attempt.settings.is_unattended;
        for path in attempt.call.edited_paths() {
            let file = attempt.gate.file(&path).await;
            request.is_private |= file.secret;
            needs_asking |= attempt.verdict(&Access::Edit(file)).await != Verdict::Run;
        }
        if needs_asking { attempt.ask(request).await.map(drop) } else { Ok(()) }
    }

    /// Fails with the reason, for the agent.
    pub async fn read(&self, request: ReadTextFileRequest) -> Result<String, String> {
        let path = self.paths.to_local(&request.path);
        // It works its change out again, and must not find it made already.
        let earlier = {
            let ledger = self.ledger();
            ledger
                .served
                .get(&path)
                .filter(|_| {
                    matches!(ledger.write_permits.get(&path), Some(WritePermit::Applied { .. }))
                })
                .cloned()
        };
        let text = match earlier {
            Some(text) => text,
            None => {
                match self.spec.toolbox.whole_text(self.file_attempt("read", &path), &path).await {
                    Ok(text) => text,
                    Err(Refusal::Failed(cause)) => return Err(cause),
                    Err(Refusal::Denied(reason)) => {
                        self.ledger().refused = Some((path, reason.clone()));
                        return Err(format!("Denied: {reason}"));
                    }
                }
            }
        };
        self.ledger().served.insert(path, text.clone());
        let lines =
            text.split_inclusive('\n').skip(request.line.unwrap_or(1).saturating_sub(1) as usize);
        Ok(lines.take(request.limit.map_or(usize::MAX, |it| it as usize)).collect())
    }

    /// Fails with the reason, or with what was applied if that is not what the agent wrote.
    pub async fn write(&self, request: WriteTextFileRequest) -> Result<(), String> {
        let path = self.paths.to_local(&request.path);
        let toolbox = &self.spec.toolbox;
        let mut attempt = self.file_attempt("write", &path);
        let permit =
            self.ledger().write_permits.remove(&path).filter(|_| !self.turn.is_cancelled());
        let report = match permit {
            Some(WritePermit::Applied { report }) => report,
            Some(WritePermit::Accepted { text, before })
                if request.content.trim_start_matches('\u{feff}').lines().eq(text.lines()) =>
            {
                let write = blocking(move || write_once(&path, &request.content, before));
                return write.await.map_err(|error| error.to_string());
            }
            Some(WritePermit::Unseen | WritePermit::Accepted { .. }) => {
                let old = toolbox.masked_text(&path).await?;
                let new = request.content.clone();
                let edit = if old.is_empty() {
                    Edit::Create { text: new }
                } else {
                    Edit::Replace { old, new }
                };
                attempt.call.edits.push(FileEdit { path: path.clone(), edit, move_to: None });
                toolbox.editing.edit(attempt).await.map_err(|refusal| refusal.to_string())?
            }
            None => {
                let id = attempt.id;
                let reason = Denial::other("nobody approved this write");
                self.spec.events.emit(Event::Call {
                    id: id.clone(),
                    call: attempt.call,
                    ours: true,
                    parent: None,
                    arguments: json!({"path": path}),
                });
                self.spec
                    .events
                    .emit(Event::CallEnded { id, outcome: Outcome::Denied(reason.clone()) });
                return Err(format!("Denied: {reason}"));
            }
        };
        let is_as_written = toolbox.masked_text(&path).await?.lines().eq(request.content.lines());
        let is_saved = toolbox.unsaved_under(&resolve(&path)).await.is_empty();
        // A success has no text, and an agent may drop that of an error.
        if !(is_as_written && is_saved) {
            self.note(report.clone());
        }
        if is_as_written { Ok(()) } else { Err(report) }
    }

    fn file_attempt(&self, tool: &str, path: &Path) -> Attempt {
        let place = Some(Place { path: path.to_owned(), line: None });
        let call = Call {
            tool: tool.to_owned(),
            target: display_path(path, &self.paths.local),
            place,
            ..Call::default()
        };
        self.attempt(uuid::Uuid::new_v4().to_string(), call)
    }
}

/// Some agents send the write and also make it, so a file that has changed is left alone. It blocks.
fn write_once(path: &Path, content: &str, before: Option<Vec<u8>>) -> std::io::Result<()> {
    if fs::read(path).ok() != before {
        return Ok(());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    write_file(path, content.as_bytes())
}
