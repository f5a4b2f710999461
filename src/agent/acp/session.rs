//! The life of one session: connect, relay commands and updates, and reconnect with back-off.

use std::sync::{Arc, Mutex};

use agent_client_protocol::v1::schema::{
    CancelNotification, ContentBlock, ImageContent, PromptRequest, TextContent,
};
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep_until};

use super::connect::Connection;
use super::link::Incoming;
use super::serve::Desk;
use super::turn::Turn;
use super::{Definition, Error, gemini, stored};
use crate::agent::messages::REFUSALS;
use crate::agent::processes::Processes;
use crate::agent::restarts::{PROCESS_RESTARTS, Restarts, SOCKET_RESTARTS, STOP_LIMIT};
use crate::agent::{
    Command, Emit, Event, Message, ModelUsage, Past, Query, Reply, SessionSpec, Stream,
};
use crate::context::instructions::Instructions;
use crate::policy::Mode;

pub async fn supervise(
    processes: Processes,
    definition: Definition,
    spec: SessionSpec,
    commands: UnboundedReceiver<Command>,
    emit: Emit,
) {
    let restarts =
        Restarts::new(if definition.url.is_some() { SOCKET_RESTARTS } else { PROCESS_RESTARTS });
    let mut relay = Relay {
        spec,
        commands,
        emit,
        restarts,
        usage: Vec::new(),
        model: None,
        instructions: Instructions::default(),
        needs_briefing: true,
        has_connected: false,
        notes: Arc::default(),
    };
    loop {
        (relay.emit)(Event::Connecting);
        let error = match relay.run(&processes, &definition).await {
            Ok(End::Closed) => return,
            Ok(End::LoggedIn) => continue,
            Err(error) => error,
        };
        // A server that was never there is more likely a mistake than an outage.
        let may_return =
            matches!(error, Error::Lost(_)) && (definition.url.is_none() || relay.has_connected);
        if !(may_return && relay.restarts.wait(&relay.emit).await) {
            let name = &relay.spec.settings.agent;
            let step =
                if relay.spec.settings.is_unattended { "" } else { " /connect tries again." };
            return (relay.emit)(Event::Failed(format!(
                "The agent {name} can't be used: {error}.{step}"
            )));
        }
    }
}

pub(super) struct Relay {
    pub spec: SessionSpec,
    pub emit: Emit,
    /// Since this chat connected first.
    pub usage: Vec<ModelUsage>,
    pub model: Option<String>,
    commands: UnboundedReceiver<Command>,
    restarts: Restarts,
    instructions: Instructions,
    /// The protocol has no system prompt, so the next prompt carries ours.
    needs_briefing: bool,
    has_connected: bool,
    notes: Arc<Mutex<String>>,
}

enum End {
    Closed,
    LoggedIn,
}

impl Relay {
    async fn run(&mut self, processes: &Processes, definition: &Definition) -> Result<End, Error> {
        let mut connection = Connection::open(processes, definition, &self.spec).await?;
        let resumed = self.start(&mut connection).await?;
        let stall = self.spec.settings.timeouts.stall;
        let (mut turn, mut deadline) = (None::<Turn>, Instant::now());
        // Until we announce the session, a prompt is one that the chat has marked as interrupted.
        let mut unannounced = Some(resumed);
        loop {
            if turn.is_none()
                && self.commands.is_empty()
                && let Some(resumed) = unannounced.take()
            {
                let mode = if connection.is_bound { self.spec.mode } else { Mode::Unmanaged };
                (self.spec.mode, self.needs_briefing, self.has_connected) = (mode, true, true);
                (self.emit)(Event::Connected {
                    instructions: self.instructions.names.clone(),
                    resumed,
                    mode,
                });
            }
            tokio::select! {
                biased;
                command = self.commands.recv() => match (command, &mut turn) {
                    (None, _) => return Ok(End::Closed),
                    (Some(Command::Send(message)), None) if unannounced.is_none() => {
                        (turn, deadline) = (Some(self.send(&mut connection, message)), Instant::now() + stall);
                    }
                    (Some(Command::Stop), Some(turn)) => {
                        connection.link.notify(CancelNotification::new(self.spec.id.clone()));
                        (turn.is_stopping, deadline) = (true, Instant::now() + STOP_LIMIT);
                    }
                    (Some(Command::Send(_) | Command::Stop), _) => {}
                    (Some(Command::SetMode(mode)), _) => (self.spec.mode, unannounced) = (mode, unannounced.or(Some(true))),
                    (Some(Command::Query(Query::Login, sender)), None) => {
                        let result = connection.log_in("").await;
                        let _ = sender.send(result.as_ref().map(|()| Reply::Done(true)).map_err(|it| format!("The login did not change: {it}.")));
                        // The agent may be left waiting for a code.
                        return Ok(End::LoggedIn);
                    }
                    (Some(Command::Query(query, sender)), turn) => drop(sender.send(self.answer(&mut connection, query, turn.is_some()).await)),
                },
                incoming = connection.link.next() => match (incoming.inspect(|it| self.tap(it))?, &mut turn) {
                    (Incoming::Reply(number, reply), Some(open)) if number == open.request => {
                        // Gemini gives the server's status, and has dropped the prompt.
                        let is_refused = open.is_blank() && reply.as_ref().is_err_and(|it| REFUSALS.contains(&i32::from(it.code).into()));
                        self.finish(reply.map_err(Error::Refused), is_refused);
                        turn = None;
                    }
                    (incoming, Some(turn)) => {
                        turn.take(incoming);
                        deadline = if turn.is_stopping { deadline } else { Instant::now() + stall };
                    }
                    (incoming, None) => refuse(incoming),
                },
                () = sleep_until(deadline), if turn.is_some() => match &turn {
                    Some(turn) if turn.is_stopping => return Err(Error::Lost(connection.link.life.end().await)),
                    _ => {
                        (self.emit)(Event::Stalled);
                        deadline = Instant::now() + stall;
                    }
                },
            }
        }
    }

    /// Returns whether the agent still had the session.
    async fn start(&mut self, connection: &mut Connection) -> Result<bool, Error> {
        let (id, resumed) =
            connection.start_session(self.spec.resume.then_some(&self.spec.id)).await?;
        stored::rename(&self.spec, &id);
        (self.spec.id, self.spec.resume) = (id.clone(), true);
        (self.emit)(Event::Session(id));
        (self.emit)(Event::Recap(recap(&std::mem::take(&mut connection.updates))));
        stored::title(&self.spec).into_iter().for_each(|title| (self.emit)(Event::Title(title)));
        self.restore_model(connection).await;
        if self.spec.custom_agent.is_some() {
            return Err(Error::Fatal("it has no custom agents".to_owned()));
        }
        self.instructions = self.spec.instructions().await;
        self.instructions.warnings.drain(..).for_each(|text| (self.emit)(Event::Warning(text)));
        Ok(resumed)
    }

    fn send(
        &mut self,
        connection: &mut Connection,
        Message { typed, body, images }: Message,
    ) -> Turn {
        stored::touch(&self.spec, &typed);
        let briefing = match std::mem::take(&mut self.needs_briefing) {
            true => format!("{}{}\n\n", self.instructions.text, gemini::briefing(self.spec.mode)),
            false => String::new(),
        };
        let notes = std::mem::take(&mut *self.notes.lock().expect("no holder panics"));
        let mut text = (briefing + &notes + &body).trim_start().to_owned();
        // The agent would run one of its own commands, such as `/extensions install`.
        if text.starts_with(['/', '$']) {
            text.insert_str(0, "The user says: ");
        }
        let images = images
            .into_iter()
            .map(|it| ContentBlock::Image(ImageContent::new(it.base64, it.mime_type)));
        let blocks =
            [ContentBlock::Text(TextContent::new(text))].into_iter().chain(images).collect();
        let request = connection
            .link
            .request("session/prompt", PromptRequest::new(self.spec.id.clone(), blocks));
        let desk = Desk {
            spec: self.spec.clone(),
            paths: connection.paths.clone(),
            is_bound: connection.is_bound,
            emit: self.emit.clone(),
            turn: self.spec.toolbox.consent.turn(),
            ledger: Default::default(),
            notes: self.notes.clone(),
        };
        Turn::new(request, desk)
    }

    fn finish(&mut self, reply: Result<Value, Error>, is_refused: bool) {
        let reason = reply.as_ref().ok().and_then(|it| it["stopReason"].as_str());
        let event = match (&reply, reason) {
            (Err(error), _) => Some(Event::error(error.to_string())),
            (_, Some("end_turn")) => Some(Event::Received),
            (_, Some("cancelled")) => Some(Event::error("The agent cancelled the turn".to_owned())),
            (_, reason) => Some(Event::error(format!(
                "The agent stopped early ({})",
                reason.unwrap_or("no reason")
            ))),
        };
        // The agent may have dropped the prompt, and the briefing with it.
        self.needs_briefing |= reason != Some("end_turn");
        reply.iter().for_each(|reply| self.count(&reply["usage"]));
        self.restarts.forgive();
        event
            .into_iter()
            .chain(is_refused.then_some(Event::Withdrawn))
            .chain([Event::Idle])
            .for_each(&*self.emit);
    }

    fn tap(&self, incoming: &Incoming) {
        let (method, params) = match incoming {
            _ if !self.spec.settings.raw_events => return,
            Incoming::Update(update) => ("session/update", json!({"update": update})),
            Incoming::Permission(request, _) => ("session/request_permission", json!(request)),
            Incoming::Read(request, _) => ("fs/read_text_file", json!(request)),
            Incoming::Write(request, _) => ("fs/write_text_file", json!(request)),
            Incoming::Reply(_, reply) => {
                return (self.emit)(Event::Raw(json!({"result": reply.as_ref().ok()})));
            }
            Incoming::Stray(_) => return,
        };
        (self.emit)(Event::Raw(json!({"method": method, "params": params})));
    }
}

/// Between turns an agent gets nothing.
fn refuse(incoming: Incoming) {
    let error = agent_client_protocol::Error::invalid_request();
    let _ = match incoming {
        Incoming::Permission(_, reply) => reply.respond_with_error(error),
        Incoming::Read(_, reply) => reply.respond_with_error(error),
        Incoming::Write(_, reply) => reply.respond_with_error(error),
        _ => Ok(()),
    };
}

/// The text of a loaded session. Gemini also replays its own set-up and its calls as text.
fn recap(updates: &[Value]) -> Vec<Past> {
    let is_internal = |text: &&str| {
        ["<session_context>", "[Function "].iter().any(|it| text.trim_start().starts_with(it))
    };
    let mut past = Vec::new();
    for update in updates {
        let Some(text) = update["content"]["text"].as_str().filter(|it| !is_internal(it)) else {
            continue;
        };
        match (update["sessionUpdate"].as_str(), past.last_mut()) {
            (Some("user_message_chunk"), _) => past.push(Past::Prompt(text.to_owned())),
            (Some("agent_message_chunk"), Some(Past::Said(_, said))) => *said += text,
            (Some("agent_message_chunk"), _) => {
                past.push(Past::Said(Stream::Text, text.to_owned()))
            }
            _ => {}
        }
    }
    past
}
