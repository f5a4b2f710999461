//! One turn's updates and requests, in our vocabulary.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use agent_client_protocol::v1::schema::{
    PermissionOptionKind, ReadTextFileResponse, RequestPermissionOutcome,
    RequestPermissionResponse, SelectedPermissionOutcome, WriteTextFileResponse,
};
use serde_json::{Value, json};

use super::calls;
use super::link::Incoming;
use super::serve::TurnServer;
use crate::domain::{Call, Denial, Event, Outcome, Place, Stream, TextChunk};
use crate::platform::paths::display_path;

/// The protocol doesn't say where one reply of the model ends, so this many calls count as one.
const CALLS_IN_A_ROUND: usize = 3;
const CUT_OFF: &str =
    "cut off while the model was told of another call. It may send this one again";
const INTERNAL_ERROR: i32 = -32603;

pub struct AcpTurn {
    /// The number of its `session/prompt`.
    pub request: u64,
    pub server: Arc<TurnServer>,
    /// It holds one of the agent's slash commands.
    pub is_command: bool,
    /// Each open call as its updates have built it, and as the chat was told of it.
    calls: HashMap<String, (Value, Call)>,
    /// A late update must not begin one of these again.
    ended: HashSet<String>,
    ended_calls: usize,
    /// The stream that the last chunk was of, and how many runs of chunks there have been.
    run: (Option<Stream>, usize),
    /// The id of the message that it was of, if the agent gives one.
    message: Value,
}

impl AcpTurn {
    pub fn new(request: u64, server: TurnServer) -> Self {
        AcpTurn {
            request,
            server: Arc::new(server),
            is_command: false,
            message: Value::Null,
            calls: HashMap::new(),
            ended: HashSet::new(),
            ended_calls: 0,
            run: (None, 0),
        }
    }

    /// Whether the agent has neither said nor done anything in it.
    pub fn is_blank(&self) -> bool {
        self.run.1 == 0
            && self.calls.is_empty()
            && self.server.ledger().outcomes.is_empty()
            && self.ended_calls == 0
    }

    pub async fn take(&mut self, incoming: Incoming) {
        let server = self.server.clone();
        let failure = |reason| agent_client_protocol::Error::new(INTERNAL_ERROR, reason);
        match incoming {
            Incoming::Update(update) => self.update(update).await,
            Incoming::Permission(request, reply) => {
                let Some((id, call)) = self.merge(json!(request.tool_call)) else { return };
                tokio::spawn(async move {
                    // Never "always": an agent may stop asking about much more than that call.
                    let kind = server.spec.turn.after_stop(server.permit(id, call)).await.map(
                        |is_allowed| match is_allowed {
                            true => PermissionOptionKind::AllowOnce,
                            false => PermissionOptionKind::RejectOnce,
                        },
                    );
                    let option = request
                        .options
                        .into_iter()
                        .find(|it| Some(it.kind) == kind && !server.turn.is_cancelled());
                    let outcome = option.map_or(RequestPermissionOutcome::Cancelled, |it| {
                        RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
                            it.option_id,
                        ))
                    });
                    reply.respond(RequestPermissionResponse::new(outcome))
                });
            }
            Incoming::Read(request, reply) => {
                tokio::spawn(async move {
                    let text = server.spec.turn.after_stop(server.read(request)).await;
                    reply.respond_with_result(text.map(ReadTextFileResponse::new).map_err(failure))
                });
            }
            Incoming::Write(request, reply) => {
                // A refusal is a call of its own, which later text must follow.
                self.run.0 = None;
                tokio::spawn(async move {
                    let written = server.spec.turn.after_stop(server.write(request)).await;
                    reply.respond_with_result(
                        written.map(|()| WriteTextFileResponse::new()).map_err(failure),
                    )
                });
            }
            Incoming::Tool(tool, arguments, reply) => {
                tokio::spawn(async move {
                    reply.send(server.spec.turn.after_stop(server.run_tool(tool, arguments)).await)
                });
            }
            Incoming::Stray(_) | Incoming::Pause | Incoming::Reply(..) => {}
        }
    }

    async fn update(&mut self, update: Value) {
        match update["sessionUpdate"].as_str().unwrap_or_default() {
            "agent_thought_chunk" if update["_meta"]["retry"] == true => {
                self.run.0 = None;
                self.emit(Event::Retrying("The model's answer broke off".to_owned()));
            }
            "agent_message_chunk" => self.chunk(Stream::Text, &update),
            "agent_thought_chunk" => self.chunk(Stream::Reasoning, &update),
            "tool_call" | "tool_call_update" => self.follow_call(update).await,
            "plan" => self.emit(Event::Plan(calls::plan(&update["entries"]))),
            _ => {}
        }
    }

    fn chunk(&mut self, stream: Stream, update: &Value) {
        let Some(text) = calls::chunk_text(update).filter(|it| !it.is_empty()) else { return };
        let message = std::mem::replace(&mut self.message, update["messageId"].clone());
        let is_next_thought = self.run.0 == Some(Stream::Reasoning)
            && stream == Stream::Reasoning
            && self.server.profile.sends_whole_thoughts;
        if self.run.0 != Some(stream) || message != self.message {
            self.run = (Some(stream), self.run.1 + 1);
            self.end_round();
        }
        let text = if is_next_thought { format!("\n{text}") } else { text };
        // One turn of the chat may take several prompts.
        let id = format!("{}.{}", self.request, self.run.1);
        self.emit(Event::Delta(TextChunk { stream, id, text }));
    }

    async fn follow_call(&mut self, update: Value) {
        if self.server.profile.plan_tool.is_some_and(|it| update["title"] == it) {
            self.ended.extend(update["toolCallId"].as_str().map(String::from));
            let steps = update["rawInput"].get("todos").map(calls::plan);
            return self.server.spec.events.emit_all(steps.map(Event::Plan));
        }
        let output = calls::output(&update);
        if let Some(path) =
            (self.server.profile.refused_path)(&output).filter(|_| self.server.is_bound)
        {
            let path = self.server.paths.to_local(path);
            let concern = self.server.spec.gate.file(&path).await.concern();
            let reason =
                concern.map_or(Denial::other("the agent keeps it out of reach"), Denial::Concern);
            self.server.ledger().refused = Some((path, reason));
        }
        let is_late = update["toolCallId"].as_str().is_some_and(|it| self.ended.contains(it));
        if is_late && update["sessionUpdate"] == "tool_call_update" && !self.is_open(&update) {
            return;
        }
        let Some((id, call)) = self.merge(update) else { return };
        if !self.server.is_bound && call["kind"] == "read" {
            // It reads a file before it changes it unasked, and git may ignore that file.
            let mut paths = self.server.paths.locations(&call);
            paths.retain(|it| it.starts_with(&self.server.paths.local));
            self.server.spec.toolbox.editing.watch_files(paths).await;
        }
        let is_allowed = || {
            !self.server.is_bound
                || matches!(
                    self.server.ledger().outcomes.get(&id),
                    Some(Outcome::Running | Outcome::Ran(_))
                )
        };
        let outcome = match call["status"].as_str().unwrap_or_default() {
            "completed" if !is_allowed() => return self.emit(Event::RanWithoutConsent),
            // An edit has yet to pass `fs/write_text_file`.
            "in_progress" if !is_allowed() && call["kind"] != "edit" => {
                return self.emit(Event::RanWithoutConsent);
            }
            "in_progress" => return self.emit(Event::CallProgress { id, text: output }),
            _ => calls::outcome(&call),
        };
        let Some(mut outcome) = outcome else { return };
        if call["status"] == "failed" {
            let refused = self.server.ledger().refused.take();
            if let Some((_, reason)) = refused {
                outcome = Outcome::Denied(reason);
            } else if self.server.interruption.has_happened() {
                outcome = Outcome::Failed(CUT_OFF.to_owned());
            }
        }
        self.server.report_withheld(&id, &call);
        self.end_call(id, outcome).await;
        self.ended_calls += 1;
        // A limit on turns must not let a call too many through.
        if self.ended_calls >= CALLS_IN_A_ROUND || self.server.spec.settings().is_unattended {
            self.end_round();
        }
    }

    /// What we made of a call wins over what the agent says of it.
    async fn end_call(&mut self, id: String, outcome: Outcome) {
        let Some((_, call)) = self.calls.remove(&id) else { return };
        let editing = &self.server.spec.toolbox.editing;
        if !self.server.is_bound && !call.only_reads {
            editing.count_as_command(&id).await;
        }
        editing.after_command(&id, false).await;
        let ours = self.server.end_call(&id, &call).filter(|it| *it != Outcome::Running);
        self.ended.insert(id.clone());
        self.server.spec.end_call(id, ours.unwrap_or(outcome)).await;
    }

    /// Ends the calls that we have decided or cut off, and of which the agent has said no more.
    pub async fn settle(&mut self) {
        let is_decided = |id: &&String| {
            self.server.interruption.has_happened()
                || self.server.ledger().outcomes.get(*id).is_some_and(|it| *it != Outcome::Running)
        };
        for id in self.calls.keys().filter(is_decided).cloned().collect::<Vec<_>>() {
            self.end_call(id, Outcome::Failed(CUT_OFF.to_owned())).await;
        }
    }

    /// An update may come without its call, and a request may come before it.
    fn merge(&mut self, update: Value) -> Option<(String, Value)> {
        let id = update["toolCallId"].as_str()?.to_owned();
        if !self.calls.contains_key(&id) {
            let mut call = self.server.paths.describe(&update, self.server.profile);
            if let (Some((path, _)), "") = (&self.server.ledger().refused, call.target.as_str()) {
                call.target = display_path(path, &self.server.paths.local);
                call.place = Some(Place { path: path.clone(), line: None });
            }
            let arguments = update["rawInput"].clone();
            self.emit(Event::Call {
                id: id.clone(),
                call: call.clone(),
                ours: true,
                parent: None,
                arguments,
            });
            self.calls.insert(id.clone(), (json!({}), call));
            self.run.0 = None;
        }
        let (call, told) = self.calls.get_mut(&id)?;
        calls::merge(call, &update);
        // Once it has ended, its title and content are those of its result.
        let now = self.server.paths.describe(call, self.server.profile);
        let has_ended = call["status"] == "completed" || call["status"] == "failed";
        let is_allowed = self.server.ledger().outcomes.contains_key(&id);
        if now != *told && !now.target.is_empty() && !has_ended && !is_allowed {
            told.clone_from(&now);
            let arguments = call["rawInput"].clone();
            self.server.spec.events.emit(Event::CallDescribed {
                id: id.clone(),
                call: now,
                arguments,
            });
        }
        Some((id, call.clone()))
    }

    fn is_open(&self, update: &Value) -> bool {
        update["toolCallId"].as_str().is_some_and(|it| self.calls.contains_key(it))
    }

    fn end_round(&mut self) {
        if self.calls.is_empty() && std::mem::take(&mut self.ended_calls) > 0 {
            self.emit(Event::RoundEnded);
        }
    }

    fn emit(&self, event: Event) {
        self.server.spec.events.emit(event);
    }
}
