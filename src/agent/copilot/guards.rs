//! Three guards stand before the CLI's own tools. Outside agent mode, each holds without the other
//! two. In agent mode the hook turns every call into a request, which the handler has decided.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use async_trait::async_trait;
use copilot_sdk::handler::{PermissionHandler, PermissionResult};
use copilot_sdk::hooks::{
    HookContext, PostToolUseFailureInput, PostToolUseFailureOutput, PostToolUseInput,
    PostToolUseOutput, PreToolUseInput, PreToolUseOutput, SessionHooks,
};
use copilot_sdk::rpc::{PermissionRulesSet, PermissionsConfigureParams};
use copilot_sdk::session_events::PermissionRule;
use copilot_sdk::{PermissionRequestData, RequestId, SessionId};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::background::Reported;
use super::briefing::briefing;
use super::link::SessionLink;
use super::replies::Replies;
use super::tools::Outcomes;
use super::{calls, results};
use crate::agent::SessionSpec;
use crate::agent::supervisor::STOP_LIMIT;
use crate::approval::Attempt;
use crate::context::TextKind;
use crate::domain::{Attachment, Call, Event, Mode};
use crate::platform::os::{SHELL, Shell};
use crate::policy::Access;

/// The core tools of every model family. Others, such as `sql`, run without asking for
/// permission, so two of the guards would miss them.
pub const CORE_TOOLS: [&str; 9] =
    ["view", "glob", "grep", "rg", "create", "edit", "apply_patch", "bash", "powershell"];

/// What agent mode offers besides.
pub const AGENT_TOOLS: [&str; 14] = [
    "read_bash",
    "stop_bash",
    "list_bash",
    "read_powershell",
    "stop_powershell",
    "list_powershell",
    "sql",
    "task",
    "read_agent",
    "list_agents",
    "write_agent",
    "web_fetch",
    "web_search",
    "mcp:*",
];

/// The tools of agent mode that ask only if our hook makes them.
pub const UNASKED_TOOLS: [&str; 9] = [
    "list_bash",
    "list_powershell",
    "sql",
    "task",
    "read_agent",
    "list_agents",
    "write_agent",
    "web_search",
    "mcp:*",
];

pub const NO_SUCH_TOOL: &str = "there is no such tool. Use one of those that you were given";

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
        if mode.acts() { &["write", "read"] } else { &["write", "read", "shell", "url"] };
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
    pub spec: SessionSpec,
    /// The names of our own tools, which the hook lets through.
    pub ours: Vec<String>,
    pub has_custom_agent: AtomicBool,
    pub outcomes: Outcomes,
    /// The CLI holds its sessions' handlers, and must still end with its last session.
    pub link: OnceLock<Weak<SessionLink>>,
    pub reported: Reported,
    /// The last round of calls has to leave the history.
    pub has_leak: AtomicBool,
    /// The MCP servers that only a custom agent has.
    pub agents_servers: Vec<String>,
    /// False if the managed settings turn our hook off.
    pub has_hook: bool,
    pub fetch_leaves_sandbox: bool,
    /// The calls of this turn that have been allowed. Under a policy or a sandbox the CLI asks again.
    pub allowed: Mutex<Vec<(Attempt, Access)>>,
    pub replies: Replies,
    /// The edits that wait to be reviewed with others, each with its turn and id.
    pub held_edits: tokio::sync::Mutex<Vec<(CancellationToken, String, Call)>>,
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
    pub fn link(&self) -> Option<Arc<SessionLink>> {
        self.link.get()?.upgrade()
    }

    /// The attempt knows which secret files the user has let the call show.
    fn attempt_of(&self, tool: &str, arguments: &Value) -> Attempt {
        let allowed = self.allowed.lock().expect("no holder panics");
        let call = calls::describe(tool, arguments, self.spec.root());
        let found = allowed.iter().rfind(|it| it.0.call == call).map(|it| it.0.clone());
        found.unwrap_or_else(|| self.spec.attempt(String::new(), call))
    }

    /// The hook also fires for a name that the model has made up.
    async fn exists(&self, tool: &str) -> bool {
        let is_shell = tool == if SHELL == Shell::PowerShell { "powershell" } else { "bash" };
        if is_shell
            || self.ours.iter().any(|it| it == tool)
            || self.agents_servers.iter().any(|it| tool.starts_with(&format!("{it}-")))
        {
            return true;
        }
        let Some(link) = self.link() else { return true };
        let offered = link
            .call("list its tools", "session.tools.getCurrentMetadata", json!({}))
            .await
            .unwrap_or_default();
        // A subagent may have what a custom agent's list hides.
        let may_be_hidden = self.has_custom_agent.load(Ordering::Relaxed)
            && (tool.contains('-') || AGENT_TOOLS.contains(&tool));
        may_be_hidden
            || offered["tools"].as_array().is_none_or(|all| all.iter().any(|it| it["name"] == tool))
    }
}

#[async_trait]
impl SessionHooks for Guard {
    async fn on_post_tool_use(
        &self,
        PostToolUseInput { tool_name, tool_args, tool_result: mut result, .. }: PostToolUseInput,
        _: HookContext,
    ) -> Option<PostToolUseOutput> {
        self.reported.note(&result);
        let text = result["textResultForLlm"].as_str()?;
        let screened = match self.ours.contains(&tool_name) {
            true => results::unspill(text, self.spec.state()).await?,
            false => results::screen(self.attempt_of(&tool_name, &tool_args), text).await,
        };
        if screened == text {
            return None;
        }
        result["sessionLog"] = screened.clone().into();
        result["textResultForLlm"] = screened.into();
        result.as_object_mut()?.retain(|key, value| {
            key != "structuredContent" && (key != "contents" || value[0]["type"] == "shell_exit")
        });
        Some(PostToolUseOutput { modified_result: Some(result), ..Default::default() })
    }

    /// No hook can change a failure's text. So one that holds a secret must not be sent at all.
    async fn on_post_tool_use_failure(
        &self,
        PostToolUseFailureInput { tool_name, tool_args, error, .. }: PostToolUseFailureInput,
        _: HookContext,
    ) -> Option<PostToolUseFailureOutput> {
        let attempt = self.attempt_of(&tool_name, &tool_args);
        let withheld = match self.ours.contains(&tool_name) {
            true => Vec::new(),
            false => attempt.pass(&error, TextKind::Output).await.withheld,
        };
        let Some(Attachment { name: source, .. }) = withheld.first() else {
            // Of a long error the model would get only the start. The CLI cuts this text too, at 10 KB.
            let end = (error.len() > results::SPILL_BYTES).then(|| {
                &error[error.floor_char_boundary(error.len() - results::SPILL_BYTES / 2)..]
            });
            let additional_context = end.map(|it| format!("The error ends:\n{it}"));
            return Some(PostToolUseFailureOutput { additional_context });
        };
        self.has_leak.store(true, Ordering::Relaxed);
        attempt.events.emit(Event::Halt(format!(
            "Stopped: the error of {tool_name} quotes {source}, and can't be sent without it. The model has not seen that call."
        )));
        // The CLI goes on when this returns, and drops it on the stop.
        tokio::time::sleep(STOP_LIMIT).await;
        None
    }

    async fn on_pre_tool_use(
        &self,
        PreToolUseInput { tool_name, tool_args, .. }: PreToolUseInput,
        _: HookContext,
    ) -> Option<PreToolUseOutput> {
        if self.spec.mode.acts() && !self.exists(&tool_name).await {
            let decision = Some("deny".to_owned());
            let reason = Some(NO_SUCH_TOOL.to_owned());
            return Some(PreToolUseOutput {
                permission_decision: decision,
                permission_decision_reason: reason,
                ..Default::default()
            });
        }
        // The CLI ignores new arguments that come with a decision. Until the user lets it out, that line only fails.
        if let Some(arguments) = self.through_door(&tool_name, tool_args).await {
            return Some(PreToolUseOutput { modified_args: Some(arguments), ..Default::default() });
        }
        let is_asked = self.spec.mode.acts() || self.runs_early(&tool_name);
        (is_asked || !self.ours.contains(&tool_name)).then(|| PreToolUseOutput {
            permission_decision: Some(if is_asked { "ask" } else { "deny" }.into()),
            permission_decision_reason: Some(briefing(self.spec.mode).to_owned()),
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
                self.spec.turn.after_stop(self.run_early(id, &tool, arguments)).await;
            }
            return PermissionResult::approve_once();
        } else if !self.spec.mode.acts() {
            return PermissionResult::reject(briefing(self.spec.mode).to_owned());
        }
        self.spec.turn.after_stop(self.decide(id, &tool, &arguments, request)).await
    }
}
