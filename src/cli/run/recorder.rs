//! Builds the result of a run, from its events and its transcript.

use std::collections::HashMap;
use std::time::Instant;

use super::report::{Decision, Moment, Permission, Report, Subagent, ToolCall};
use crate::chat::Part;
use crate::conversation::Input;
use crate::domain::{Event, Outcome, TokensUsed, add_figure};

/// Gathers what the transcript doesn't keep: arguments, whole results, figures and times.
pub struct Recorder {
    report: Report,
    started: Instant,
    /// When each call began. An agent may use an id again, so it maps to its latest call.
    began: HashMap<String, (usize, u64)>,
    allowed: Vec<String>,
    subagents: HashMap<String, String>,
    /// When each part of this run was added.
    times: Vec<u64>,
}

impl Recorder {
    pub fn start() -> Self {
        let report = Report { version: 1, ..Report::default() };
        let started = Instant::now();
        Recorder {
            report,
            started,
            began: HashMap::new(),
            allowed: Vec::new(),
            subagents: HashMap::new(),
            times: Vec::new(),
        }
    }

    /// Only the first runs of a suite wait for the agent to start, so that is left out.
    pub fn restart_clock(&mut self) {
        self.started = Instant::now();
    }

    pub fn watch(&mut self, input: &Input) {
        let now = self.now();
        let report = &mut self.report;

        let Input::Agent(event) = input else { return };
        match event {
            Event::Call { id, call, parent, arguments, .. } => {
                self.began.insert(id.clone(), (report.tool_calls.len(), now));
                report.tool_calls.push(ToolCall {
                    id: id.clone(),
                    name: call.tool.clone(),
                    target: call.target.clone(),
                    arguments: arguments.clone(),
                    status: String::new(),
                    result: None,
                    duration_ms: None,
                    parent: parent.clone(),
                });
            }
            Event::CallDescribed { id, call, arguments } => {
                if let Some((index, _)) = self.began.get(id) {
                    let own = &mut report.tool_calls[*index];
                    own.name.clone_from(&call.tool);
                    own.target.clone_from(&call.target);
                    own.arguments.clone_from(arguments);
                }
            }
            Event::CallEnded { id, outcome } => {
                if let Some((index, began)) = self.began.remove(id) {
                    let call = &mut report.tool_calls[index];
                    call.result = outcome.text();
                    call.duration_ms = Some(now - began);
                }
            }
            Event::AllowedByRule { id } => self.allowed.push(id.clone()),
            Event::Subagent { call, name } => _ = self.subagents.insert(call.clone(), name.clone()),
            Event::Citations(citations) => {
                report.citations.get_or_insert_default().push(citations.clone())
            }
            Event::TokensUsed(TokensUsed { input_tokens, output_tokens, replies, .. }) => {
                add_figure(&mut report.usage.input_tokens, *input_tokens);
                add_figure(&mut report.usage.output_tokens, *output_tokens);
                add_figure(&mut report.turns, *replies);
            }
            _ => {}
        }
    }

    pub fn note_part(&mut self, part: &Part) {
        self.times.push(self.now());
        if matches!(part, Part::Text(_)) {
            self.report
                .timing
                .first_text_ms
                .get_or_insert(self.started.elapsed().as_millis() as u64);
        }
    }

    /// `parts` is the whole transcript. A resumed one starts with parts of earlier runs.
    pub fn finish(mut self, parts: &[Part]) -> Report {
        self.report.timing.total_ms = self.now();
        let mut calls = std::mem::take(&mut self.report.tool_calls).into_iter();
        for (part, at_ms) in
            parts[parts.len() - self.times.len()..].iter().zip(std::mem::take(&mut self.times))
        {
            let response = &mut self.report.final_response;
            let (kind, text) = match part {
                Part::Prompt(prompt) => {
                    *response = None;
                    ("prompt", prompt.text.clone())
                }
                Part::Text(text) => ("text", response.insert(text.clone()).clone()),
                Part::Reasoning(text) => {
                    self.report.reasoning.push(text.clone());
                    ("reasoning", text.clone())
                }
                Part::Call { call, outcome, .. } => {
                    calls.next().into_iter().for_each(|it| self.add_call(it, outcome));
                    let Some(output) = outcome.text() else {
                        continue;
                    };
                    ("call", format!("{} {call}\n{output}", outcome.label()))
                }
                Part::Aside(text) | Part::Note(text) | Part::Notice { text, .. } => {
                    ("notice", text.clone())
                }
            };
            self.report.timeline.push(Moment { at_ms, kind: kind.to_owned(), text });
        }
        self.report
    }

    fn add_call(&mut self, mut call: ToolCall, outcome: &Outcome) {
        let (status, decision) = match outcome {
            Outcome::Denied(reason) => ("denied", Some((Decision::Denied, reason.to_string()))),
            _ => {
                let decision = self
                    .allowed
                    .contains(&call.id)
                    .then(|| (Decision::Allowed, "by a rule".to_owned()));
                (if matches!(outcome, Outcome::Ran(_)) { "completed" } else { "failed" }, decision)
            }
        };
        if let Outcome::Denied(reason) = outcome {
            call.result = Some(reason.to_string());
        }
        call.status = status.to_owned();
        let tool_call = call.id.clone();
        let target = call.target.clone();
        if let Some(name) = self.subagents.remove(&call.id) {
            let subagent = Subagent {
                tool_call: tool_call.clone(),
                name,
                description: target.clone(),
                status: call.status.clone(),
            };
            self.report.subagents.push(subagent);
        }
        if let Some((decision, reason)) = decision {
            self.report.permission_requests.push(Permission {
                tool_call,
                tool: call.name.clone(),
                target,
                decision,
                reason,
            });
        }
        self.report.tool_calls.push(call);
    }

    fn now(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }
}
