//! An agent that speaks ACP, as an [`Agent`]. Each has a process or a socket of its own.

use std::sync::{Arc, Mutex};

use agent_client_protocol::v1::schema::{
    CancelNotification, ContentBlock, ImageContent, PromptRequest, TextContent,
};
use async_trait::async_trait;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::connect::AcpConnection;
use super::link::Incoming;
use super::profiles::Profile;
use super::serve::TurnServer;
use super::turn::AcpTurn;
use super::{Error, stored};
use crate::agent::SessionSpec;
use crate::agent::driver::{Agent, Failure, Next, PROCESS_RESTARTS, Progress, SOCKET_RESTARTS};
use crate::agent::server_errors::REFUSALS;
use crate::config::AgentDefinition;
use crate::context::instructions::Instructions;
use crate::domain::{
    Control, Event, HistoryItem, Message, Mode, ModelUsage, Query, Reply, ReplySender, Stream,
};
use crate::platform::processes::Processes;
use crate::platform::tasks::blocking;

pub struct AcpAgent {
    pub(super) spec: SessionSpec,
    /// Since this chat connected first.
    pub(super) usage: Vec<ModelUsage>,
    pub(super) model: Option<String>,
    processes: Processes,
    definition: AgentDefinition,
    instructions: Instructions,
    /// The protocol has no system prompt, so the next prompt carries ours.
    needs_briefing: bool,
    has_connected: bool,
    /// What the model is told with the next prompt.
    notes: Arc<Mutex<String>>,
}

#[async_trait]
impl Agent for AcpAgent {
    type Connection = AcpConnection;
    type Incoming = Incoming;
    type Error = Error;

    async fn connect(&mut self) -> Result<AcpConnection, Error> {
        let mut connection =
            AcpConnection::open(&self.processes, &self.definition, &self.spec).await?;
        connection.is_resumed = self.start(&mut connection).await?;
        Ok(connection)
    }

    fn announce(&mut self, connection: &mut AcpConnection) {
        self.needs_briefing = true;
        self.has_connected = true;
        if self.spec.mode == Mode::Auto {
            self.spec.events.warn_once(
                "Commands ask first, as in agent mode, since only Copilot has a sandbox.",
            );
        }
        self.spec.events.emit(Event::Connected {
            instructions: self.instructions.names.clone(),
            resumed: std::mem::replace(&mut connection.is_resumed, true),
            mode: self.spec.mode,
            control: if connection.is_bound { Control::Modes } else { Control::Unmanaged },
        });
    }

    async fn send(
        &mut self,
        connection: &mut AcpConnection,
        message: Message,
    ) -> Result<Progress, Error> {
        // The turn may be stopped while the record is written.
        let turn = self.spec.turn.token();
        let typed = message.typed.clone();
        self.with_records(move |spec| stored::touch(spec, &typed)).await;
        connection.turn = Some(self.prompt(connection, message, turn));
        Ok(Progress::Alive)
    }

    async fn stop(&mut self, connection: &mut AcpConnection) {
        connection.link.notify(CancelNotification::new(self.spec.id.clone()));
    }

    /// Our own policy decides each call, so the session needs only a new briefing.
    async fn set_mode(&mut self, _: &mut AcpConnection, mode: Mode) -> Result<Next, Error> {
        self.spec.mode = mode;
        Ok(Next::Announce)
    }

    async fn query(
        &mut self,
        connection: &mut AcpConnection,
        query: Query,
        reply: ReplySender,
        is_busy: bool,
    ) -> Result<Next, Error> {
        if matches!(query, Query::Login) && !is_busy {
            let result = connection.log_in("").await.map(|()| Reply::Done(true));
            let _ = reply.send(result.map_err(|it| format!("The login did not change: {it}.")));
            // The agent may be left waiting for a code.
            return Ok(Next::Reconnect);
        }
        let _ = reply.send(self.answer(connection, query, is_busy).await);
        Ok(Next::Continue)
    }

    async fn receive(connection: &mut AcpConnection) -> Result<Incoming, Error> {
        connection.link.next().await
    }

    async fn handle(&mut self, connection: &mut AcpConnection, incoming: Incoming) -> Progress {
        self.tap(&incoming);
        match (incoming, &mut connection.turn) {
            (Incoming::Reply(number, reply), Some(turn)) if number == turn.request => {
                // An agent that gives the server's status has dropped the prompt.
                let is_refusal = |error: &agent_client_protocol::Error| {
                    REFUSALS.contains(&i32::from(error.code).into())
                };
                let is_refused = turn.is_blank() && reply.as_ref().is_err_and(is_refusal);
                self.finish(reply.map_err(Error::Refused), is_refused);
                connection.turn = None;
                return Progress::TurnEnded;
            }
            (incoming, Some(turn)) => turn.take(incoming).await,
            (incoming, None) => refuse(incoming),
        }
        Progress::Alive
    }

    async fn kill(connection: &mut AcpConnection) -> Error {
        Error::Lost(connection.link.peer.end().await)
    }

    fn explain(&self, error: Error) -> Failure {
        let settings = self.spec.settings();
        let step = if settings.is_unattended { "" } else { " /connect tries again." };
        let message = format!("The agent {} can't be used: {error}.{step}", settings.agent);
        match (error, &self.definition.url) {
            (Error::Lost(_), None) => Failure::Lost { message, restarts: PROCESS_RESTARTS },
            // A server that was never there is more likely a mistake than an outage.
            (Error::Lost(_), Some(_)) if self.has_connected => {
                Failure::Lost { message, restarts: SOCKET_RESTARTS }
            }
            _ => Failure::Fatal(message),
        }
    }
}

impl AcpAgent {
    pub fn new(processes: Processes, definition: AgentDefinition, spec: SessionSpec) -> Self {
        AcpAgent {
            spec,
            processes,
            definition,
            usage: Vec::new(),
            model: None,
            instructions: Instructions::default(),
            needs_briefing: true,
            has_connected: false,
            notes: Arc::default(),
        }
    }

    /// For work on the stored records of sessions.
    pub(super) async fn with_records<T: Send + 'static>(
        &self,
        work: impl FnOnce(&SessionSpec) -> T + Send + 'static,
    ) -> T {
        let spec = self.spec.clone();
        blocking(move || work(&spec)).await
    }

    /// Returns whether the agent still had the session.
    async fn start(&mut self, connection: &mut AcpConnection) -> Result<bool, Error> {
        let (id, resumed) =
            connection.start_session(self.spec.resume.then_some(&self.spec.id)).await?;
        let new_id = id.clone();
        self.with_records(move |spec| stored::rename(spec, &new_id)).await;
        self.spec.id = id.clone();
        self.spec.resume = true;
        self.spec.events.emit(Event::Session(id));
        let updates = std::mem::take(&mut connection.updates);
        self.spec.events.emit(Event::Recap(recap(&updates, connection.profile)));
        self.spec.events.emit_all(self.with_records(stored::title).await.map(Event::Title));
        self.restore_model(connection).await;
        if self.spec.custom_agent.is_some() {
            return Err(Error::Fatal("it has no custom agents".to_owned()));
        }
        self.instructions = self.spec.instructions(Instructions::default()).await;
        self.spec.events.emit_all(self.instructions.warnings.drain(..).map(Event::WarningOnce));
        Ok(resumed)
    }

    fn prompt(
        &mut self,
        connection: &mut AcpConnection,
        Message { body, images, replaces, .. }: Message,
        turn: CancellationToken,
    ) -> AcpTurn {
        let of_mode =
            if connection.is_bound { (connection.profile.briefing)(self.spec.mode) } else { "" };
        let briefing = match std::mem::take(&mut self.needs_briefing) {
            true => format!("{}{of_mode}\n\n", self.instructions.text),
            false => String::new(),
        };
        let notes = std::mem::take(&mut *self.notes.lock().expect("no holder panics"));
        // The protocol has no way to take a turn back.
        let again = if replaces.is_some() {
            "Disregard your last answer, and answer this anew.\n\n"
        } else {
            ""
        };
        let mut text = (briefing + &notes + again + &body).trim_start().to_owned();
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
        let server = TurnServer {
            spec: self.spec.clone(),
            paths: connection.paths.clone(),
            is_bound: connection.is_bound,
            profile: connection.profile,
            turn,
            ledger: Default::default(),
            notes: self.notes.clone(),
        };
        AcpTurn::new(request, server)
    }

    fn finish(&mut self, reply: Result<Value, Error>, is_refused: bool) {
        let reason = reply.as_ref().ok().and_then(|it| it["stopReason"].as_str());
        let event = match (&reply, reason) {
            (Err(error), _) => Some(Event::turn_failed(error.to_string())),
            (_, Some("end_turn")) => Some(Event::Received),
            (_, Some("cancelled")) => {
                Some(Event::turn_failed("The agent cancelled the turn".to_owned()))
            }
            (_, reason) => Some(Event::turn_failed(format!(
                "The agent stopped early ({})",
                reason.unwrap_or("no reason")
            ))),
        };
        // The agent may have dropped the prompt, and the briefing with it.
        self.needs_briefing |= reason != Some("end_turn");
        reply.iter().for_each(|reply| self.count(&reply["usage"]));
        self.spec.events.emit_all(event.into_iter().chain(is_refused.then_some(Event::Withdrawn)));
    }

    fn tap(&self, incoming: &Incoming) {
        let (method, params) = match incoming {
            _ if !self.spec.settings().raw_events => return,
            Incoming::Update(update) => ("session/update", json!({"update": update})),
            Incoming::Permission(request, _) => ("session/request_permission", json!(request)),
            Incoming::Read(request, _) => ("fs/read_text_file", json!(request)),
            Incoming::Write(request, _) => ("fs/write_text_file", json!(request)),
            Incoming::Reply(_, reply) => {
                return self.spec.events.emit(Event::Raw(json!({"result": reply.as_ref().ok()})));
            }
            Incoming::Stray(_) => return,
        };
        self.spec.events.emit(Event::Raw(json!({"method": method, "params": params})));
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

/// The text of a loaded session.
fn recap(updates: &[Value], profile: &Profile) -> Vec<HistoryItem> {
    let mut past = Vec::new();
    for update in updates {
        let Some(text) = update["content"]["text"].as_str().filter(|it| !(profile.is_internal)(it))
        else {
            continue;
        };
        match (update["sessionUpdate"].as_str(), past.last_mut()) {
            (Some("user_message_chunk"), _) => past.push(HistoryItem::Prompt(text.to_owned())),
            (Some("agent_message_chunk"), Some(HistoryItem::Said(_, said))) => *said += text,
            (Some("agent_message_chunk"), _) => {
                past.push(HistoryItem::Said(Stream::Text, text.to_owned()))
            }
            _ => {}
        }
    }
    past
}
