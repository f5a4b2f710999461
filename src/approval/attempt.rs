//! One call, on its way past the policy and the user.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use super::saved::Uncovered;
use crate::config::Settings;
use crate::context::{Gate, Passed, TextKind};
use crate::domain::{Answer, Call, Denial, Event, EventBus, Lifetime, Mode, Request, RequestKind};
use crate::platform::paths::{display_path, resolve};
use crate::platform::tasks::blocking;
use crate::policy;
use crate::policy::{Access, FileInfo, Rules, Ruling, Tool, Verdict, shell};

/// One call, with the settings and the turn in which it began.
#[derive(Clone)]
pub struct Attempt {
    pub gate: Gate,
    pub events: EventBus,
    pub id: String,
    pub call: Call,
    pub mode: Mode,
    pub settings: Arc<Settings>,
    /// The rules of the settings, with symlinks followed.
    pub(super) rules: Arc<Rules>,
    /// The secret files that the user has let this call show.
    approved: Arc<Mutex<Vec<PathBuf>>>,
    pub turn: CancellationToken,
    /// The agent says that its policy needs a person's approval for this.
    pub is_reserved: bool,
    pub leaves_sandbox: bool,
    /// Why it would leave the sandbox. It follows "since".
    pub need: Option<String>,
}

impl Attempt {
    pub fn new(
        id: String,
        call: Call,
        mode: Mode,
        turn: CancellationToken,
        gate: Gate,
        events: EventBus,
    ) -> Self {
        let settings = gate.settings.get();
        Attempt {
            rules: Arc::new(settings.rules.through_links(&gate.workspace.root, resolve)),
            approved: Arc::default(),
            is_reserved: false,
            leaves_sandbox: false,
            need: None,
            id,
            call,
            mode,
            settings,
            turn,
            gate,
            events,
        }
    }

    pub async fn verdict(&self, access: &Access) -> Verdict {
        let verdict = self.check_turn().err().map_or(self.judge(access).await, Verdict::Deny);
        let by_mode =
            || policy::decide(self.mode, &Rules::default(), &Ruling::Free, &self.call.tool, access);
        let is_saved = async || self.rules_with_saved(access).await.allow(&self.call.tool, access);
        let verdict =
            if verdict == Verdict::Ask && is_saved().await { Verdict::Run } else { verdict };
        if verdict == Verdict::Run && by_mode() == Verdict::Ask {
            self.events.emit(Event::AllowedByRule { id: self.id.clone() });
        }
        verdict
    }

    /// Whether each file that raises no concern may be read, so that a search needn't ask about those.
    pub fn reads_freely(&self) -> bool {
        self.mode != Mode::Passive
            && !(self.is_reserved
                || self.leaves_sandbox
                || self.rules.denies_reads(&self.call.tool))
            && self.gate.restrictions.get().spares_reads()
    }

    /// What the mode, the settings and the policies say.
    pub async fn judge(&self, access: &Access) -> Verdict {
        let tool = match self.call.tool.as_str() {
            name if self.settings.tools.iter().any(|it| it.name == name) => Tool::Custom(name),
            name if name.contains('-') => Tool::Mcp(name),
            _ => Tool::BuiltIn,
        };
        let ruling = match self
            .gate
            .restrictions
            .get()
            .ruling(tool, access, &self.gate.workspace.root)
            .await
        {
            Ruling::Free | Ruling::Allowed if self.is_reserved || self.leaves_sandbox => {
                Ruling::Reserved { by_name: true }
            }
            ruling => ruling,
        };
        policy::decide(self.mode, &self.rules, &ruling, &self.call.tool, access)
    }

    /// What the model may have of this call's result.
    pub async fn pass(&self, text: &str, form: TextKind) -> Passed {
        let passed = self.gate.pass(text, form, &self.approved()).await;
        passed.withheld.iter().for_each(|it| self.report(&it.why_withheld()));
        passed
    }

    pub fn approved(&self) -> Vec<PathBuf> {
        self.approved.lock().expect("no holder panics").clone()
    }

    /// Tells the user what the result lacks.
    pub fn report(&self, lack: &str) {
        self.events.warn_once(&format!("In the result of {}: {lack}.", self.call.tool));
    }

    pub fn check_turn(&self) -> Result<(), Denial> {
        if self.turn.is_cancelled() { Err(Denial::TurnEnded) } else { Ok(()) }
    }

    /// `arguments` are shown for a tool that we know nothing else about.
    pub async fn permit(
        &self,
        access: Access,
        arguments: &serde_json::Value,
    ) -> Result<(), Denial> {
        let verdict = self.verdict(&access).await;
        if let Verdict::Deny(denial) = verdict {
            return Err(denial);
        }
        let mut secrets = self.secrets_named(&access).await;
        if verdict == Verdict::Ask {
            let Uncovered { parts, rules } = self.uncovered(&access).await;
            let request = self.approval(access, arguments, &secrets).with_rules(rules.clone());
            if self.ask(Request { uncovered: parts, ..request }).await? == "remember" {
                self.remember(rules).await;
            }
        } else if verdict != Verdict::Run {
            self.ask(self.approval(access, arguments, &secrets).reserved()).await?;
        } else if matches!(access, Access::Shell { .. }) {
            secrets.retain(|it| self.rules.spell(|word| it.workspace.join(word) == it.path));
        }
        self.approved
            .lock()
            .expect("no holder panics")
            .extend(secrets.into_iter().map(|it| it.real));
        Ok(())
    }

    async fn secrets_named(&self, access: &Access) -> Vec<FileInfo> {
        let mut files = match access {
            Access::Read(file) => vec![file.clone()],
            Access::Shell { command, .. } => self.files_named(command).await,
            _ => Vec::new(),
        };
        files.retain(|it| it.secret);
        files
    }

    pub(super) async fn files_named(&self, command: &str) -> Vec<FileInfo> {
        let (workspace, settings) = (self.gate.workspace.clone(), self.settings.clone());
        let paths = shell::named_paths(command, &workspace.root);
        blocking(move || paths.iter().map(|it| workspace.file(it, &settings.secrets)).collect())
            .await
    }

    /// Whether the command names a secret file.
    pub async fn names_secret(&self, command: &str) -> bool {
        self.files_named(command).await.iter().any(|it| it.secret && it.real.exists())
    }

    pub async fn ask(&self, request: Request) -> Answer {
        self.check_turn()?;
        let call = Some((self.id.clone(), self.call.clone()));
        let answer = self.events.ask(Request { call, lifetime: Lifetime::Turn, ..request });
        self.turn.run_until_cancelled(answer).await.unwrap_or(Err(Denial::TurnEnded))
    }

    fn approval(
        &self,
        access: Access,
        arguments: &serde_json::Value,
        secrets: &[FileInfo],
    ) -> Request {
        let request = |heading: String, body| {
            let heading = match self.leaves_sandbox {
                true => format!(
                    "Leave the sandbox and {}{}",
                    heading[..1].to_lowercase(),
                    &heading[1..]
                ),
                false => heading,
            };
            let request = Request::new(RequestKind::Approval, heading, body);
            let why = self.need.as_ref().map_or(String::new(), |it| format!(", since {it}"));
            Request { heading: request.heading + &why, ..request }
        };
        let workspace = &self.gate.workspace.root;
        match access {
            Access::Read(file) | Access::Edit(file) => {
                let heading =
                    file.concern().map_or("Read".to_owned(), |it| format!("Read, although {it}"));
                let about = |path: &Path| request(heading.clone(), display_path(path, workspace));
                let folders = file.real.ancestors().skip(1).filter(|_| !file.secret);
                Request {
                    wider_scopes: folders.map(|it| about(it).scope).collect(),
                    ..about(&file.real)
                }
            }
            Access::Shell { command, directory, detached, .. } => {
                let mut how =
                    if detached { ", and keep running after Neovim quits" } else { "" }.to_owned();
                for FileInfo { path, .. } in secrets.iter().filter(|it| it.path.is_file()) {
                    how += &format!(", and let the model see {}", display_path(path, workspace));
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
