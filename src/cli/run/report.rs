//! The result of a run. `doc/run.md` describes its fields, and `version` changes if one of them does.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    pub success: bool,
    pub error: Option<String>,
    pub final_response: Option<String>,
    pub session: Option<String>,
    pub agent: String,
    pub mode: String,
    pub model: Option<String>,
    pub turns: Option<u64>,
    pub tool_calls: Vec<ToolCall>,
    pub permission_requests: Vec<Permission>,
    pub reasoning: Vec<String>,
    pub subagents: Vec<Subagent>,
    pub citations: Option<Vec<Value>>,
    pub usage: Tokens,
    pub timing: Timing,
    pub timeline: Vec<Moment>,
}

#[derive(Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// The command, path or pattern.
    pub target: String,
    pub arguments: Value,
    pub status: String,
    pub result: Option<String>,
    pub duration_ms: Option<u64>,
    /// The call that began the subagent which made this one.
    pub parent: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Permission {
    pub tool_call: String,
    pub tool: String,
    pub target: String,
    pub decision: Decision,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Allowed,
    Denied,
}

#[derive(Serialize, Deserialize)]
pub struct Subagent {
    pub tool_call: String,
    pub name: String,
    pub description: String,
    pub status: String,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tokens {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Timing {
    pub total_ms: u64,
    pub first_text_ms: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Moment {
    pub at_ms: u64,
    pub kind: String,
    pub text: String,
}

impl Tokens {
    pub fn total(self) -> Option<u64> {
        Some(self.input_tokens? + self.output_tokens?)
    }
}
