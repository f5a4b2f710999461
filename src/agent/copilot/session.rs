//! The life of one session: connect, relay commands and events, and reconnect with back-off.

use std::sync::Arc;
use std::time::Duration;

use copilot_sdk::subscription::RecvErrorKind;
use copilot_sdk::{Attachment, MessageOptions};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep_until, timeout};

use super::connect::connect;
use super::error::Error;
use super::events::Translator;
use super::extensions::Extensions;
use super::link::{Connection, Link};
use super::process::Cli;
use super::{elicitation, queries};
use crate::agent::restarts::{PROCESS_RESTARTS, Restarts, STOP_LIMIT};
use crate::agent::{Agents, Command, Emit, Event, Image, Message, Query, Reply, SessionSpec};
use crate::policy::Mode;

/// The session is not idle while a command runs in the background, but the turn is over.
const IDLE_GRACE: Duration = Duration::from_millis(500);

type ReplySender = tokio::sync::oneshot::Sender<Result<Reply, String>>;

pub async fn supervise(
    agents: Agents,
    spec: SessionSpec,
    commands: UnboundedReceiver<Command>,
    emit: Emit,
) {
    let translator = Translator::new(spec.workspace.clone(), spec.attach.is_some());
    let restarts = Restarts::new(PROCESS_RESTARTS);
    let mut relay = Relay { agents, spec, commands, emit, translator, restarts, kept_cli: None };
    loop {
        (relay.emit)(Event::Connecting);
        let error = match relay.run().await {
            Ok(End::Closed) => return,
            Ok(End::ModeChanged) => continue,
            Err(error) => error,
        };
        if !(matches!(error, Error::Exited(_)) && relay.restarts.wait(&relay.emit).await) {
            tracing::debug!(%error, "the cause");
            tracing::warn!(session = relay.spec.id, "gave up connecting");
            return (relay.emit)(Event::Failed(
                error.with_next_step(relay.spec.settings.is_unattended),
            ));
        }
    }
}

struct Relay {
    agents: Agents,
    spec: SessionSpec,
    commands: UnboundedReceiver<Command>,
    emit: Emit,
    translator: Translator,
    restarts: Restarts,
    kept_cli: Option<Arc<Cli>>,
}

/// What we wait for, and until when.
#[derive(Clone, Copy)]
enum Waiting {
    Prompt,
    Answer(Instant),
    Stop(Instant),
}

enum End {
    Closed,
    ModeChanged,
}

impl Relay {
    /// Runs one connection.
    async fn run(&mut self) -> Result<End, Error> {
        let connection = connect(&self.agents, &self.spec, &self.translator.outcomes).await?;
        // A queued prompt was meant for a turn that the chat has since marked as interrupted.
        while let Ok(command) = self.commands.try_recv() {
            match command {
                Command::Query(query, sender) => {
                    self.query(connection.link.clone(), query, sender).await
                }
                Command::SetMode(mode) => return self.change_mode(&connection.link, mode).await,
                Command::Send(_) | Command::Stop => {}
            }
        }
        let mut connection = self.announce(connection);
        let mut forms = elicitation::Shared::default();
        let stall = self.spec.settings.timeouts.stall;
        let (mut waiting, mut patience) = (Waiting::Prompt, stall);
        loop {
            let cli = connection.link.cli.clone();
            let deadline = match waiting {
                Waiting::Prompt => None,
                Waiting::Answer(deadline) | Waiting::Stop(deadline) => Some(deadline),
            };
            let event = tokio::select! {
                biased;
                command = self.commands.recv() => match (command, waiting) {
                    (None, _) => {
                        if self.spec.attach.is_none() {
                            let _ = close(&connection.link).await;
                        }
                        return Ok(End::Closed);
                    }
                    (Some(Command::SetMode(mode)), _) => {
                        return self.change_mode(&connection.link, mode).await;
                    }
                    (Some(Command::Send(message)), _) => {
                        waiting = Waiting::Answer(Instant::now() + stall);
                        self.send(&mut connection, message).await?
                    }
                    (Some(Command::Stop), Waiting::Answer(_)) => {
                        waiting = Waiting::Stop(Instant::now() + STOP_LIMIT);
                        connection.link.tripwire.check().await;
                        let _ = timeout(STOP_LIMIT, connection.link.session.abort()).await;
                        continue;
                    }
                    (Some(Command::Stop), _) => continue,
                    (Some(Command::Query(query, sender)), _) => {
                        self.query(connection.link.clone(), query, sender).await;
                        continue;
                    }
                },
                received = connection.next_event() => match received.inspect(|event| self.tap(event)) {
                    Ok(event) if event.event_type == "session.todos_changed" => queries::plan(&connection.link).await,
                    Ok(event) => {
                        if self.spec.attach.is_some() {
                            forms.follow(&event, &connection.link, &self.spec.toolbox.consent, &self.emit);
                        }
                        if event.event_type == "assistant.idle" && event.agent_id.is_none() {
                            patience = IDLE_GRACE;
                        }
                        self.translator.translate(event)
                    }
                    // The whole message makes up for lost deltas.
                    Err(error) if matches!(error.kind(), RecvErrorKind::Lagged(_)) => continue,
                    Err(_) => return Err(connection.link.cli.end().await),
                },
                error = cli.exited() => return Err(error),
                Some(()) = async { sleep_until(deadline?).await; Some(()) } => {
                    match (connection.link.is_processing().await, waiting) {
                        (Some(false), _) => Some(Event::Idle),
                        (_, Waiting::Stop(_)) => return Err(connection.link.cli.end().await),
                        _ if std::mem::replace(&mut patience, stall) != stall => None,
                        _ => Some(Event::Stalled),
                    }
                }
            };
            if matches!(event, Some(Event::Idle | Event::Woke | Event::Prompted(_))) {
                patience = stall;
            }
            waiting = match (&event, waiting) {
                (Some(Event::Idle), _) => {
                    self.restarts.forgive();
                    Waiting::Prompt
                }
                (Some(Event::Woke | Event::Prompted(_)), Waiting::Prompt)
                | (_, Waiting::Answer(_)) => Waiting::Answer(Instant::now() + patience),
                _ => waiting,
            };
            event.into_iter().for_each(&*self.emit);
        }
    }

    /// What an event holds beside its meaning.
    fn tap(&self, event: &copilot_sdk::SessionEvent) {
        if event.event_type == "assistant.message" && !event.data["citations"].is_null() {
            (self.emit)(Event::Citations(event.data["citations"].clone()));
        }
        if self.spec.settings.raw_events {
            (self.emit)(Event::Raw(serde_json::json!(event)));
        }
    }

    /// A session gets its tools and guards as it connects, so it has to connect again.
    async fn change_mode(&mut self, link: &Link, mode: Mode) -> Result<End, Error> {
        (self.spec.mode, self.spec.resume) = (mode, true);
        // Otherwise the CLI would end with its last session.
        self.kept_cli = Some(link.cli.clone());
        close(link).await.map(|()| End::ModeChanged)
    }

    async fn reconnect(&mut self, connection: &mut Connection) -> Result<(), Error> {
        let resumed = connect(&self.agents, &self.spec, &self.translator.outcomes).await?;
        *connection = self.announce(resumed);
        Ok(())
    }

    fn announce(&mut self, mut connection: Connection) -> Connection {
        (self.spec.resume, self.kept_cli) = (true, None);
        self.spec.id = connection.link.session.id().to_string();
        self.translator.ours = std::mem::take(&mut connection.ours);
        connection.news.drain(..).for_each(&*self.emit);
        connection
    }

    /// A query that changes the session is over before the next prompt goes out.
    async fn query(&mut self, link: Arc<Link>, query: Query, sender: ReplySender) {
        if !matches!(query, Query::SetModel(_) | Query::SetCustomAgent { .. } | Query::Compact) {
            tokio::spawn(async move { sender.send(queries::answer(&link, query).await) });
            return;
        }
        let reply = queries::answer(&link, query.clone()).await;
        match (query, &reply) {
            (Query::SetModel(choice), Ok(_)) => self.spec.model = Some(choice),
            (Query::SetCustomAgent { name }, Ok(_)) => self.spec.custom_agent = name,
            (_, Ok(Reply::Compacted { fill, .. })) => {
                (self.emit)(Event::Compacted);
                fill.map(Event::Fill).into_iter().for_each(&*self.emit);
            }
            _ => {}
        }
        let _ = sender.send(reply);
    }

    async fn send(
        &mut self,
        connection: &mut Connection,
        message: Message,
    ) -> Result<Option<Event>, Error> {
        // Files that would run something have changed, so they need trust anew.
        if self.spec.mode == Mode::Agent
            && Extensions::find(&connection.link.cli, &self.spec).await.fingerprint(&self.spec)
                != connection.fingerprint
        {
            let turn = self.spec.toolbox.consent.turn();
            close(&connection.link).await?;
            self.reconnect(connection).await?;
            if turn.is_cancelled() {
                return Ok(Some(Event::Idle));
            }
        }
        self.translator.sent = Some(message.typed.clone());
        let mut result = deliver(connection, &message).await;
        // The CLI drops idle sessions. Only then is it sure that the prompt did not arrive.
        if result.as_ref().is_err_and(Error::is_unknown_session) {
            self.reconnect(connection).await?;
            result = deliver(connection, &message).await;
        }
        match result {
            Ok(()) => Ok(None),
            Err(Error::Request { source, .. }) => {
                (self.emit)(Event::Error(source.to_string()));
                Ok(Some(Event::Idle))
            }
            Err(_) => Err(connection.link.cli.end().await),
        }
    }
}

async fn close(link: &Link) -> Result<(), Error> {
    link.tripwire.check().await;
    link.cli.request("close the session", link.session.disconnect()).await
}

async fn deliver(connection: &Connection, message: &Message) -> Result<(), Error> {
    let blob = |Image { name, mime_type, base64 }| Attachment::Blob {
        data: base64,
        mime_type,
        display_name: Some(name),
    };
    let options = MessageOptions::new(&message.body)
        .with_display_prompt(&message.typed)
        .with_attachments(message.images.iter().cloned().map(blob).collect());
    connection
        .link
        .cli
        .request("take the prompt", connection.link.session.send(options))
        .await
        .map(drop)
}
