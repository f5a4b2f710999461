//! Three guards stand before the CLI's own tools. Outside agent mode, each holds without the other
//! two. In agent mode the hook turns every call into a request, which the handler has decided.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use copilot_sdk::handler::{PermissionHandler, PermissionResult};
use copilot_sdk::hooks::{
    HookContext, PostToolUseInput, PostToolUseOutput, PreToolUseInput, PreToolUseOutput,
    SessionHooks,
};
use copilot_sdk::rpc::{PermissionRulesSet, PermissionsConfigureParams};
use copilot_sdk::session_events::PermissionRule;
use copilot_sdk::{PermissionRequestData, RequestId, SessionId};
use serde_json::Value;

use super::calls;
use super::tools::{Outcomes, refusal};
use super::tripwire::Tripwire;
use crate::agent::Outcome;
use crate::consent::Attempt;
use crate::policy::{Access, Mode};
use crate::tools::Toolbox;

/// The core tools of every model family. Others, such as `sql`, run without asking for
/// permission, so two of the guards would miss them.
pub const CORE_TOOLS: [&str; 9] =
    ["view", "glob", "grep", "rg", "create", "edit", "apply_patch", "bash", "powershell"];

/// What agent mode offers besides.
pub const AGENT_TOOLS: [&str; 11] = [
    "read_bash",
    "stop_bash",
    "list_bash",
    "read_powershell",
    "stop_powershell",
    "list_powershell",
    "sql",
    "task",
    "web_fetch",
    "web_search",
    "mcp:*",
];

/// Those of them that ask only if our hook makes them.
pub const UNASKED_TOOLS: [&str; 6] =
    ["list_bash", "list_powershell", "sql", "task", "web_search", "mcp:*"];

#[derive(Clone, Copy, Debug)]
pub struct Guards {
    pub rules: bool,
    pub hook: bool,
    pub handler: bool,
}

impl Default for Guards {
    fn default() -> Self {
        Guards { rules: true, hook: true, handler: true }
    }
}

/// The CLI's own file tools run in no mode, since they don't see unsaved text.
pub fn deny_rules(mode: Mode) -> PermissionsConfigureParams {
    let kinds: &[&str] =
        if mode == Mode::Agent { &["write", "read"] } else { &["write", "read", "shell", "url"] };
    let rule = |kind: &&str| PermissionRule { kind: kind.to_string(), argument: None };
    let denied = kinds.iter().map(rule).collect();
    PermissionsConfigureParams {
        rules: Some(PermissionRulesSet { approved: Vec::new(), denied }),
        approve_all_read_permission_requests: Some(false),
        approve_all_tool_permission_requests: Some(false),
        ..Default::default()
    }
}

pub struct Guard {
    pub mode: Mode,
    /// The names of our own tools, which the hook lets through.
    pub ours: Vec<String>,
    pub toolbox: Arc<Toolbox>,
    pub has_custom_agent: Arc<AtomicBool>,
    pub outcomes: Outcomes,
    pub tripwire: Arc<Tripwire>,
    /// False if the managed settings turn our hook off.
    pub has_hook: bool,
    pub fetch_leaves_sandbox: bool,
    /// The calls of this turn that have been allowed. Under a policy or a sandbox the CLI asks again.
    pub allowed: Mutex<Vec<(Attempt, Access)>>,
}

/// Stands in for the handler, to show that the other two guards hold without it.
pub struct NoGuard;

#[async_trait]
impl PermissionHandler for NoGuard {
    async fn handle(
        &self,
        _: SessionId,
        _: RequestId,
        _: PermissionRequestData,
    ) -> PermissionResult {
        PermissionResult::approve_once()
    }
}

impl Guard {
    /// Decides a request about one of the CLI's own tools.
    async fn permit(
        &self,
        id: &str,
        tool: &str,
        arguments: &Value,
        request: &Value,
    ) -> Result<(), String> {
        let consent = &self.toolbox.consent;
        let access = calls::access(tool, arguments);
        let is_reserved = request["managedApprovalRequired"] == true;
        let leaves_sandbox = request["requestSandboxBypass"] == true
            || self.fetch_leaves_sandbox && matches!(access, Access::Url(_));
        // A redirect comes under the id of the call that it leads away from.
        let is_same = |(attempt, earlier): &&(Attempt, Access)| {
            attempt.id == id
                && request["kind"] != "hook"
                && (!matches!(earlier, Access::Url(_)) || access.urls() == earlier.urls())
        };
        let earlier = self.allowed.lock().expect("no holder panics").iter().rfind(is_same).cloned();
        let (attempt, access) = match earlier {
            Some((attempt, _)) if !is_reserved && !leaves_sandbox => return attempt.check_turn(),
            Some(earlier) => earlier,
            None => {
                let call = calls::describe(tool, arguments, &consent.workspace);
                (consent.attempt(self.mode, id.to_owned(), call), access)
            }
        };
        let attempt = Attempt { is_reserved, leaves_sandbox, ..attempt };
        attempt.permit(access.clone(), arguments).await?;
        let mut allowed = self.allowed.lock().expect("no holder panics");
        allowed.retain(|it| it.0.check_turn().is_ok());
        allowed.push((attempt, access));
        Ok(())
    }
}

#[async_trait]
impl SessionHooks for Guard {
    async fn on_post_tool_use(
        &self,
        _: PostToolUseInput,
        _: HookContext,
    ) -> Option<PostToolUseOutput> {
        self.tripwire.check().await;
        None
    }

    async fn on_pre_tool_use(
        &self,
        PreToolUseInput { tool_name, .. }: PreToolUseInput,
        _: HookContext,
    ) -> Option<PreToolUseOutput> {
        self.tripwire.check().await;
        let is_asked = self.mode == Mode::Agent || self.runs_early(&tool_name);
        (is_asked || !self.ours.contains(&tool_name)).then(|| PreToolUseOutput {
            permission_decision: Some(if is_asked { "ask" } else { "deny" }.into()),
            permission_decision_reason: Some(self.mode.briefing().to_owned()),
            ..Default::default()
        })
    }
}

#[async_trait]
impl PermissionHandler for Guard {
    /// A rejection needs feedback, or else the CLI ends the turn and the user gets no answer.
    async fn handle(
        &self,
        _: SessionId,
        _: RequestId,
        data: PermissionRequestData,
    ) -> PermissionResult {
        // These are the arguments that will run, after any hook of the user's has changed them.
        let request = &data.extra["permissionRequest"];
        let (tool, arguments) = calls::requested(request);
        let id = data.tool_call_id.unwrap_or_default();
        if self.ours.contains(&tool) {
            // A subagent has a list of tools too.
            let is_subagents = !request["_permissionRequestSessionId"].is_null();
            if self.runs_early(&tool) && !is_subagents && request["kind"] == "hook" {
                let outcome = self.run(&id, &tool, arguments).await;
                self.record(id, outcome).await;
            }
            return PermissionResult::approve_once();
        } else if self.mode != Mode::Agent {
            return PermissionResult::reject(self.mode.briefing().to_owned());
        }
        // A subagent in the background would outlive the turn that its requests belong to.
        let outcome = if tool == "task" && arguments["mode"] == "background" {
            Outcome::Failed("a subagent can't run in the background here. Use sync mode".to_owned())
        } else {
            let answer = self.permit(&id, &tool, &arguments, request).await;
            answer.map_or_else(Outcome::Denied, |()| Outcome::Running)
        };
        let result =
            refusal(&outcome).map_or_else(PermissionResult::approve_once, PermissionResult::reject);
        self.record(id, outcome).await;
        result
    }
}
