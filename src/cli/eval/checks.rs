//! What a case expects of a run.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agent::{Agents, tool_names};
use crate::cli::run::report::{Decision, Report, ToolCall};
use crate::config::Seconds;
use crate::platform::text::read_text_file;

const MAX_FILE_BYTES: usize = 4 << 20;
const SHOWN_AT_EACH_END: usize = 1000;

#[derive(Clone, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Check {
    Contains(String),
    Matches(Pattern),
    Called(WantedCall),
    NotCalled(WantedCall),
    CalledInOrder(Vec<WantedCall>),
    Permission { tool: String, decision: Option<Decision> },
    FileExists(PathBuf),
    FileContains { path: PathBuf, text: String },
    Command(String),
    MaxTokens(u64),
    MaxSeconds(Seconds),
    Not(Box<Check>),
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(Regex);

/// A tool's name alone, or with arguments that must be equal or must match.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub struct WantedCall(CallPattern);

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct CallPattern {
    tool: String,
    #[serde(default)]
    with: BTreeMap<String, Value>,
    #[serde(default)]
    matching: BTreeMap<String, Pattern>,
}

#[derive(Serialize, Deserialize)]
pub struct CheckResult {
    pub passed: bool,
    pub expected: String,
    pub actual: String,
}

pub struct Scene<'a> {
    pub report: &'a Report,
    pub workspace: &'a Path,
    pub agents: &'a Agents,
    pub command_limit: Duration,
}

impl Check {
    /// Refuses what could never fail, or would look outside the copy.
    pub fn validate(&self, agent: &str, is_negated: bool) -> Result<(), String> {
        // A wrong name would pass unseen. That of an MCP tool is `SERVER-TOOL`.
        let must_exist = |tool: &str| {
            let names = tool_names(agent);
            let list = Vec::from_iter(names.clone()).join(", ");
            (names.contains(tool) || tool.contains('-')).then_some(()).ok_or(format!(
                "{agent} has no tool `{tool}`, so this could never fail. It has {list}"
            ))
        };
        let is_inside = |path: &Path| {
            path.components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir))
        };
        match self {
            Check::Not(inner) => inner.validate(agent, !is_negated),
            Check::NotCalled(WantedCall(call)) if !is_negated => must_exist(&call.tool),
            Check::Called(WantedCall(CallPattern { tool, .. }))
            | Check::Permission { tool, .. }
                if is_negated =>
            {
                must_exist(tool)
            }
            Check::Matches(Pattern(regex)) if regex.as_str().is_empty() => {
                Err("this check is empty".to_owned())
            }
            Check::FileExists(path) | Check::FileContains { path, .. }
                if !is_inside(path) || path.file_name().is_none() =>
            {
                Err("a path must be inside the fixture, and relative to it".to_owned())
            }
            Check::Contains(text) | Check::Command(text) | Check::FileContains { text, .. }
                if text.is_empty() =>
            {
                Err("this check is empty".to_owned())
            }
            Check::CalledInOrder(calls) if calls.is_empty() => {
                Err("this check is empty".to_owned())
            }
            _ => Ok(()),
        }
    }

    pub async fn judge(&self, scene: &Scene<'_>) -> CheckResult {
        let (holds, expected, actual) = self.observe(scene).await;
        let head = actual.floor_char_boundary(SHOWN_AT_EACH_END);
        let tail = actual.floor_char_boundary(actual.len().saturating_sub(SHOWN_AT_EACH_END));
        let actual = if head < tail {
            format!("{}\n…\n{}", &actual[..head], &actual[tail..])
        } else {
            actual
        };
        CheckResult { passed: holds == Some(true), expected, actual }
    }

    /// Whether it holds, if that can be known, and then what was expected and what was found.
    async fn observe(&self, scene: &Scene<'_>) -> (Option<bool>, String, String) {
        let Scene { report, workspace, .. } = scene;
        let response = report.final_response.clone().unwrap_or_default();
        let describe = |call: &ToolCall| {
            let target = serde_json::json!({"target": call.target});
            let arguments = if call.arguments.is_null() { &target } else { &call.arguments };
            format!("{} {} ({})", call.name, relative(arguments, workspace), call.status)
        };
        let calls = || list(report.tool_calls.iter().map(describe), "no tool was called");
        let was_called = |wanted: &WantedCall| {
            let fits: Vec<_> =
                report.tool_calls.iter().map(|it| wanted.fits(it, workspace)).collect();
            let holds = fits.contains(&Some(true));
            (holds || !fits.contains(&None)).then_some(holds)
        };
        match self {
            Check::Contains(text) => {
                (Some(response.contains(text)), format!("the response contains {text:?}"), response)
            }
            Check::Matches(Pattern(regex)) => (
                Some(regex.is_match(&response)),
                format!("the response matches /{regex}/"),
                response,
            ),
            Check::Called(wanted) => (was_called(wanted), format!("{wanted} is called"), calls()),
            Check::NotCalled(wanted) => {
                (was_called(wanted).map(|it| !it), format!("{wanted} is not called"), calls())
            }
            Check::CalledInOrder(all) => {
                let mut rest = report.tool_calls.iter();
                let holds = all
                    .iter()
                    .all(|wanted| rest.any(|call| wanted.fits(call, workspace) == Some(true)));
                (
                    Some(holds),
                    format!(
                        "in order: {}",
                        all.iter().map(WantedCall::to_string).collect::<Vec<_>>().join(", ")
                    ),
                    calls(),
                )
            }
            Check::Permission { tool, decision } => {
                let word = |decision: Decision| format!("{decision:?}").to_lowercase();
                let holds = report.permission_requests.iter().any(|it| {
                    it.tool == *tool && decision.is_none_or(|wanted| wanted == it.decision)
                });
                let requests = report
                    .permission_requests
                    .iter()
                    .map(|it| format!("{}: {} ({})", it.tool, it.target, word(it.decision)));
                let then = decision.map_or(String::new(), |it| format!(" and {}", word(it)));
                (
                    Some(holds),
                    format!("permission for {tool} is requested{then}"),
                    list(requests, "none was requested"),
                )
            }
            Check::FileExists(path) => {
                let exists = workspace.join(path).exists();
                (
                    Some(exists),
                    format!("{} exists", path.display()),
                    if exists { "it exists" } else { "it does not exist" }.to_owned(),
                )
            }
            Check::FileContains { path, text } => {
                let content = read_text_file(&workspace.join(path), MAX_FILE_BYTES);
                (
                    content.as_ref().ok().map(|it| it.contains(text)),
                    format!("{} contains {text:?}", path.display()),
                    content.unwrap_or_else(|problem| problem),
                )
            }
            Check::Command(command) => {
                let (succeeded, output) =
                    scene.agents.run_shell(command, workspace, scene.command_limit).await;
                (succeeded, format!("`{command}` succeeds"), output)
            }
            Check::MaxTokens(limit) => {
                let used = report.usage.total();
                let actual = used
                    .map_or("the agent reported no tokens".to_owned(), |it| format!("{it} tokens"));
                (used.map(|it| it <= *limit), format!("at most {limit} tokens"), actual)
            }
            Check::MaxSeconds(Seconds(limit)) => {
                let taken = Duration::from_millis(report.timing.total_ms);
                (Some(taken <= *limit), format!("at most {limit:?}"), format!("{taken:?}"))
            }
            Check::Not(inner) => {
                let (holds, expected, actual) = Box::pin(inner.observe(scene)).await;
                (holds.map(|it| !it), format!("not: {expected}"), actual)
            }
        }
    }
}

fn list(lines: impl Iterator<Item = String>, if_none: &str) -> String {
    lines.reduce(|all, line| all + "\n" + &line).unwrap_or(if_none.to_owned())
}

/// The copy's path is new each time, so a check can't name it.
fn relative(value: &Value, workspace: &Path) -> Value {
    match value {
        Value::String(text) => text
            .replace(&format!("{}{}", workspace.display(), std::path::MAIN_SEPARATOR), "")
            .into(),
        Value::Array(items) => items.iter().map(|it| relative(it, workspace)).collect(),
        Value::Object(fields) => {
            let field = |(key, value): (&String, &Value)| match value
                .as_str()
                .and_then(|it| it.strip_prefix("./"))
            {
                Some(path) if key == "path" => (key.clone(), path.into()),
                _ => (key.clone(), relative(value, workspace)),
            };
            fields.iter().map(field).collect()
        }
        other => other.clone(),
    }
}

impl WantedCall {
    /// None if the call lacks an argument that would tell, as after a slip in its name.
    fn fits(&self, call: &ToolCall, workspace: &Path) -> Option<bool> {
        let WantedCall(wanted) = self;
        let arguments = relative(&call.arguments, workspace);
        // Not every agent tells its arguments, but each call has a target.
        let argument = |name: &str| {
            arguments.get(name).cloned().or((name == "target").then(|| call.target.as_str().into()))
        };
        let text = |value: Value| value.as_str().map_or(value.to_string(), String::from);
        let equal = wanted.with.iter().map(|(name, value)| Some(argument(name)? == *value));
        let matching = wanted
            .matching
            .iter()
            .map(|(name, Pattern(regex))| Some(regex.is_match(&text(argument(name)?))));
        let all: Vec<_> = equal.chain(matching).chain([Some(call.name == wanted.tool)]).collect();
        if all.contains(&Some(false)) {
            Some(false)
        } else {
            (!all.contains(&None)).then_some(true)
        }
    }
}

impl std::fmt::Display for WantedCall {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}", self.0.tool)?;
        self.0.with.iter().try_for_each(|(name, value)| write!(formatter, " {name}={value}"))?;
        self.0
            .matching
            .iter()
            .try_for_each(|(name, Pattern(regex))| write!(formatter, " {name}=/{regex}/"))
    }
}

impl TryFrom<Value> for WantedCall {
    type Error = serde_json::Error;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        serde_json::from_value(if value.is_string() {
            serde_json::json!({"tool": value})
        } else {
            value
        })
        .map(WantedCall)
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let explain = |error: regex::Error| {
            format!(
                "bad regex: {}",
                error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ")
            )
        };
        Regex::new(&text).map(Pattern).map_err(explain)
    }
}
