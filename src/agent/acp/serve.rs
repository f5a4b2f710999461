//! Answers what an agent asks of us during one turn: permission, and the text of files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use agent_client_protocol::v1::schema::{ReadTextFileRequest, WriteTextFileRequest};
use futures::future::join_all;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::calls;
use super::calls::PathMap;
use super::profiles::{Profile, Search, Shown};
use crate::agent::SessionSpec;
use crate::approval::Attempt;
use crate::context::TextKind;
use crate::domain::{
    Call, Denial, Edit, Event, FileEdit, Mode, Outcome, Place, Request, RequestKind,
};
use crate::host::MAX_FILE_BYTES;
use crate::platform::paths::{display_path, resolve};
use crate::platform::tasks::blocking;
use crate::platform::text::read_text_file;
use crate::policy::{Access, FileInfo, Verdict};
use crate::tools::{Edited, Refusal, delicate_files};

pub struct TurnServer {
    pub spec: SessionSpec,
    pub paths: PathMap,
    pub is_bound: bool,
    pub profile: &'static Profile,
    pub turn: CancellationToken,
    pub ledger: Mutex<Ledger>,
    /// What the model is told with the next prompt.
    pub notes: Arc<Mutex<String>>,
}

#[derive(Default)]
pub struct Ledger {
    /// What we made of each call, by id. One that we only allowed is `Running`.
    pub outcomes: HashMap<String, Outcome>,
    /// The last file that we refused to serve, and why. The call that wanted it then fails.
    pub refused: Option<(PathBuf, Denial)>,
    /// The text that the agent last got of each file.
    served: HashMap<PathBuf, String>,
    write_permits: HashMap<PathBuf, WritePermit>,
}

/// Lets the agent write one file once.
enum WritePermit {
    /// The review has applied the change, so the write has nothing left to do.
    Applied { report: String },
    /// The request showed no change, so the write is reviewed.
    Unseen,
}

impl TurnServer {
    pub async fn permit(&self, id: String, call: Value) -> bool {
        let attempt = self.attempt(id.clone(), self.paths.describe(&call, self.profile));
        let name = attempt.call.to_string();
        let (outcome, is_allowed) = match self.decide(attempt, &call).await {
            Ok(decided) => decided,
            Err(refusal) => (refusal.into(), false),
        };
        // The protocol has no place for a reason, so the model gets it with the next prompt.
        match &outcome {
            Outcome::Denied(reason @ Denial::User(Some(_))) => {
                self.note(format!("{name} was denied {reason}"))
            }
            Outcome::Ran(report) if !is_allowed => self.note(report.clone()),
            _ => {}
        }
        self.ledger().outcomes.insert(id, outcome);
        is_allowed
    }

    async fn decide(&self, attempt: Attempt, call: &Value) -> Result<(Outcome, bool), Refusal> {
        let locations = self.paths.locations(call);
        let title = call["title"].as_str().unwrap_or_default();
        attempt.check_turn()?;
        if !attempt.call.edits.is_empty() {
            return self.review(attempt).await;
        } else if let Some(search) =
            (self.profile.search)(&attempt.call.tool, title).filter(|_| self.is_bound)
        {
            return Ok(self.search(attempt, search).await.map(|()| (Outcome::Running, true))?);
        }
        let accesses = match call["kind"].as_str().unwrap_or_default() {
            "read" | "search" if !locations.is_empty() => {
                join_all(locations.iter().map(async |it| Access::Read(self.file_on_disk(it).await)))
                    .await
            }
            "execute" => vec![Access::Shell {
                command: call["rawInput"]["command"].as_str().unwrap_or(title).to_owned(),
                directory: calls::directory(call, self.profile),
                detached: false,
                workspace: self.spec.root().to_owned(),
                is_confined: false,
            }],
            "fetch" => {
                let urls = title
                    .split([' ', '"'])
                    .filter(|it| it.contains("://"))
                    .map(|it| Access::Url(it.to_owned()));
                Some(urls.collect::<Vec<_>>())
                    .filter(|it| !it.is_empty())
                    .unwrap_or(vec![Access::Other])
            }
            _ => vec![Access::Other],
        };
        let arguments = call.get("rawInput").cloned().unwrap_or(json!(title));
        for access in accesses {
            attempt.permit(access.clone(), &arguments).await?;
            if let Access::Read(file) = access {
                self.warn_of_unsaved(&file.real).await;
            }
        }
        if call["kind"] == "edit" {
            self.ledger()
                .write_permits
                .extend(locations.into_iter().map(|path| (path, WritePermit::Unseen)));
        }
        Ok((Outcome::Running, true))
    }

    /// A search that can't leave a file out is a read of every file in its reach.
    async fn search(
        &self,
        attempt: Attempt,
        Search { mut folders, shows }: Search,
    ) -> Result<(), Denial> {
        folders.extend(folders.is_empty().then(PathBuf::new));
        for path in &mut folders {
            let folder = attempt.gate.file(path).await;
            // The agent's other folders hold its stored chats, and we can't look through them.
            if folder.outside {
                return Err(Denial::other("it reaches outside the workspace"));
            }
            path.clone_from(&folder.real);
            attempt.permit(Access::Read(folder), &Value::Null).await?;
        }
        let mut look = attempt.clone();
        let delicate = match shows {
            Shown::Text => delicate_files(look, folders).await?,
            // A name is no secret, unless a rule says so.
            Shown::Names if !attempt.settings.rules.deny.is_empty() => {
                look.mode = Mode::Agent;
                let found = delicate_files(look, folders).await?;
                found.into_iter().filter(|it| matches!(it.1, Verdict::Deny(_))).collect()
            }
            Shown::Names | Shown::Entries => Vec::new(),
        };
        let names: Vec<_> = delicate.iter().map(|it| attempt.gate.workspace.name(&it.0)).collect();
        match delicate.into_iter().next() {
            None => {}
            Some((_, Verdict::Deny(cause))) => {
                return Err(Denial::Search { file: names[0].clone(), cause: Box::new(cause) });
            }
            Some(_) => {
                let heading =
                    "Search, although it could show files that may hold secrets".to_owned();
                attempt.ask(Request::new(RequestKind::Approval, heading, names.join("\n"))).await?;
            }
        }
        if shows == Shown::Text {
            self.warn_of_unsaved(self.spec.root()).await;
        }
        Ok(())
    }

    /// An agent that read the file through us will write it through us. Any other writes the disk
    /// itself, and may do so only if the user accepts the change as it is.
    async fn review(&self, attempt: Attempt) -> Result<(Outcome, bool), Refusal> {
        let paths: Vec<_> = attempt.call.edits.iter().map(|it| it.path.clone()).collect();
        let writes_through_us = paths.iter().all(|it| self.ledger().served.contains_key(it));
        let editing = &self.spec.toolbox.editing;
        let edited = match writes_through_us {
            true => Edited::Applied(editing.edit(attempt).await?),
            false => editing.edit_unless_whole(attempt).await?,
        };
        let Edited::Applied(report) = edited else {
            if let Some(warning) = self.profile.own_write_warning.filter(|_| self.is_bound) {
                self.spec.events.emit(Event::Warning(warning.to_owned()));
            }
            self.ledger()
                .write_permits
                .extend(paths.into_iter().map(|path| (path, WritePermit::Unseen)));
            return Ok((Outcome::Running, true));
        };
        let write_permits =
            paths.into_iter().map(|path| (path, WritePermit::Applied { report: report.clone() }));
        self.ledger().write_permits.extend(write_permits.filter(|_| writes_through_us));
        Ok((Outcome::Ran(report), writes_through_us))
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
            Some(WritePermit::Unseen) => {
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

    /// Write permits last no longer than their call.
    pub fn end_call(&self, id: &str, call: &Call) -> Option<Outcome> {
        let mut ledger = self.ledger();
        ledger.write_permits.retain(|path, _| {
            call.edits.iter().all(|it| it.path != *path)
                && call.place.as_ref().is_none_or(|it| it.path != *path)
        });
        ledger.outcomes.remove(id)
    }

    pub fn ledger(&self) -> std::sync::MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("no holder panics")
    }

    /// Nothing can mask what the agent reads by itself, so a file that repeats a secret is one.
    async fn file_on_disk(&self, path: &Path) -> FileInfo {
        let mut file = self.spec.gate.file(path).await;
        let path = path.to_owned();
        let text = blocking(move || read_text_file(&path, MAX_FILE_BYTES as usize)).await;
        let passed = self.spec.gate.pass(&text.unwrap_or_default(), TextKind::Source, &[]).await;
        file.secret |= !passed.withheld.is_empty();
        file
    }

    async fn warn_of_unsaved(&self, path: &Path) {
        let names: Vec<_> = self
            .spec
            .toolbox
            .unsaved_under(path)
            .await
            .iter()
            .map(|it| display_path(it, &self.paths.local))
            .collect();
        if !names.is_empty() {
            self.spec.events.emit(Event::Warning(format!(
                "This agent reads the disk, and so misses your unsaved changes in {}.",
                names.join(", ")
            )));
        }
    }

    fn note(&self, text: String) {
        *self.notes.lock().expect("no holder panics") += &format!("From the editor: {text}\n\n");
    }

    fn attempt(&self, id: String, call: Call) -> Attempt {
        let mut attempt = self.spec.attempt(id, call);
        if !self.is_bound {
            attempt.mode = Mode::Agent;
        }
        attempt.turn = self.turn.clone();
        attempt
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
