//! Three guards keep the CLI from running its own tools. Each holds without the other two.

use async_trait::async_trait;
use copilot_sdk::handler::{PermissionHandler, PermissionResult};
use copilot_sdk::hooks::{HookContext, PreToolUseInput, PreToolUseOutput, SessionHooks};
use copilot_sdk::rpc::{PermissionRulesSet, PermissionsConfigureParams};
use copilot_sdk::session_events::PermissionRule;
use copilot_sdk::{PermissionRequestData, RequestId, SessionId};

use crate::policy::Mode;

/// The core tools of every model family. Others, such as `sql`, run without asking for
/// permission, so two of the guards would miss them.
pub const OFFERED_TOOLS: [&str; 9] =
    ["view", "glob", "grep", "rg", "create", "edit", "apply_patch", "bash", "powershell"];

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

pub fn deny_rules() -> PermissionsConfigureParams {
    let rule = |kind: &str| PermissionRule { kind: kind.to_owned(), argument: None };
    let denied = ["shell", "write", "read", "url"].map(rule).into();
    PermissionsConfigureParams {
        rules: Some(PermissionRulesSet { approved: Vec::new(), denied }),
        approve_all_read_permission_requests: Some(false),
        approve_all_tool_permission_requests: Some(false),
        ..Default::default()
    }
}

pub struct Deny {
    pub mode: Mode,
    /// The names of our own tools, which the hook lets through.
    pub ours: Vec<String>,
}

#[async_trait]
impl SessionHooks for Deny {
    async fn on_pre_tool_use(
        &self,
        call: PreToolUseInput,
        _: HookContext,
    ) -> Option<PreToolUseOutput> {
        (!self.ours.contains(&call.tool_name)).then(|| PreToolUseOutput {
            permission_decision: Some("deny".to_owned()),
            permission_decision_reason: Some(self.mode.briefing().to_owned()),
            ..Default::default()
        })
    }
}

#[async_trait]
impl PermissionHandler for Deny {
    async fn handle(
        &self,
        _: SessionId,
        _: RequestId,
        _: PermissionRequestData,
    ) -> PermissionResult {
        // Without feedback the CLI ends the turn, and the user gets no answer.
        PermissionResult::reject(self.mode.briefing().to_owned())
    }
}
