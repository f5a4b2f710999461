//! Decides what an agent asks to do during one turn.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use futures::future::join_all;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::calls::PathMap;
use super::files::WritePermit;
use super::filter::Filter;
use super::interruption::Interruption;
use super::profiles::{AtRefusal, Profile, Search, Shown};
use super::{calls, editor_tools};
use crate::agent::SessionSpec;
use crate::approval::Attempt;
use crate::context::{Passed, TextKind};
use crate::domain::{Call, Denial, Event, Mode, Outcome, Request, RequestKind};
use crate::host::MAX_FILE_BYTES;
use crate::platform::paths::display_path;
use crate::platform::tasks::blocking;
use crate::platform::text::read_text_file;
use crate::policy::values::count_masks;
use crate::policy::{Access, FileInfo, Verdict};
use crate::tools::{Refusal, delicate_files};

pub struct TurnServer {
    pub spec: SessionSpec,
    pub paths: PathMap,
    pub is_bound: bool,
    pub profile: &'static Profile,
    pub filter: Option<Arc<Filter>>,
    /// The secret files that the user has let each command show.
    pub shown: tokio::sync::Mutex<HashMap<String, Vec<PathBuf>>>,
    pub turn: CancellationToken,
    pub interruption: Interruption,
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
    pub served: HashMap<PathBuf, String>,
    pub write_permits: HashMap<PathBuf, WritePermit>,
    /// An agent may end its turn at a refusal.
    pub has_refused: bool,
}

impl TurnServer {
    /// None if the request gets neither answer.
    pub async fn permit(&self, id: String, call: Value) -> Option<bool> {
        if self.interruption.has_happened() {
            return None;
        }
        self.interruption.wait_for(&id, false);
        let attempt = self.attempt(id.clone(), self.paths.describe(&call, self.profile));
        let name = attempt.call.to_string();
        let (outcome, is_allowed) = match self.decide(attempt, &call).await {
            Ok(decided) => decided,
            Err(refusal) => (refusal.into(), false),
        };
        let interrupts = !is_allowed && self.explain(&name, &outcome);
        self.ledger().outcomes.insert(id.clone(), outcome);
        if is_allowed {
            self.interruption.wait_for(&id, true);
            return Some(true);
        }
        self.interruption.release(&id);
        if interrupts {
            self.turn.run_until_cancelled(self.interruption.interrupt()).await;
            return None;
        }
        self.ledger().has_refused = true;
        Some(false)
    }

    /// Notes what a plain "no" would not tell the model. Returns whether to interrupt the agent for that.
    fn explain(&self, call: &str, outcome: &Outcome) -> bool {
        let at_refusal = self.profile.at_refusal;
        match outcome {
            Outcome::Ran(report) => {
                self.note(format!(
                    "Your call ({call}) was not refused. The editor has applied it as the user accepted it, \
                     and stopped your own write. Do not repeat it.\n{report}"
                ));
                true
            }
            Outcome::Denied(Denial::Mode(_) | Denial::TurnEnded) => false,
            Outcome::Denied(Denial::User(None)) if at_refusal != AtRefusal::EndsTurn => false,
            Outcome::Denied(reason) => {
                self.note(format!("{call} was denied {reason}"));
                at_refusal != AtRefusal::Unknown
            }
            Outcome::Running | Outcome::Failed(_) => false,
        }
    }

    /// Runs one of the editor's tools, which asks the policy about each file.
    pub async fn run_tool(&self, tool: &str, arguments: Value) -> Outcome {
        let target = arguments["path"].as_str().unwrap_or_default().to_owned();
        let call = Call { tool: tool.to_owned(), target, only_reads: true, ..Call::default() };
        let attempt = self.attempt(uuid::Uuid::new_v4().to_string(), call);
        self.spec.toolbox.call(attempt, arguments).await
    }

    async fn decide(&self, attempt: Attempt, call: &Value) -> Result<(Outcome, bool), Refusal> {
        let locations = self.paths.locations(call);
        let title = call["title"].as_str().unwrap_or_default();
        attempt.check_turn()?;
        if !attempt.call.edits.is_empty() {
            return self.review(attempt, call).await;
        } else if editor_tools::called_by(call).is_some() {
            return match attempt.mode {
                Mode::Passive => Err(Denial::Mode(Mode::Passive).into()),
                _ => Ok((Outcome::Running, true)),
            };
        } else if call["kind"] == "switch_mode" {
            let request =
                Request::new(RequestKind::Approval, title.to_owned(), calls::output(call));
            attempt.ask(request.reserved()).await?;
            return Ok((Outcome::Running, true));
        } else if let Some(search) = (self.profile.search)(call).filter(|_| self.is_bound) {
            return Ok(self.search(attempt, search).await.map(|()| (Outcome::Running, true))?);
        }
        let command = calls::command(call).filter(|_| call["kind"] != "other");
        let kind =
            if command.is_some() { "execute" } else { call["kind"].as_str().unwrap_or_default() };
        let accesses = match kind {
            "read" | "search" if !locations.is_empty() => {
                join_all(locations.iter().map(async |it| Access::Read(self.file_on_disk(it).await)))
                    .await
            }
            "execute" => vec![Access::Shell {
                command: command.unwrap_or(title.to_owned()),
                directory: self.paths.directory(call, self.profile),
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
        if !matches!(kind, "read" | "search" | "fetch") {
            self.spec.toolbox.editing.before_command(&attempt.id, &attempt.id).await;
        }
        if kind == "execute" {
            self.filter_output(&attempt).await?;
        } else if kind == "edit" {
            self.ledger()
                .write_permits
                .extend(locations.into_iter().map(|path| (path, WritePermit::Unseen)));
        }
        Ok((Outcome::Running, true))
    }

    /// An agent may ask for several commands before it starts one, so the script covers all that are open.
    async fn filter_output(&self, attempt: &Attempt) -> Result<(), Denial> {
        let Some(filter) = self.filter.clone() else { return Ok(()) };
        let mut shown = self.shown.lock().await;
        shown.retain(|id, _| self.ledger().outcomes.get(id) == Some(&Outcome::Running));
        shown.insert(attempt.id.clone(), attempt.approved());
        let files: Vec<_> = shown.values().flatten().cloned().collect();
        let gate = attempt.gate.clone();
        blocking(move || filter.write(&gate, &files)).await.map_err(|error| {
            Denial::other(format!("the script that masks its output can't be written ({error})"))
        })
    }

    /// Tells the user what the filter took out of an ended command's output.
    pub fn report_withheld(&self, id: &str, call: &Value) {
        if self.filter.is_some() && call["kind"] == "execute" {
            let attempt = self.attempt(id.to_owned(), self.paths.describe(call, self.profile));
            let output = calls::output(call);
            Passed::notes_in(&output).for_each(|note| attempt.report(note));
            if count_masks(&output) > 0 {
                attempt.gate.note_mask();
            }
        }
    }

    /// A search that can't leave a file out is a read of every file in its reach.
    async fn search(
        &self,
        attempt: Attempt,
        Search { mut folders, shows }: Search,
    ) -> Result<(), Denial> {
        folders.extend(folders.is_empty().then(PathBuf::new));
        for path in &mut folders {
            let folder = attempt.gate.file(&self.paths.to_local(path)).await;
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

    /// Write permits last no longer than their call.
    pub fn end_call(&self, id: &str, call: &Call) -> Option<Outcome> {
        self.interruption.release(id);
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

    pub fn note(&self, text: String) {
        *self.notes.lock().expect("no holder panics") += &format!("From the editor: {text}\n\n");
    }

    pub fn attempt(&self, id: String, call: Call) -> Attempt {
        let mut attempt = self.spec.attempt(id, call);
        if !self.is_bound {
            attempt.mode = Mode::Agent;
        }
        attempt.turn = self.turn.clone();
        attempt
    }
}
