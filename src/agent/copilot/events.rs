//! The CLI's session events, in our vocabulary.

use std::collections::HashSet;
use std::mem;
use std::path::PathBuf;

use copilot_sdk::SessionEvent;
use serde_json::Value;

use super::failures::{Credentials, compaction_failure};
use super::guards::NO_SUCH_TOOL;
use super::tools::{DENIED, Outcomes};
use super::{calls, failures};
use crate::domain::{
    ContextUsage, Denial, Event, ModelChoice, Outcome, Remedy, Stream, TextChunk, TokensUsed,
};

pub struct Translator {
    workspace: PathBuf,
    /// The names of the tools that we run.
    pub ours: Vec<String>,
    pub outcomes: Outcomes,
    /// A terminal decides what runs, and sends prompts too.
    is_attached: bool,
    /// The prompt that we sent, until the CLI reports it.
    pub sent: Option<String>,
    pub credentials: Credentials,
    /// At a weekly limit the CLI switches to the `auto` model.
    pub switches_to_auto: bool,
    /// The last request to the model, if it failed.
    failed_call: Value,
    /// Under load the CLI repeats events, even past the end of their turn.
    seen: HashSet<String>,
    seen_last_turn: HashSet<String>,
}

impl Translator {
    pub fn new(workspace: PathBuf, is_attached: bool) -> Self {
        Translator {
            workspace,
            is_attached,
            sent: None,
            credentials: Credentials::default(),
            switches_to_auto: false,
            failed_call: Value::Null,
            ours: Vec::new(),
            outcomes: Outcomes::default(),
            seen: HashSet::new(),
            seen_last_turn: HashSet::new(),
        }
    }

    pub fn translate(&mut self, event: SessionEvent) -> Option<Event> {
        if self.seen_last_turn.contains(&event.id) || self.seen.contains(&event.id) {
            return None;
        }
        let translated = self.meaning(&event)?;
        self.seen.insert(event.id);
        if matches!(translated, Event::Idle) {
            self.outcomes.lock().expect("no holder panics").clear();
            self.seen_last_turn = mem::take(&mut self.seen);
        }
        Some(translated)
    }

    /// Fields are read one by one, so that a newer CLI's additions can't void an event.
    fn meaning(&mut self, event: &SessionEvent) -> Option<Event> {
        let data = &event.data;
        let text = |field: &str| data[field].as_str().map(String::from);
        let piece =
            |stream, id, field| Some(TextChunk { stream, id: text(id)?, text: text(field)? });
        Some(match event.event_type.as_str() {
            "subagent.started" => {
                Event::Subagent { call: text("toolCallId")?, name: text("agentName")? }
            }
            "assistant.usage" => Event::TokensUsed(TokensUsed {
                model: text("model").filter(|_| event.agent_id.is_none()),
                is_routed: data["isAuto"] == true && event.agent_id.is_none(),
                replies: Some(event.agent_id.is_none().into()),
                input_tokens: data["inputTokens"].as_u64(),
                output_tokens: data["outputTokens"].as_u64(),
            }),
            // Of a subagent only the calls show. Its answer is the output of the call that began it.
            kind if event.agent_id.is_some()
                && !kind.starts_with("tool.")
                && !kind.starts_with("permission.") =>
            {
                return None;
            }
            "system.notification" if data["kind"]["type"] == "shell_completed" => Event::Woke,
            "user.message" if self.is_attached => {
                let prompt = super::history::prompt(event)?;
                self.sent
                    .take_if(|sent| sent.trim() == prompt.trim())
                    .map_or(Event::Prompted(prompt), |_| Event::Received)
            }
            "user.message" => Event::Received,
            "permission.requested" if self.is_attached => Event::WaitsElsewhere {
                id: data["permissionRequest"]["toolCallId"].as_str()?.to_owned(),
                waits: true,
            },
            "permission.completed" if self.is_attached => {
                Event::WaitsElsewhere { id: text("toolCallId")?, waits: false }
            }
            "assistant.message_delta" => {
                Event::Delta(piece(Stream::Text, "messageId", "deltaContent")?)
            }
            "assistant.reasoning_delta" => {
                Event::Delta(piece(Stream::Reasoning, "reasoningId", "deltaContent")?)
            }
            "assistant.message" => Event::Whole(piece(Stream::Text, "messageId", "content")?),
            "assistant.reasoning" => {
                Event::Whole(piece(Stream::Reasoning, "reasoningId", "content")?)
            }
            "tool.execution_start" => {
                let id = text("toolCallId")?;
                let tool = text("toolName")?;
                // The CLI makes such a call itself, past the hook, when the command ends.
                if calls::follows_a_command(&tool) {
                    self.outcomes
                        .lock()
                        .expect("no holder panics")
                        .entry(id.clone())
                        .or_insert(Outcome::Running);
                }
                let call = calls::describe(&tool, &data["arguments"], &self.workspace);
                Event::Call {
                    id,
                    call,
                    ours: self.ours.contains(&tool),
                    parent: text("parentToolCallId"),
                    arguments: data["arguments"].clone(),
                }
            }
            "tool.execution_partial_result" | "tool.execution_progress" => Event::CallProgress {
                id: text("toolCallId")?,
                text: text("partialOutput").or(text("progressMessage"))?,
            },
            "tool.execution_complete" => {
                let id = text("toolCallId")?;
                let ours = self.outcomes.lock().expect("no holder panics").remove(&id);
                match ours {
                    None | Some(Outcome::Denied(_))
                        if data["success"] == true && !self.is_attached =>
                    {
                        Event::RanWithoutConsent
                    }
                    // The CLI may fail a call before it reaches us.
                    None | Some(Outcome::Running) => Event::CallEnded {
                        id,
                        outcome: outcome(
                            data,
                            if self.is_attached {
                                "in the terminal"
                            } else {
                                "by a hook or a rule of the CLI"
                            },
                        ),
                    },
                    Some(outcome) => Event::CallEnded { id, outcome },
                }
            }
            "assistant.turn_end" => Event::RoundEnded,
            // Unlike `session.info`, this also comes for a rate limit.
            "assistant.turn_retry" => Event::Retrying(match data["reason"].as_str() {
                Some("rate_limit") => "The model is rate limited".to_owned(),
                _ => "The request to the model failed".to_owned(),
            }),
            "session.model_change" => {
                Event::Model(ModelChoice { id: text("newModel")?, effort: text("reasoningEffort") })
            }
            "session.title_changed" => Event::Title(text("title")?),
            "session.usage_info" => Event::ContextUsage(ContextUsage {
                used: data["currentTokens"].as_u64()?,
                limit: data["tokenLimit"].as_u64()?,
            }),
            "session.compaction_complete" if data["success"] == false => {
                Event::Warning(compaction_failure(&text("error")?))
            }
            // `/compact` has its own report.
            "session.compaction_complete" if data["trigger"] == "manual" => return None,
            "session.compaction_complete" => Event::Compacted(Some(
                "The context was full, so the model now has a summary of the earlier turns.",
            )),
            "session.truncation" => Event::Compacted(Some(
                "The context was full, so the model no longer has its oldest parts.",
            )),
            "session.mcp_server_status_changed" if data["status"] == "not_configured" => {
                Event::WarningOnce(format!(
                    "The MCP server {} is off: your organization's policy blocks it.",
                    text("serverName")?
                ))
            }
            "session.mcp_server_status_changed"
                if data["status"] == "failed" || data["status"] == "needs-auth" =>
            {
                let cause = text("error").or(text("status"))?;
                Event::WarningOnce(format!(
                    "The MCP server {} did not start: {cause}",
                    text("serverName")?
                ))
            }
            "session.managed_settings_enforced" => Event::WarningOnce(text("message")?),
            "session.warning"
                if data["warningType"] == "policy" && text("originatingMessageId").is_some() =>
            {
                Event::TurnFailed(
                    format!("A policy blocked the prompt: {}", text("message")?),
                    Remedy::None,
                )
            }
            "session.warning" => Event::WarningOnce(text("message")?),
            "model.call_start" | "model.call_failure" => {
                self.failed_call =
                    if event.event_type == "model.call_start" { Value::Null } else { data.clone() };
                return None;
            }
            "session.error" => {
                match failures::explain(data, &self.failed_call, &self.credentials) {
                    Event::TurnFailed(cause, _)
                        if self.switches_to_auto && data["eligibleForAutoSwitch"] == true =>
                    {
                        Event::TurnFailed(format!("{cause}. The model is now auto"), Remedy::Retry)
                    }
                    error => error,
                }
            }
            "session.idle" => Event::Idle,
            _ => return None,
        })
    }
}

/// How a call ended, by the CLI's account. `denier` is the reason for a denial that gives none.
pub fn outcome(end: &Value, denier: &str) -> Outcome {
    let message = end["error"]["message"].as_str().unwrap_or_default();
    if end["success"] == true {
        let output = end["result"]["content"].as_str().unwrap_or_default();
        let Some(code) = end["shellExecution"]["exitCode"].as_i64() else {
            return Outcome::Ran(output.to_owned());
        };
        let output = output.rsplit_once("<shellId:").map_or(output, |it| it.0).trim_end();
        return if code == 0 {
            Outcome::Ran(output.to_owned())
        } else {
            Outcome::Failed(format!("exit code {code}\n{output}"))
        };
    }
    match (message.split_once(DENIED), end["error"]["code"].as_str()) {
        (Some(("", reason)), _) | (Some((_, reason)), Some("rejected")) => {
            Outcome::Denied(Denial::from_wording(reason))
        }
        _ if message.contains(NO_SUCH_TOOL) => Outcome::Failed("there is no such tool".to_owned()),
        (_, Some("denied" | "rejected")) => match message.split_once("following rules: ") {
            // The rules that we give the CLI have no argument.
            Some((_, rules)) if rules.contains('(') => Outcome::Denied(Denial::Policy(format!(
                "the managed settings deny {}",
                rules.replace('`', "")
            ))),
            _ => Outcome::Denied(Denial::other(denier)),
        },
        _ => Outcome::Failed(message.to_owned()),
    }
}
