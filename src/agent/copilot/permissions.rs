//! Decides the CLI's requests about its own tools.

use copilot_sdk::handler::PermissionResult;
use serde_json::Value;

use super::calls;
use super::guards::Guard;
use super::tools::refusal;
use crate::approval::Attempt;
use crate::domain::{Denial, Event, Mode, Outcome};
use crate::policy::Access;

const OUT_OF_ORDER: &str =
    "it was not run, since it would have started before the edits above it. Call it again.";

impl Guard {
    pub async fn decide(
        &self,
        id: String,
        tool: &str,
        arguments: &Value,
        request: &Value,
    ) -> PermissionResult {
        if self.has_only_met_a_secret(&id, request).await {
            // The model gets what the command printed.
            return PermissionResult::user_not_available();
        }
        let is_first =
            request["kind"] == "hook" && request["_permissionRequestSessionId"].is_null();
        let is_shell = matches!(tool, "bash" | "powershell");
        if is_first && is_shell {
            self.replies.reach(&id).await;
        }
        let outcome = match is_first && !self.release_edits_now().await && is_shell {
            true => Outcome::Failed(OUT_OF_ORDER.to_owned()),
            false => self
                .permit(&id, tool, arguments, request)
                .await
                .map_or_else(Outcome::Denied, |()| Outcome::Running),
        };
        let result =
            refusal(&outcome).map_or_else(PermissionResult::approve_once, PermissionResult::reject);
        self.record(id, outcome);
        result
    }

    /// The arguments with which a command of auto mode asks to leave the sandbox, if it has to.
    pub async fn through_door(&self, tool: &str, mut arguments: Value) -> Option<Value> {
        let link = self.link().filter(|_| {
            tool == "bash" && arguments["detach"] != true && !*self.spec.turn.only_plans.get()
        })?;
        let confinement = link.governance.confinement.as_ref()?;
        let command = arguments["command"].as_str()?;
        let attempt =
            self.spec.attempt(String::new(), calls::describe(tool, &arguments, self.spec.root()));
        confinement.prepare(&link, &attempt, command).await.ok()?;
        let line = confinement.through_door(&link, command).await?;
        if let Some(id) = self.replies.reach_command(command).await {
            self.release_edits_now().await.then_some(())?;
            self.replies.note_command(&id);
            self.record(id, Outcome::Running);
        }
        arguments["command"] = line.into();
        Some(arguments)
    }

    /// After this command, or else after them all.
    pub async fn clear_up(&self, id: Option<&str>) {
        if let Some(link) = self.link()
            && let Some(confinement) = &link.governance.confinement
            && confinement.is_watching().await
        {
            let runs = async || super::tasks::list(&link).await.is_ok_and(|it| !it.is_empty());
            let goes_on = id.is_none() && runs().await;
            if id.is_none() {
                confinement.approve(&self.spec.toolbox.editing.saved_by_user().await).await;
            }
            let warnings =
                confinement.clear_up(id, goes_on, self.spec.root(), self.spec.state()).await;
            self.spec.events.emit_all(warnings.into_iter().map(Event::Warning));
        }
    }

    /// As `grep -r` does. The CLI then offers to run it again outside, which nobody wants.
    async fn has_only_met_a_secret(&self, id: &str, request: &Value) -> bool {
        let Some(link) = self.link().filter(|_| request["requestSandboxBypass"] == true) else {
            return false;
        };
        let earlier = self
            .allowed
            .lock()
            .expect("no holder panics")
            .iter()
            .rfind(|it| it.0.id == id)
            .cloned();
        let (Some(confinement), Some((attempt, Access::Shell { command, .. }))) =
            (&link.governance.confinement, earlier)
        else {
            return false;
        };
        request["requestSandboxBypassReason"].as_str().is_some_and(|it| it.contains("denied path"))
            && confinement.need_of(&command).await.is_none()
            && !attempt.names_secret(&command).await
    }

    async fn permit(
        &self,
        id: &str,
        tool: &str,
        arguments: &Value,
        request: &Value,
    ) -> Result<(), Denial> {
        let access = match calls::access(tool, arguments, self.spec.root()) {
            // Each call of a subagent is decided by itself.
            _ if self.spec.mode == Mode::Auto && matches!(tool, "task" | "list_bash") => {
                Access::Bookkeeping
            }
            access => access,
        };
        let is_reserved = request["managedApprovalRequired"] == true;
        // A redirect comes under the id of the call that it leads away from.
        let is_same = |(attempt, earlier): &&(Attempt, Access)| {
            attempt.id == id
                && request["kind"] != "hook"
                && (!matches!(earlier, Access::Url(_)) || access.urls() == earlier.urls())
        };
        let earlier = self.allowed.lock().expect("no holder panics").iter().rfind(is_same).cloned();
        let is_fetch = matches!(earlier.as_ref().map_or(&access, |it| &it.1), Access::Url(_));
        let leaves_sandbox =
            request["requestSandboxBypass"] == true || self.fetch_leaves_sandbox && is_fetch;
        let (mut attempt, mut access) = match earlier {
            Some((attempt, _)) if !is_reserved && !leaves_sandbox => return attempt.check_turn(),
            Some(earlier) => earlier,
            None => {
                let call = calls::describe(tool, arguments, self.spec.root());
                (self.spec.attempt(id.to_owned(), call), access)
            }
        };
        attempt.is_reserved = is_reserved;
        attempt.leaves_sandbox = leaves_sandbox;
        let link = self.link();
        let confinement =
            link.as_ref().and_then(|link| Some((link, link.governance.confinement.as_ref()?)));
        if let (Some((link, confinement)), Access::Shell { command, is_confined, .. }) =
            (confinement, &mut access)
        {
            if leaves_sandbox {
                let known = confinement.need_of(command).await.map(|it| format!("it needs {it}"));
                attempt.need = known.or_else(|| reason(request));
            } else {
                let walls = confinement.prepare(link, &attempt, command).await;
                *is_confined = walls.is_ok();
                attempt.need = walls.err();
            }
        }
        attempt.permit(access.clone(), arguments).await?;
        if matches!(access, Access::Shell { .. }) {
            if let Some((_, confinement)) = confinement {
                confinement.watch(id, self.spec.root(), !leaves_sandbox).await;
            }
            self.spec.toolbox.editing.before_command(id, &self.replies.note_command(id)).await;
        }
        let mut allowed = self.allowed.lock().expect("no holder panics");
        allowed.retain(|it| it.0.check_turn().is_ok());
        allowed.push((attempt, access));
        Ok(())
    }
}

/// Why the CLI offers to leave the sandbox, to follow "since".
fn reason(request: &Value) -> Option<String> {
    let text = request["requestSandboxBypassReason"].as_str()?;
    let first = text.split(". ").next()?.trim_end_matches('.').replacen("The ", "the ", 1);
    Some(if text.contains("already ran") { format!("{first} (it starts over)") } else { first })
}
