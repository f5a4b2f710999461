//! An agent that speaks ACP, as an [`Agent`]. Each has a process or a socket of its own.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_client_protocol::v1::schema::{ContentBlock, ImageContent, PromptRequest, TextContent};
use async_trait::async_trait;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::connect::AcpConnection;
use super::interruption::{GO_ON, Interruption};
use super::link::Incoming;
use super::serve::TurnServer;
use super::turn::AcpTurn;
use super::{Error, calls, profiles, replay, stored};
use crate::agent::SessionSpec;
use crate::agent::driver::{Agent, Failure, Next, PROCESS_RESTARTS, Progress, SOCKET_RESTARTS};
use crate::agent::server_errors::REFUSALS;
use crate::config::AgentDefinition;
use crate::context::instructions::Instructions;
use crate::domain::{
    ContextUsage, Control, Event, Message, Mode, ModelChoice, ModelUsage, Query, Reply,
    ReplySender, Request, RequestKind,
};
use crate::platform::processes::Processes;
use crate::platform::tasks::blocking;

/// Nothing marks the end of what an agent says between turns.
const ASIDE_PAUSE: Duration = Duration::from_millis(500);

pub struct AcpAgent {
    pub(super) spec: SessionSpec,
    /// Since this chat connected first.
    pub(super) usage: Vec<ModelUsage>,
    pub(super) model: Option<String>,
    /// The user's choice among an unmanaged agent's modes.
    pub(super) own_mode: Option<String>,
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
        // A turn that ended with the last connection has yet to get what its commands did.
        self.spec.toolbox.editing.catch_up_with_commands(true).await;
        self.get_consent().await?;
        let mut connection =
            AcpConnection::open(&self.processes, &self.definition, &self.spec).await?;
        connection.is_resumed = self.start(&mut connection).await?;
        Ok(connection)
    }

    fn announce(&mut self, connection: &mut AcpConnection) {
        self.needs_briefing = true;
        self.has_connected = true;
        if self.spec.mode == Mode::Auto && connection.is_bound {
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
        if !connection.is_bound {
            // It may write at any moment, and need not say so first.
            self.spec.toolbox.editing.before_command("", "").await;
        }
        self.show_aside(connection);
        connection.turn = Some(self.prompt(connection, message, turn));
        Ok(Progress::Alive)
    }

    async fn end_turn(&mut self, _: &mut AcpConnection) {
        self.spec.toolbox.editing.catch_up_with_commands(true).await;
    }

    async fn stop(&mut self, connection: &mut AcpConnection) {
        connection.link.canceller(&self.spec.id)();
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
        for update in std::mem::take(&mut connection.updates) {
            self.take_news(connection, &update);
        }
        Ok(Next::Continue)
    }

    async fn receive(connection: &mut AcpConnection) -> Result<Incoming, Error> {
        if connection.aside.is_empty() {
            return connection.link.next().await;
        }
        tokio::time::timeout(ASIDE_PAUSE, connection.link.next())
            .await
            .unwrap_or(Ok(Incoming::Pause))
    }

    async fn handle(&mut self, connection: &mut AcpConnection, incoming: Incoming) -> Progress {
        self.tap(&incoming);
        if let Incoming::Update(update) = &incoming {
            self.take_news(connection, update);
        }
        match (incoming, &mut connection.turn) {
            (Incoming::Reply(number, reply), Some(turn)) if number == turn.request => {
                // An agent that gives the server's status has dropped the prompt.
                let is_refusal = |error: &agent_client_protocol::Error| {
                    REFUSALS.contains(&i32::from(error.code).into())
                };
                let is_refused = turn.is_blank() && reply.as_ref().is_err_and(is_refusal);
                turn.settle().await;
                let token = turn.server.turn.clone();
                let goes_on = turn.server.interruption.has_happened() && !token.is_cancelled();
                let has_refused = turn.server.ledger().has_refused;
                let was_cancelled = reply.as_ref().is_ok_and(|it| it["stopReason"] == "cancelled");
                let is_command = turn.is_command;
                if is_command && turn.is_blank() && reply.is_ok() && !was_cancelled {
                    let hint = match connection.is_bound {
                        true => {
                            " One that runs a shell line by itself works only if the agent is unmanaged."
                        }
                        false => "",
                    };
                    self.spec
                        .events
                        .emit(Event::Notice(format!("The command gave no output.{hint}")));
                }
                connection.turn = None;
                if goes_on {
                    reply.iter().for_each(|reply| self.count(&reply["usage"]));
                    let message = Message { body: GO_ON.to_owned(), ..Message::default() };
                    connection.turn = Some(self.prompt(connection, message, token));
                    return Progress::Alive;
                }
                let reply = reply.map(|mut it| {
                    if has_refused && was_cancelled {
                        it["stopReason"] = "end_turn".into();
                    }
                    it
                });
                self.finish(reply.map_err(Error::Refused), is_refused);
                // A command may have cleared or summarized its context.
                if is_command {
                    self.needs_briefing = true;
                    self.spec.events.emit(Event::Compacted(None));
                }
                return Progress::TurnEnded;
            }
            (incoming, Some(turn)) => turn.take(incoming).await,
            (Incoming::Pause, None) => self.show_aside(connection),
            (Incoming::Update(update), None) => match update["sessionUpdate"].as_str() {
                Some("agent_message_chunk") => {
                    connection.aside += &calls::chunk_text(&update).unwrap_or_default()
                }
                Some("tool_call") => {
                    connection.aside +=
                        &format!("\n{}\n", connection.paths.describe(&update, connection.profile));
                }
                Some("plan") => self.spec.events.emit(Event::Plan(calls::plan(&update["entries"]))),
                _ => {}
            },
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
            own_mode: None,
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

    /// For a known agent that nothing binds. The answer lasts for the chat.
    async fn get_consent(&mut self) -> Result<(), Error> {
        let profile = profiles::by_command(&self.definition.cmd);
        let Some(terms) =
            profile.terms.filter(|_| !self.definition.unmanaged && self.definition.url.is_none())
        else {
            return Ok(());
        };
        let settings = self.spec.settings();
        if settings.is_unattended {
            return Err(Error::Fatal(format!(
                "our modes don't bind it. {terms} To accept that, give --unmanaged, or `unmanaged = true` in a suite"
            )));
        }
        let body = format!(
            "{terms} Our modes, rules and secret files bind only what it asks for. /diff and /undo cover what it \
             changes in the workspace. `agents.{}.unmanaged = true` skips this question.",
            settings.agent
        );
        let request = Request::new(
            RequestKind::Approval,
            format!("Start {} on its own terms", profile.title),
            body,
        );
        let answer = self.spec.events.ask(request.reserved()).await;
        answer.map_err(|_| Error::Fatal("you chose not to start it".to_owned()))?;
        self.definition.unmanaged = true;
        Ok(())
    }

    /// Follows what an update says of the session, in a turn or between turns.
    fn take_news(&mut self, connection: &mut AcpConnection, update: &Value) {
        let events = &self.spec.events;
        match update["sessionUpdate"].as_str().unwrap_or_default() {
            "available_commands_update" if connection.profile.has_commands => {
                connection.offers.take(update);
                events.emit(Event::Offers {
                    commands: connection.offers.commands(),
                    takes_steering: false,
                });
            }
            "current_mode_update" | "config_option_update" => {
                let before = connection.offers.setting("mode").current.map(String::from);
                connection.offers.take(update);
                let mode = connection.offers.modes().into_iter().find(|it| it.is_current);
                if let Some(mode) =
                    mode.filter(|it| !connection.is_bound && before.as_ref() != Some(&it.id))
                {
                    events.emit(Event::Notice(format!(
                        "The agent is now in its mode {}.",
                        mode.name
                    )));
                    self.own_mode = Some(mode.id);
                }
                let model = connection.offers.setting("model").current.map(String::from);
                if let Some(id) = model.filter(|it| self.model.as_ref() != Some(it)) {
                    self.model = Some(id.clone());
                    events.emit(Event::Model(ModelChoice { id, effort: None }));
                }
            }
            "usage_update" => {
                let context = update["used"].as_u64().zip(update["size"].as_u64());
                events.emit_all(
                    context.map(|(used, limit)| Event::ContextUsage(ContextUsage { used, limit })),
                );
            }
            _ => {}
        }
    }

    fn show_aside(&self, connection: &mut AcpConnection) {
        let aside = std::mem::take(&mut connection.aside);
        let text = Some(aside.trim()).filter(|it| !it.is_empty());
        self.spec
            .events
            .emit_all(text.map(|it| Event::Notice(format!("Between turns, the agent said: {it}"))));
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
        self.spec.events.emit(Event::Recap(replay::history(
            &connection.updates,
            &connection.paths,
            connection.profile,
        )));
        if let Some(binding) = connection.profile.session.as_ref().filter(|_| connection.is_bound) {
            connection.choose(&self.spec.id, "mode", binding.mode).await?;
        }
        self.spec.events.emit_all(self.with_records(stored::title).await.map(Event::Title));
        self.restore_choices(connection).await?;
        for update in std::mem::take(&mut connection.updates) {
            self.take_news(connection, &update);
        }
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
        Message { typed, body, images, replaces, .. }: Message,
        turn: CancellationToken,
    ) -> AcpTurn {
        let of_mode =
            if connection.is_bound { (connection.profile.briefing)(self.spec.mode) } else { "" };
        let (word, input) = typed.split_once(char::is_whitespace).unwrap_or((&typed, ""));
        let command = word
            .strip_prefix('/')
            .and_then(|name| self.command_line(connection, name, input.trim()));
        let command = command.filter(|it| body.ends_with(it));
        let briefing = match command.is_none() && std::mem::take(&mut self.needs_briefing) {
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
        let mut ours = (briefing + &notes + again).trim_start().to_owned();
        let text = match &command {
            // An agent takes a command only alone, so the rest goes with the next prompt.
            Some(line) => {
                ours += &body[..body.len() - line.len()];
                *self.notes.lock().expect("no holder panics") = ours;
                line.clone()
            }
            // The agent would run a command that the user didn't choose, such as `/extensions install`.
            None if body.trim_start().starts_with(['/', '$']) => {
                replay::with_notes(&format!("The user says: {body}"), &ours)
            }
            None => replay::with_notes(&body, &ours),
        };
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
            filter: connection.filter.clone(),
            shown: Default::default(),
            turn,
            interruption: Interruption::new(connection.link.canceller(&self.spec.id)),
            ledger: Default::default(),
            notes: self.notes.clone(),
        };
        let mut turn = AcpTurn::new(request, server);
        turn.is_command = command.is_some();
        turn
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
            Incoming::Tool(..) | Incoming::Stray(_) | Incoming::Pause => return,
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
