//! The life of one session: connect, relay commands and events, and reconnect with back-off.

use std::sync::Arc;
use std::time::Duration;

use copilot_sdk::subscription::RecvErrorKind;
use copilot_sdk::{Attachment, MessageOptions};
use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep_until, timeout};

use super::connect::connect;
use super::error::Error;
use super::events::Translator;
use super::extensions::Extensions;
use super::governance::with_permissions;
use super::link::{Connection, Link};
use super::process::Cli;
use super::provider::Route;
use super::rollback::Rollback;
use super::throttle::Wait;
use super::{background, elicitation, limits, queries};
use crate::agent::messages::plain;
use crate::agent::restarts::{PROCESS_RESTARTS, Restarts, STOP_LIMIT};
use crate::agent::{
    Agents, Command, Edit, Emit, Event, Image, Message, Query, Remedy, Reply, SessionSpec,
};
use crate::policy::{Access, Mode, Ruling, Tool};
use crate::restrictions::Restrictions;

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
        let mut connection = connect(&self.agents, &self.spec, &self.translator.outcomes).await?;
        // A queued prompt was meant for a turn that the chat has since marked as interrupted.
        while let Ok(command) = self.commands.try_recv() {
            match command {
                Command::Query(query, sender) => self.query(&mut connection, query, sender).await,
                Command::SetMode(mode) => return self.change_mode(&connection.link, mode).await,
                Command::Send(_) | Command::Stop => {}
            }
        }
        let mut connection = self.announce(connection);
        let mut forms = elicitation::Shared::default();
        let (mut throttle, mut rollback) = (None::<Wait>, Rollback::default());
        let (mut has_news_of_commands, mut is_waking) = (false, false);
        let stall = self.spec.settings.timeouts.stall;
        let (mut waiting, mut patience) = (Waiting::Prompt, stall);
        loop {
            let cli = connection.link.cli.clone();
            if let (Waiting::Prompt, Some(guard), true) =
                (waiting, &connection.link.guard, self.commands.is_empty())
                && std::mem::take(&mut has_news_of_commands)
            {
                for event in
                    background::report(&connection.link, &guard.reported).await.unwrap_or_default()
                {
                    (waiting, is_waking) = (Waiting::Answer(Instant::now() + stall), true);
                    (self.emit)(event);
                }
            }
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
                        let _ = timeout(STOP_LIMIT, connection.link.session.abort()).await;
                        continue;
                    }
                    (Some(Command::Stop), _) => continue,
                    (Some(Command::Query(query, sender)), _) => {
                        if matches!(waiting, Waiting::Prompt) {
                            self.follow_login(&mut connection).await?;
                        }
                        self.query(&mut connection, query, sender).await;
                        continue;
                    }
                },
                received = connection.next_event() => match received.inspect(|event| self.tap(event)) {
                    Ok(event) if event.event_type == "session.todos_changed" => queries::plan(&connection.link).await,
                    Ok(event) if event.event_type == "session.managed_settings_resolved" => {
                        self.follow_policy(&connection.link).await;
                        continue;
                    }
                    Ok(event) => {
                        rollback.follow(&event);
                        match event.event_type.as_str() {
                            "session.background_tasks_changed" => has_news_of_commands = true,
                            "user.message" => is_waking = false,
                            // It comes with the command's end, and belongs to the turn before.
                            "session.idle" if std::mem::take(&mut is_waking) => continue,
                            "model.call_failure" if event.data["statusCode"] == 429 => throttle = Some(Wait::begin()),
                            "model.call_start" | "session.error" | "session.idle" => throttle = None,
                            _ => {}
                        }
                        if self.spec.attach.is_some() {
                            forms.follow(&event, &connection.link, &self.spec.toolbox.consent, &self.emit);
                        }
                        if event.event_type == "assistant.idle" && event.agent_id.is_none() {
                            patience = IDLE_GRACE;
                        }
                        let mut event = self.translator.translate(event);
                        self.inspect(&mut event).await;
                        event
                    }
                    // The whole message makes up for lost deltas.
                    Err(error) if matches!(error.kind(), RecvErrorKind::Lagged(_)) => continue,
                    Err(_) => return Err(connection.link.cli.end().await),
                },
                error = cli.exited() => return Err(error),
                Some(wait) = async { let wait = throttle.as_mut()?; sleep_until(wait.next_tick).await; Some(wait) } => {
                    Some(Event::Throttled(wait.tick().await))
                }
                Some(()) = async { sleep_until(deadline?).await; Some(()) } => {
                    match (connection.link.is_processing().await, waiting) {
                        (Some(false), _) => Some(Event::Idle),
                        (_, Waiting::Stop(_)) => return Err(connection.link.cli.end().await),
                        _ if std::mem::replace(&mut patience, stall) != stall => None,
                        _ => Some(Event::Stalled),
                    }
                }
            };
            if event == Some(Event::Idle) {
                std::mem::take(&mut rollback)
                    .finish(&connection.link)
                    .await
                    .into_iter()
                    .for_each(&*self.emit);
            }
            if matches!(event, Some(Event::Idle | Event::Woke | Event::Prompted(_))) {
                patience = stall;
            }
            waiting = match (&event, waiting) {
                (Some(Event::Idle), _) => {
                    self.restarts.forgive();
                    throttle = None;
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

    /// What an event needs done before the chat has it.
    async fn inspect(&self, event: &mut Option<Event>) {
        match event {
            // The user may sign in elsewhere before the next prompt.
            Some(Event::Error(_, Remedy::SignIn)) => self.agents.copilot.retire(),
            // A denied edit could otherwise be applied from the chat.
            Some(Event::Call { call, .. }) => {
                let consent = &self.spec.toolbox.consent;
                for path in call.edited_paths() {
                    let (restrictions, access) =
                        (consent.restrictions(), Access::Edit(consent.file(&path)));
                    if let Ruling::Denied(reason) =
                        restrictions.ruling(Tool::BuiltIn, &access, &consent.workspace).await
                    {
                        call.edits
                            .iter_mut()
                            .for_each(|it| it.edit = Edit::Unsupported { reason: reason.clone() });
                    }
                }
            }
            _ => {}
        }
    }

    /// The CLI fetches the managed settings again from time to time.
    async fn follow_policy(&self, link: &Link) {
        let consent = &self.spec.toolbox.consent;
        if let Ok(managed) =
            link.call("read the managed settings", "session.managedSettings.get", json!({})).await
        {
            consent.restrict(with_permissions(
                Restrictions::clone(&consent.restrictions()),
                &managed["permissionsContext"],
            ));
        }
    }

    /// Moves to a CLI that has the new token, if there may be one.
    async fn follow_login(&mut self, connection: &mut Connection) -> Result<(), Error> {
        if self.agents.copilot.launcher.is_retired(&connection.link.cli) {
            close(&connection.link).await?;
            self.reconnect(connection).await?;
        }
        Ok(())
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
        self.translator.credentials = connection.link.credentials();
        self.translator.switches_to_auto =
            connection.link.governance.preferences.switches_to_auto(&self.spec.settings);
        self.translator.ours = std::mem::take(&mut connection.ours);
        connection.news.drain(..).for_each(&*self.emit);
        connection
    }

    /// A query that changes the session is over before the next prompt goes out.
    async fn query(&mut self, connection: &mut Connection, query: Query, sender: ReplySender) {
        let link = connection.link.clone();
        if let (Query::Ready, Some(problem)) = (&query, &connection.model_problem) {
            return drop(sender.send(Err(problem.clone())));
        }
        if !matches!(query, Query::SetModel(_) | Query::SetCustomAgent { .. } | Query::Compact) {
            tokio::spawn(async move { sender.send(queries::answer(&link, query).await) });
            return;
        }
        let mut reply = queries::answer(&link, query.clone()).await;
        match (query, &reply) {
            (Query::SetModel(choice), Ok(_)) => {
                (self.spec.model, connection.model_problem) = (Some(choice), None);
                if let Err(error) = self.update_limits(&link).await {
                    reply = Err(error.to_string());
                }
            }
            (Query::SetCustomAgent { name }, Ok(_)) => self.spec.custom_agent = name,
            (_, Ok(Reply::Compacted { fill, .. })) => {
                (self.emit)(Event::Compacted(None));
                fill.map(Event::Fill).into_iter().for_each(&*self.emit);
            }
            _ => {}
        }
        let _ = sender.send(reply);
    }

    /// A provider's configuration holds the limits of its model.
    async fn update_limits(&self, link: &Link) -> Result<(), Error> {
        let mut route = Route::resolve(&self.spec)?;
        if let (Some(provider), Some(model), None) =
            (&mut route.provider, &route.model, self.spec.attach)
        {
            limits::complete(provider, model, &link.cli, &self.agents.processes, &self.spec).await;
            link.call(
                "switch models",
                "session.options.update",
                json!({"provider": route.provider_config()}),
            )
            .await?;
        }
        Ok(())
    }

    async fn send(
        &mut self,
        connection: &mut Connection,
        message: Message,
    ) -> Result<Option<Event>, Error> {
        self.follow_login(connection).await?;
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
                (self.emit)(Event::error(plain(&source.to_string())));
                Ok(Some(Event::Idle))
            }
            Err(_) => Err(connection.link.cli.end().await),
        }
    }
}

async fn close(link: &Link) -> Result<(), Error> {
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
