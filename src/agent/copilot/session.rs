//! The life of one session: connect, relay commands and events, and reconnect with back-off.

use std::time::Duration;

use copilot_sdk::MessageOptions;
use copilot_sdk::subscription::RecvErrorKind;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Copilot;
use super::connect::{Connection, connect};
use super::error::Error;
use super::events::Translator;
use crate::agent::{Command, Event, Message, SessionSpec};

/// The pause before each restart in a row. One more death is a failure.
const BACK_OFF: [Duration; 3] =
    [Duration::from_millis(250), Duration::from_millis(500), Duration::from_secs(1)];
/// A CLI that lived this long, or finished a turn, starts the count again.
const STEADY: Duration = Duration::from_secs(60);
/// A CLI that takes longer to stop a turn is frozen.
const STOP_LIMIT: Duration = Duration::from_secs(5);

type Emit = Box<dyn Fn(Event) + Send + Sync>;

pub async fn supervise(
    copilot: Copilot,
    spec: SessionSpec,
    commands: UnboundedReceiver<Command>,
    emit: Emit,
) {
    let translator = Translator::new(spec.workspace.clone());
    let mut relay = Relay { copilot, spec, commands, emit, translator, deaths: 0 };
    loop {
        (relay.emit)(Event::Connecting);
        let started = Instant::now();
        let Err(error) = relay.run().await else { return };
        if started.elapsed() > STEADY {
            relay.deaths = 0;
        }
        let (Error::Exited(_), Some(&pause)) = (&error, BACK_OFF.get(relay.deaths)) else {
            tracing::debug!(%error, "the cause");
            tracing::warn!(session = relay.spec.id, "gave up connecting");
            return (relay.emit)(Event::Failed(error.to_string()));
        };
        relay.deaths += 1;
        (relay.emit)(Event::Disconnected);
        sleep(pause).await;
    }
}

struct Relay {
    copilot: Copilot,
    spec: SessionSpec,
    commands: UnboundedReceiver<Command>,
    emit: Emit,
    translator: Translator,
    deaths: usize,
}

/// What we wait for, and until when.
#[derive(Clone, Copy)]
enum Waiting {
    Prompt,
    Answer(Instant),
    Stop(Instant),
}

impl Relay {
    /// Runs one connection. Ok means that the chat was closed.
    async fn run(&mut self) -> Result<(), Error> {
        let connection = connect(&self.copilot, &self.spec).await?;
        // Whatever is queued was meant for a turn that the chat has since marked as interrupted.
        while self.commands.try_recv().is_ok() {}
        let mut connection = self.announce(connection);
        let stall = self.spec.settings.timeouts.stall;
        let mut waiting = Waiting::Prompt;
        loop {
            let deadline = match waiting {
                Waiting::Prompt => None,
                Waiting::Answer(deadline) | Waiting::Stop(deadline) => Some(deadline),
            };
            let event = tokio::select! {
                biased;
                command = self.commands.recv() => match (command, waiting) {
                    (None, _) => {
                        let _ = connection.cli.request("close", connection.session.disconnect()).await;
                        return Ok(());
                    }
                    (Some(Command::Send(message)), _) => {
                        waiting = Waiting::Answer(Instant::now() + stall);
                        self.send(&mut connection, message).await?
                    }
                    (Some(Command::Stop), Waiting::Answer(_)) => {
                        waiting = Waiting::Stop(Instant::now() + STOP_LIMIT);
                        let _ = timeout(STOP_LIMIT, connection.session.abort()).await;
                        continue;
                    }
                    (Some(Command::Stop), _) => continue,
                },
                received = connection.events.recv() => match received {
                    Ok(event) => self.translator.translate(event),
                    // The whole message makes up for lost deltas.
                    Err(error) if matches!(error.kind(), RecvErrorKind::Lagged(_)) => continue,
                    Err(_) => return Err(connection.cli.end().await),
                },
                error = connection.cli.exited() => return Err(error),
                Some(()) = async { sleep_until(deadline?).await; Some(()) } => {
                    match (is_processing(&connection).await, waiting) {
                        (Some(false), _) => Some(Event::Idle),
                        (_, Waiting::Stop(_)) => return Err(connection.cli.end().await),
                        _ => Some(Event::Stalled),
                    }
                }
            };
            if let Waiting::Answer(deadline) = &mut waiting {
                *deadline = Instant::now() + stall;
            }
            if event == Some(Event::Idle) {
                (waiting, self.deaths) = (Waiting::Prompt, 0);
            }
            event.into_iter().for_each(&self.emit);
        }
    }

    fn announce(&mut self, mut connection: Connection) -> Connection {
        tracing::info!(session = self.spec.id, resumed = connection.resumed, "connected");
        self.spec.resume = true;
        for warning in connection.warnings.drain(..) {
            (self.emit)(Event::Warning(warning));
        }
        let model = connection.model.clone();
        (self.emit)(Event::Connected { model, resumed: connection.resumed });
        connection
    }

    async fn send(
        &mut self,
        connection: &mut Connection,
        message: Message,
    ) -> Result<Option<Event>, Error> {
        let mut result = deliver(connection, &message).await;
        // The CLI drops idle sessions. Only then is it sure that the prompt did not arrive.
        if result.as_ref().is_err_and(Error::is_unknown_session) {
            let resumed = connect(&self.copilot, &self.spec).await?;
            *connection = self.announce(resumed);
            result = deliver(connection, &message).await;
        }
        match result {
            Ok(()) => Ok(None),
            Err(Error::Request { source, .. }) => {
                (self.emit)(Event::Error(source.to_string()));
                Ok(Some(Event::Idle))
            }
            Err(_) => Err(connection.cli.end().await),
        }
    }
}

async fn deliver(connection: &Connection, message: &Message) -> Result<(), Error> {
    let options = MessageOptions::new(&message.body).with_display_prompt(&message.typed);
    connection.cli.request("take the prompt", connection.session.send(options)).await.map(drop)
}

/// `session.idle` can get lost, so silence is checked with the CLI.
async fn is_processing(connection: &Connection) -> Option<bool> {
    let metadata = connection.session.rpc().metadata();
    let result = timeout(Duration::from_secs(1), metadata.is_processing()).await;
    Some(result.ok()?.ok()?.processing)
}
