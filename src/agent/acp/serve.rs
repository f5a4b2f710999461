//! Answers what an agent asks of us during one turn: permission, and the text of files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use agent_client_protocol::v1::schema::{ReadTextFileRequest, WriteTextFileRequest};
use futures::future::join_all;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::calls::{self, Paths};
use super::gemini;
use crate::agent::{
    BY_USER, Call, Edit, Emit, Event, FileEdit, Outcome, Place, Request, RequestKind, SessionSpec,
};
use crate::consent::{Attempt, TURN_ENDED};
use crate::context::{Form, display_path, read_text_file};
use crate::policy::{Access, File, Mode, Verdict};
use crate::tools::{MAX_FILE_BYTES, Refusal, delicate_files};

pub struct Desk {
    pub spec: SessionSpec,
    pub paths: Paths,
    pub is_bound: bool,
    pub emit: Emit,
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
    pub refused: Option<(PathBuf, String)>,
    /// The text that the agent last got of each file.
    served: HashMap<PathBuf, String>,
    tickets: HashMap<PathBuf, Ticket>,
}

/// Lets the agent write one file once.
enum Ticket {
    /// The review has applied the change, so the write has nothing left to do.
    Applied { report: String },
    /// The request showed no change, so the write is reviewed.
    Unseen,
}

impl Desk {
    pub async fn permit(&self, id: String, call: Value) -> bool {
        let attempt = self.attempt(id.clone(), self.paths.describe(&call, self.is_bound));
        let name = attempt.call.to_string();
        let (outcome, is_allowed) = match self.decide(attempt, &call).await {
            Ok(decided) => decided,
            Err(Refusal::Denied(reason)) => (Outcome::Denied(reason), false),
            Err(Refusal::Failed(cause)) => (Outcome::Failed(cause), false),
        };
        // The protocol has no place for a reason, so the model gets it with the next prompt.
        match &outcome {
            Outcome::Denied(reason) if reason.starts_with(&format!("{BY_USER}:")) => {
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
        let accesses = match (call["kind"].as_str().unwrap_or_default(), attempt.call.tool.as_str())
        {
            _ if self.turn.is_cancelled() => return Err(Refusal::Denied(TURN_ENDED.to_owned())),
            _ if !attempt.call.edits.is_empty() => return self.review(attempt).await,
            (_, "grep_search" | "glob" | "list_directory") if self.is_bound => {
                return self.search(attempt, title).await.map(|()| (Outcome::Running, true));
            }
            ("read" | "search", _) if !locations.is_empty() => {
                join_all(locations.iter().map(async |it| Access::Read(self.file_on_disk(it).await)))
                    .await
            }
            ("execute", _) => vec![Access::Shell {
                command: call["rawInput"]["command"].as_str().unwrap_or(title).to_owned(),
                directory: calls::directory(call),
                detached: false,
            }],
            ("fetch", _) => {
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
            attempt.permit(access.clone(), &arguments).await.map_err(Refusal::Denied)?;
            if let Access::Read(file) = access {
                self.warn_of_unsaved(&file.real).await;
            }
        }
        if call["kind"] == "edit" {
            self.ledger().tickets.extend(locations.into_iter().map(|path| (path, Ticket::Unseen)));
        }
        Ok((Outcome::Running, true))
    }

    /// Gemini's searches can't leave a file out, so each is a read of every file in its reach.
    async fn search(&self, attempt: Attempt, title: &str) -> Result<(), Refusal> {
        let (consent, tool) = (&attempt.consent, attempt.call.tool.as_str());
        let mut folders: Vec<_> =
            gemini::searched_folders(tool, title).map(|it| consent.file(it.as_ref())).collect();
        folders.extend(folders.is_empty().then(|| consent.file("".as_ref())));
        for folder in folders.clone() {
            // Gemini's other folders hold its stored chats, and we can't look through them.
            if folder.outside {
                return Err(Refusal::Denied("it reaches outside the workspace".to_owned()));
            }
            attempt.permit(Access::Read(folder), &Value::Null).await.map_err(Refusal::Denied)?;
        }
        let (mut look, folders) =
            (attempt.clone(), folders.into_iter().map(|it| it.real).collect());
        let delicate = match tool {
            "grep_search" => delicate_files(look, folders).await.map_err(Refusal::Denied)?,
            // A name is no secret, unless a rule says so.
            "glob" if !attempt.settings.rules.deny.is_empty() => {
                look.mode = Mode::Agent;
                let found = delicate_files(look, folders).await.map_err(Refusal::Denied)?;
                found.into_iter().filter(|it| matches!(it.1, Verdict::Deny(_))).collect()
            }
            _ => Vec::new(),
        };
        let names: Vec<_> =
            delicate.iter().map(|it| display_path(&it.0, &consent.workspace)).collect();
        match delicate.first() {
            None => {}
            Some((_, Verdict::Deny(reason))) => {
                return Err(Refusal::Denied(format!(
                    "{reason}: the search could show {}",
                    names[0]
                )));
            }
            Some(_) => {
                let heading =
                    "Search, although it could show files that may hold secrets".to_owned();
                attempt
                    .ask(Request::new(RequestKind::Approval, heading, names.join("\n")))
                    .await
                    .map_err(Refusal::Denied)?;
            }
        }
        if tool == "grep_search" {
            self.warn_of_unsaved(&consent.workspace).await;
        }
        Ok(())
    }

    /// An agent that read the file through us will write it through us. Any other writes the disk
    /// itself, and may do so only if the user accepts the change as it is.
    async fn review(&self, attempt: Attempt) -> Result<(Outcome, bool), Refusal> {
        let paths: Vec<_> = attempt.call.edits.iter().map(|it| it.path.clone()).collect();
        let writes_through_us = paths.iter().all(|it| self.ledger().served.contains_key(it));
        let report = self.spec.toolbox.edit(attempt, !writes_through_us).await?;
        if report.is_empty() {
            if self.is_bound {
                (self.emit)(Event::Trouble(gemini::WROTE_ITSELF.to_owned()));
            }
            self.ledger().tickets.extend(paths.into_iter().map(|path| (path, Ticket::Unseen)));
            return Ok((Outcome::Running, true));
        }
        let tickets =
            paths.into_iter().map(|path| (path, Ticket::Applied { report: report.clone() }));
        self.ledger().tickets.extend(tickets.filter(|_| writes_through_us));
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
                .filter(|_| matches!(ledger.tickets.get(&path), Some(Ticket::Applied { .. })))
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
        let (path, toolbox) = (self.paths.to_local(&request.path), &self.spec.toolbox);
        let mut attempt = self.file_attempt("write", &path);
        let ticket = self.ledger().tickets.remove(&path).filter(|_| !self.turn.is_cancelled());
        let report = match ticket {
            Some(Ticket::Applied { report }) => report,
            Some(Ticket::Unseen) => {
                let (old, new) = (toolbox.masked_text(&path).await?, request.content.clone());
                let edit = if old.is_empty() {
                    Edit::Create { text: new }
                } else {
                    Edit::Replace { old, new }
                };
                attempt.call.edits.push(FileEdit { path: path.clone(), edit, move_to: None });
                toolbox
                    .edit(attempt, false)
                    .await
                    .map_err(|(Refusal::Denied(it) | Refusal::Failed(it))| it)?
            }
            None => {
                let (id, reason) = (attempt.id, "nobody approved this write".to_owned());
                (self.emit)(Event::Call {
                    id: id.clone(),
                    call: attempt.call,
                    ours: true,
                    parent: None,
                    arguments: json!({"path": path}),
                });
                (self.emit)(Event::CallEnded { id, outcome: Outcome::Denied(reason.clone()) });
                return Err(format!("Denied: {reason}"));
            }
        };
        let is_as_written = toolbox.masked_text(&path).await?.lines().eq(request.content.lines());
        let is_saved = toolbox.unsaved_under(&toolbox.consent.file(&path).real).await.is_empty();
        // A success has no text, and Gemini drops that of an error.
        if !(is_as_written && is_saved) {
            self.note(report.clone());
        }
        if is_as_written { Ok(()) } else { Err(report) }
    }

    /// Tickets last no longer than their call.
    pub fn end_call(&self, id: &str, call: &Call) -> Option<Outcome> {
        let mut ledger = self.ledger();
        ledger.tickets.retain(|path, _| {
            call.edits.iter().all(|it| it.path != *path)
                && call.place.as_ref().is_none_or(|it| it.path != *path)
        });
        ledger.outcomes.remove(id)
    }

    pub fn ledger(&self) -> std::sync::MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("no holder panics")
    }

    /// Nothing can mask what the agent reads by itself, so a file that repeats a secret is one.
    async fn file_on_disk(&self, path: &Path) -> File {
        let consent = &self.spec.toolbox.consent;
        let (mut file, text) = (consent.file(path), read_text_file(path, MAX_FILE_BYTES as usize));
        let passed = consent.gate().pass(&text.unwrap_or_default(), Form::Source, &[]).await;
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
            (self.emit)(Event::Trouble(format!(
                "This agent reads the disk, and so misses your unsaved changes in {}.",
                names.join(", ")
            )));
        }
    }

    fn note(&self, text: String) {
        *self.notes.lock().expect("no holder panics") += &format!("From the editor: {text}\n\n");
    }

    fn attempt(&self, id: String, call: Call) -> Attempt {
        let mut attempt = self.spec.toolbox.consent.attempt(self.spec.mode, id, call);
        attempt.turn = self.turn.clone();
        attempt
    }

    fn file_attempt(&self, tool: &str, path: &Path) -> Attempt {
        let place = Some(Place { path: path.to_owned(), line: None });
        let call = Call {
            tool: tool.to_owned(),
            target: display_path(path, &self.paths.local),
            place,
            edits: Vec::new(),
        };
        self.attempt(uuid::Uuid::new_v4().to_string(), call)
    }
}
