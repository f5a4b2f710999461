//! Puts each call before the policy, and before the user where the policy says to ask.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use ring::digest;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::agent::{Answer, Call, Event, Pending, Request, RequestKind, Tenure, visible};
use crate::context::{Form, Gate, Inventory, Passed, Workspace, display_path, resolve};
use crate::conversation::Input;
use crate::policy::{self, Access, File, Mode, Rules, Ruling, Tool, Verdict, shell};
use crate::restrictions::Restrictions;
use crate::settings::Settings;

pub const TURN_ENDED: &str = "the turn was stopped";

/// One chat's way to its user.
pub struct Consent {
    pub workspace: PathBuf,
    /// The folder for what we store.
    pub state: PathBuf,
    pub bounds: Arc<Workspace>,
    inventory: Arc<Inventory>,
    settings: Mutex<Arc<Settings>>,
    restrictions: Mutex<Arc<Restrictions>>,
    turn: Mutex<CancellationToken>,
    post: Box<dyn Fn(Input) + Send + Sync>,
}

/// Files of a repository that would run something.
#[derive(Default)]
pub struct Claim {
    /// Names and contents, in a fixed order.
    pub files: Vec<(String, Vec<u8>)>,
    /// What would run.
    pub summary: Vec<String>,
}

/// One call, with the settings and the turn in which it began.
#[derive(Clone)]
pub struct Attempt {
    pub consent: Arc<Consent>,
    pub id: String,
    pub call: Call,
    pub mode: Mode,
    pub settings: Arc<Settings>,
    /// Those of the settings, with symlinks followed.
    rules: Arc<Rules>,
    /// The secret files that the user has let this call show.
    approved: Arc<Mutex<Vec<PathBuf>>>,
    pub turn: CancellationToken,
    /// The agent says that its policy needs a person's approval for this.
    pub is_reserved: bool,
    pub leaves_sandbox: bool,
}

impl Consent {
    pub fn new(
        workspace: PathBuf,
        state: &Path,
        settings: Arc<Settings>,
        post: impl Fn(Input) + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Consent {
            bounds: Arc::new(Workspace::new(workspace.clone(), state)),
            inventory: Arc::default(),
            workspace,
            state: state.to_owned(),
            settings: Mutex::new(settings),
            restrictions: Mutex::default(),
            turn: Mutex::default(),
            post: Box::new(post),
        })
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.lock().expect("no holder panics").clone()
    }

    /// So that a new rule or secret pattern holds from the next call on.
    pub fn update(&self, settings: Arc<Settings>) {
        *self.settings.lock().expect("no holder panics") = settings;
    }

    /// Known once the session has connected.
    pub(crate) fn restrictions(&self) -> Arc<Restrictions> {
        self.restrictions.lock().expect("no holder panics").clone()
    }

    pub(crate) fn restrict(&self, restrictions: Restrictions) {
        *self.restrictions.lock().expect("no holder panics") = Arc::new(restrictions);
    }

    pub fn gate(&self) -> Gate {
        Gate {
            workspace: self.bounds.clone(),
            inventory: self.inventory.clone(),
            settings: self.settings(),
            restrictions: self.restrictions(),
        }
    }

    /// Finds the secret values now, so that the first prompt doesn't wait for that.
    pub fn take_stock(&self) {
        let gate = self.gate();
        tokio::task::spawn_blocking(move || gate.inventory.values(&gate.workspace, &gate.settings));
    }

    /// Cancelled when the turn under way ends.
    pub fn turn(&self) -> CancellationToken {
        self.turn.lock().expect("no holder panics").clone()
    }

    /// Calls that have begun can't ask or run in a later turn.
    pub fn end_turn(&self) {
        std::mem::take(&mut *self.turn.lock().expect("no holder panics")).cancel();
    }

    pub fn attempt(self: &Arc<Self>, mode: Mode, id: String, call: Call) -> Attempt {
        Attempt {
            consent: self.clone(),
            id,
            call,
            mode,
            rules: Arc::new(self.settings().rules.through_links(&self.workspace, resolve)),
            approved: Arc::default(),
            settings: self.settings(),
            turn: self.turn(),
            is_reserved: false,
            leaves_sandbox: false,
        }
    }

    pub fn emit(&self, event: Event) {
        (self.post)(Input::Agent(event));
    }

    /// The chat shows each text only once.
    pub fn warn(&self, text: &str) {
        self.emit(Event::Warning(visible(text)));
    }

    pub async fn ask(&self, request: Request) -> Answer {
        let (reply, answer) = oneshot::channel();
        (self.post)(Input::Pending(Pending { request, reply }));
        answer.await.unwrap_or(Err("the chat was closed".to_owned()))
    }

    /// Asks, unless the user has trusted these very files in this workspace before.
    pub async fn trust(&self, heading: &str, claim: &Claim, tenure: Tenure) -> Result<(), String> {
        // It holds an empty file for each fingerprint.
        let trusted = self.state.join("trust");
        let record = trusted.join(claim.fingerprint(&self.workspace));
        if !record.exists() {
            let request =
                Request::new(RequestKind::Trust, heading.to_owned(), claim.summary.join("\n"));
            self.ask(Request { tenure, ..request }).await?;
            if let Err(error) = crate::state::private_folder(&trusted).and(fs::write(record, "")) {
                let folder = trusted.display();
                self.warn(&format!(
                    "Can't write in {folder}: {error}. Trust will be asked for again."
                ));
            }
        }
        Ok(())
    }

    pub fn file(&self, path: &Path) -> File {
        self.bounds.file(path, &self.settings().secrets)
    }
}

impl Claim {
    pub fn fingerprint(&self, workspace: &Path) -> String {
        let mut hash = digest::Context::new(&digest::SHA256);
        let files = self.files.iter().flat_map(|(name, content)| [name.as_bytes(), content]);
        for piece in [workspace.as_os_str().as_encoded_bytes()].into_iter().chain(files) {
            hash.update(&(piece.len() as u64).to_le_bytes());
            hash.update(piece);
        }
        hash.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl Attempt {
    pub async fn verdict(&self, access: &Access) -> Verdict {
        let tool = match self.call.tool.as_str() {
            name if self.settings.tools.iter().any(|it| it.name == name) => Tool::Custom(name),
            name if name.contains('-') => Tool::Mcp(name),
            _ => Tool::BuiltIn,
        };
        let ruling =
            match self.consent.restrictions().ruling(tool, access, &self.consent.workspace).await {
                Ruling::Free | Ruling::Allowed if self.is_reserved || self.leaves_sandbox => {
                    Ruling::Reserved { by_name: true }
                }
                ruling => ruling,
            };
        let decide =
            |rules, ruling| policy::decide(self.mode, rules, ruling, &self.call.tool, access);
        let verdict =
            self.check_turn().map_or_else(Verdict::Deny, |()| decide(&self.rules, &ruling));
        if verdict == Verdict::Run && decide(&Rules::default(), &Ruling::Free) == Verdict::Ask {
            self.consent.emit(Event::AllowedByRule { id: self.id.clone() });
        }
        verdict
    }

    /// What the model may have of this call's result.
    pub async fn pass(&self, text: &str, form: Form) -> Passed {
        let approved = self.approved.lock().expect("no holder panics").clone();
        let passed = self.consent.gate().pass(text, form, &approved).await;
        passed.withheld.iter().for_each(|it| self.report(&it.why_withheld()));
        passed
    }

    /// Tells the user what the result lacks.
    pub fn report(&self, lack: &str) {
        self.consent.warn(&format!("In the result of {}: {lack}.", self.call.tool));
    }

    pub fn check_turn(&self) -> Result<(), String> {
        if self.turn.is_cancelled() { Err(TURN_ENDED.to_owned()) } else { Ok(()) }
    }

    /// `arguments` are shown for a tool that we know nothing else about.
    pub async fn permit(
        &self,
        access: Access,
        arguments: &serde_json::Value,
    ) -> Result<(), String> {
        let request = match self.verdict(&access).await {
            Verdict::Run => None,
            Verdict::Deny(reason) => return Err(reason),
            Verdict::Ask => Some(self.approval(access.clone(), arguments)),
            Verdict::AskPerson { .. } => Some(self.approval(access.clone(), arguments).reserved()),
        };
        let was_asked = request.is_some();
        if let Some(request) = request {
            self.ask(request).await?;
        }
        let named = match access {
            Access::Read(file) => vec![file],
            Access::Shell { command, .. } => {
                let workspace = &self.consent.workspace;
                let is_meant = |path: &PathBuf| {
                    was_asked || self.rules.spell(|word| workspace.join(word) == *path)
                };
                shell::named_paths(&command, workspace)
                    .into_iter()
                    .filter(is_meant)
                    .map(|it| self.consent.file(&it))
                    .collect()
            }
            _ => Vec::new(),
        };
        self.approved
            .lock()
            .expect("no holder panics")
            .extend(named.into_iter().filter(|it| it.secret).map(|it| it.real));
        Ok(())
    }

    pub async fn ask(&self, request: Request) -> Answer {
        self.check_turn()?;
        let call = Some((self.id.clone(), self.call.clone()));
        let answer = self.consent.ask(Request { call, tenure: Tenure::Turn, ..request });
        self.turn.run_until_cancelled(answer).await.unwrap_or(Err(TURN_ENDED.to_owned()))
    }

    fn approval(&self, access: Access, arguments: &serde_json::Value) -> Request {
        let request = |heading: String, body| {
            let heading = match self.leaves_sandbox {
                true => format!(
                    "Leave the sandbox and {}{}",
                    heading[..1].to_lowercase(),
                    &heading[1..]
                ),
                false => heading,
            };
            Request::new(RequestKind::Approval, heading, body)
        };
        let workspace = &self.consent.workspace;
        match access {
            Access::Read(file) | Access::Edit(file) => request(
                file.concern().map_or("Read".to_owned(), |it| format!("Read, although {it}")),
                display_path(&file.real, workspace),
            ),
            Access::Shell { command, directory, detached } => {
                let mut how =
                    if detached { ", and keep running after Neovim quits" } else { "" }.to_owned();
                let named = shell::named_paths(&command, workspace).into_iter();
                let secrets = named.filter(|it| it.is_file() && self.consent.file(it).secret);
                for path in secrets {
                    how += &format!(", and let the model see {}", display_path(&path, workspace));
                }
                request(
                    format!(
                        "Run in {}{how}",
                        directory.map_or(workspace.clone(), |it| workspace.join(it)).display()
                    ),
                    command,
                )
            }
            Access::Url(url) => request("Fetch".to_owned(), url),
            Access::Question | Access::Bookkeeping | Access::Other => {
                let request =
                    request(format!("Use the tool {}", self.call.tool), format!("{arguments:#}"));
                Request { scope: request.heading.clone(), ..request }
            }
        }
    }
}
