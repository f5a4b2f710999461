//! One turn's updates and requests, in our vocabulary.

use std::collections::HashMap;
use std::sync::Arc;

use agent_client_protocol::v1::schema::{
    PermissionOptionKind, ReadTextFileResponse, RequestPermissionOutcome,
    RequestPermissionResponse, SelectedPermissionOutcome, WriteTextFileResponse,
};
use serde_json::{Value, json};

use super::calls;
use super::link::Incoming;
use super::serve::TurnServer;
use crate::domain::{Call, ContextUsage, Denial, Event, Outcome, Place, Stream, TextChunk};
use crate::platform::paths::display_path;

/// The protocol doesn't say where one reply of the model ends, so this many calls count as one.
const CALLS_IN_A_ROUND: usize = 3;
const INTERNAL_ERROR: i32 = -32603;

pub struct AcpTurn {
    /// The number of its `session/prompt`.
    pub request: u64,
    server: Arc<TurnServer>,
    /// Each open call as its updates have built it, and as the chat was told of it.
    calls: HashMap<String, (Value, Call)>,
    ended_calls: usize,
    /// The stream that the last chunk was of, and how many runs of chunks there have been.
    run: (Option<Stream>, usize),
}

impl AcpTurn {
    pub fn new(request: u64, server: TurnServer) -> Self {
        AcpTurn {
            request,
            server: Arc::new(server),
            calls: HashMap::new(),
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
                    let kind = if server.permit(id, call).await {
                        PermissionOptionKind::AllowOnce
                    } else {
                        PermissionOptionKind::RejectOnce
                    };
                    let option = request
                        .options
                        .into_iter()
                        .find(|it| it.kind == kind && !server.turn.is_cancelled());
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
                    reply.respond_with_result(
                        server.read(request).await.map(ReadTextFileResponse::new).map_err(failure),
                    )
                });
            }
            Incoming::Write(request, reply) => {
                // A refusal is a call of its own, which later text must follow.
                self.run.0 = None;
                tokio::spawn(async move {
                    reply.respond_with_result(
                        server
                            .write(request)
                            .await
                            .map(|()| WriteTextFileResponse::new())
                            .map_err(failure),
                    )
                });
            }
            Incoming::Stray(_) | Incoming::Reply(..) => {}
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
            "plan" => self.emit(Event::Plan(calls::plan(&update))),
            "usage_update" => {
                let context = update["used"].as_u64().zip(update["size"].as_u64());
                context.into_iter().for_each(|(used, limit)| {
                    self.emit(Event::ContextUsage(ContextUsage { used, limit }))
                });
            }
            _ => {}
        }
    }

    fn chunk(&mut self, stream: Stream, update: &Value) {
        let Some(text) = update["content"]["text"].as_str().filter(|it| !it.is_empty()) else {
            return;
        };
        let is_next_thought = self.run.0 == Some(Stream::Reasoning)
            && stream == Stream::Reasoning
            && self.server.profile.sends_whole_thoughts;
        if self.run.0 != Some(stream) {
            self.run = (Some(stream), self.run.1 + 1);
            self.end_round();
        }
        let text = if is_next_thought { format!("\n{text}") } else { text.to_owned() };
        self.emit(Event::Delta(TextChunk { stream, id: self.run.1.to_string(), text }));
    }

    async fn follow_call(&mut self, update: Value) {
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
        let Some((id, call)) = self.merge(update) else { return };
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
            "completed" => Outcome::Ran(output),
            "failed" => self
                .server
                .ledger()
                .refused
                .take()
                .map_or(Outcome::Failed(output), |it| Outcome::Denied(it.1)),
            _ => return,
        };
        let ours = self.calls.remove(&id).and_then(|(_, call)| self.server.end_call(&id, &call));
        let outcome = ours.filter(|it| *it != Outcome::Running).unwrap_or(outcome);
        self.server.spec.end_call(id, outcome).await;
        self.ended_calls += 1;
        // A limit on turns must not let a call too many through.
        if self.ended_calls >= CALLS_IN_A_ROUND || self.server.spec.settings().is_unattended {
            self.end_round();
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
        let (call, _) = self.calls.get_mut(&id)?;
        for (key, value) in update.as_object()?.iter().filter(|it| !it.1.is_null()) {
            call[key] = value.clone();
        }
        Some((id, call.clone()))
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
