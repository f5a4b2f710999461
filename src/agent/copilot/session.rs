//! Copilot as an [`Agent`]: one session of the shared CLI.

use std::mem;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use copilot_sdk::subscription::RecvErrorKind;
use copilot_sdk::{Attachment, DeliveryMode, MessageOptions, SessionEvent};
use serde_json::json;
use tokio::time::timeout;

use super::connect::connect;
use super::error::Error;
use super::events::Translator;
use super::extensions::Extensions;
use super::governance::with_permissions;
use super::link::{CopilotConnection, SessionLink};
use super::process::Cli;
use super::provider::Route;
use super::replies::Replies;
use super::throttle::ThrottleWait;
use super::{background, limits, queries, tasks};
use crate::agent::driver::{Agent, Failure, Next, PROCESS_RESTARTS, Progress};
use crate::agent::server_errors::plain;
use crate::agent::supervisor::STOP_LIMIT;
use crate::agent::{Agents, SessionSpec};
use crate::context::Restrictions;
use crate::domain::{
    Call, Edit, Event, Image, Message, Mode, Query, Remedy, Reply, ReplySender, Task,
};
use crate::platform::paths::resolve;
use crate::platform::tasks::sleep_until_some;
use crate::policy::{Access, FileInfo, Ruling, Tool};

pub struct Copilot {
    agents: Agents,
    spec: SessionSpec,
    translator: Translator,
    /// Holds the CLI between two connections, since it would end with its last session.
    kept_cli: Option<Arc<Cli>>,
}

#[expect(clippy::large_enum_variant, reason = "nearly all are events")]
pub enum FromCli {
    Event(SessionEvent),
    /// A second of a rate limit has passed.
    Tick,
}

#[async_trait]
impl Agent for Copilot {
    type Connection = CopilotConnection;
    type Incoming = FromCli;
    type Error = Error;

    async fn connect(&mut self) -> Result<CopilotConnection, Error> {
        // A turn that ended with the last connection has yet to get what its commands did.
        self.spec.toolbox.editing.catch_up_with_commands(true).await;
        connect(&self.agents, &self.spec, &self.translator.outcomes).await
    }

    fn announce(&mut self, connection: &mut CopilotConnection) {
        let link = &connection.link;
        self.kept_cli = None;
        self.spec.resume = true;
        self.spec.id = link.session.id().to_string();
        self.translator.credentials = link.credentials();
        self.translator.switches_to_auto =
            link.governance.preferences.switches_to_auto(&self.spec.settings());
        self.translator.ours.clone_from(&connection.ours);
        self.spec.events.emit_all(connection.news.drain(..));
    }

    async fn send(
        &mut self,
        connection: &mut CopilotConnection,
        message: Message,
    ) -> Result<Progress, Error> {
        if !message.steers {
            self.follow_login(connection).await?;
        }
        // Files that would run something have changed, so they need trust anew.
        if self.spec.is_in_agent_mode()
            && !message.steers
            && Extensions::have_changed(&connection.link.cli, &self.spec, &connection.fingerprint)
                .await
        {
            let turn = self.spec.turn.token();
            close(&connection.link).await?;
            self.reconnect(connection).await?;
            if turn.is_cancelled() {
                return Ok(Progress::TurnEnded);
            }
        }
        if let Some(cut) = &message.replaces
            && let Err(error) = super::rollback::forget(&connection.link, cut).await
            && !error.is_unknown_session()
        {
            self.spec.events.warn_once(&error.to_string());
        }
        connection.turn.began.get_or_insert(SystemTime::now());
        self.translator.sent = Some(message.typed.clone());
        let mut result = deliver(&connection.link, &message).await;
        // The CLI drops idle sessions. Only then is it sure that the prompt did not arrive.
        if result.as_ref().is_err_and(Error::is_unknown_session) {
            self.reconnect(connection).await?;
            result = deliver(&connection.link, &message).await;
        }
        match result {
            Ok(()) => {
                connection.turn.undelivered += 1;
                Ok(Progress::Alive)
            }
            Err(Error::Request { source, .. }) => {
                self.spec.events.emit(Event::turn_failed(plain(&source.to_string())));
                Ok(Progress::TurnEnded)
            }
            Err(_) => Err(connection.link.cli.end().await),
        }
    }

    async fn stop(&mut self, connection: &mut CopilotConnection) {
        connection.turn.has_subagents = false;
        let began = connection.turn.began.unwrap_or_else(SystemTime::now);
        let _ = timeout(STOP_LIMIT, tasks::stop_turn(&connection.link, began)).await;
    }

    /// A session gets its tools and guards as it connects, so it has to connect again.
    async fn set_mode(
        &mut self,
        connection: &mut CopilotConnection,
        mode: Mode,
    ) -> Result<Next, Error> {
        if let Some(guard) = &connection.link.guard {
            guard.clear_up(None).await;
        }
        if self.spec.mode.acts() {
            let running = tasks::list(&connection.link).await.unwrap_or_default();
            let stopped =
                |it: Task| Event::Warning(format!("The change of mode has stopped {}", it.title));
            self.spec.events.emit_all(running.into_iter().map(stopped));
        }
        self.spec.mode = mode;
        self.spec.resume = true;
        self.kept_cli = Some(connection.link.cli.clone());
        close(&connection.link).await.map(|()| Next::Reconnect)
    }

    async fn query(
        &mut self,
        connection: &mut CopilotConnection,
        query: Query,
        reply: ReplySender,
        is_busy: bool,
    ) -> Result<Next, Error> {
        // A connection that is not announced yet is new, and has the newest login.
        if !is_busy && connection.news.is_empty() {
            self.follow_login(connection).await?;
        }
        self.answer(connection, query, reply).await;
        Ok(Next::Continue)
    }

    async fn receive(connection: &mut CopilotConnection) -> Result<FromCli, Error> {
        let cli = connection.link.cli.clone();
        let next_tick = connection.turn.throttle.as_ref().map(|it| it.next_tick);
        loop {
            tokio::select! {
                biased;
                received = connection.next_event() => match received {
                    Ok(event) => return Ok(FromCli::Event(event)),
                    // The whole message makes up for lost deltas.
                    Err(error) if matches!(error.kind(), RecvErrorKind::Lagged(_)) => {}
                    Err(_) => return Err(cli.end().await),
                },
                error = cli.exited() => return Err(error),
                () = sleep_until_some(next_tick) => return Ok(FromCli::Tick),
            }
        }
    }

    async fn handle(&mut self, connection: &mut CopilotConnection, incoming: FromCli) -> Progress {
        match (incoming, &mut connection.turn.throttle) {
            (FromCli::Event(event), _) => {
                let calls = Replies::concerns(&event).then(|| event.clone());
                let progress = self.follow(connection, event).await;
                if let Some((guard, event)) = connection.link.guard.as_ref().zip(calls) {
                    guard.replies.follow(&event);
                }
                return progress;
            }
            (FromCli::Tick, Some(wait)) => {
                self.spec.events.emit(Event::Throttled(wait.tick().await))
            }
            (FromCli::Tick, None) => {}
        }
        Progress::Alive
    }

    async fn between_turns(&mut self, connection: &mut CopilotConnection) -> Progress {
        let has_news = mem::take(&mut connection.turn.has_news_of_commands);
        let Some(guard) = connection.link.guard.as_ref().filter(|_| has_news) else {
            return Progress::Alive;
        };
        guard.clear_up(None).await;
        let mut progress = Progress::Alive;
        for event in background::report(&connection.link, &guard.reported).await.unwrap_or_default()
        {
            connection.turn.is_woken = true;
            progress = Progress::TurnBegan;
            self.pass_on(event).await;
        }
        progress
    }

    async fn end_turn(&mut self, connection: &mut CopilotConnection) {
        let turn = &mut connection.turn;
        (turn.throttle, turn.began, turn.undelivered) = (None, None, 0);
        (turn.is_woken, turn.has_subagents) = (false, false);
        self.spec.toolbox.editing.catch_up_with_commands(true).await;
        if mem::take(&mut turn.has_background_commands)
            && tasks::list(&connection.link).await.is_ok_and(|it| !it.is_empty())
        {
            self.spec.events.warn_once("A command goes on in the background. /undo won't cover what it changes between turns.");
        }
        if let Some(guard) = &connection.link.guard {
            guard.clear_up(None).await;
        }
        let rollback = mem::take(&mut connection.turn.rollback);
        self.spec.events.emit_all(rollback.finish(&connection.link).await);
    }

    async fn is_working(connection: &mut CopilotConnection) -> Option<bool> {
        match connection.turn.has_subagents && tasks::has_subagent(&connection.link).await {
            true => Some(true),
            false => connection.link.is_processing().await,
        }
    }

    async fn kill(connection: &mut CopilotConnection) -> Error {
        connection.link.cli.end().await
    }

    async fn close(&mut self, connection: &mut CopilotConnection) {
        if let Some(guard) = &connection.link.guard {
            guard.clear_up(None).await;
        }
        if self.spec.attach.is_none() {
            let _ = close(&connection.link).await;
        }
    }

    fn explain(&self, error: Error) -> Failure {
        let message = error.with_next_step(self.spec.settings().is_unattended);
        match error {
            Error::Exited(_) => Failure::Lost { message, restarts: PROCESS_RESTARTS },
            _ => Failure::Fatal(message),
        }
    }
}

impl Copilot {
    pub fn new(agents: Agents, spec: SessionSpec) -> Self {
        let translator = Translator::new(spec.root().to_owned(), spec.attach.is_some());
        Copilot { agents, spec, translator, kept_cli: None }
    }

    async fn follow(
        &mut self,
        connection: &mut CopilotConnection,
        event: SessionEvent,
    ) -> Progress {
        let CopilotConnection { link, turn, .. } = connection;
        self.tap(&event);
        turn.rollback.follow(&event);
        let is_delivery =
            event.event_type == "user.message" && event.agent_id.is_none() && turn.undelivered > 0;
        match event.event_type.as_str() {
            "session.todos_changed" => self.spec.events.emit_all(queries::plan(link).await),
            "session.managed_settings_resolved" => self.follow_policy(link).await,
            "session.background_tasks_changed" => turn.has_news_of_commands = true,
            _ if is_delivery => turn.undelivered -= 1,
            "subagent.started" => turn.has_subagents = true,
            "tool.execution_complete" => {
                let id = event.data["toolCallId"].as_str().unwrap_or_default();
                let goes_on = event.data["success"] == true
                    && event.data["shellExecution"]["exitCode"].is_null();
                if let Some(guard) = link.guard.as_ref().filter(|_| !goes_on) {
                    guard.clear_up(Some(id)).await;
                }
                if self.spec.toolbox.editing.after_command(id, goes_on).await && goes_on {
                    turn.has_background_commands = true;
                }
            }
            // It may be the late end of the answer before the prompt, so the CLI is asked whether it works.
            "session.idle" | "assistant.idle" if turn.undelivered > 0 => {
                return Progress::AnswerEnded;
            }
            // The turn lasts while a subagent works in the background, since that may have to ask.
            "assistant.idle" if turn.has_subagents && tasks::has_subagent(link).await => {
                return Progress::Alive;
            }
            // One comes with the command's end, at any point of the turn that follows.
            "session.idle" if turn.is_woken => return Progress::AnswerEnded,
            // The session is not idle while a command runs in the background.
            "assistant.idle" if event.agent_id.is_none() => return Progress::AnswerEnded,
            "model.call_failure" if event.data["statusCode"] == 429 => {
                turn.throttle = Some(ThrottleWait::begin())
            }
            "model.call_start" | "session.error" => turn.throttle = None,
            _ => {}
        }
        if self.spec.attach.is_some() {
            turn.forms.follow(&event, link, &self.spec);
        }
        match self.translator.translate(event) {
            None => Progress::Alive,
            Some(Event::Idle) => Progress::TurnEnded,
            Some(event) => {
                let begins_turn = is_delivery || matches!(event, Event::Woke | Event::Prompted(_));
                self.pass_on(event).await;
                if begins_turn { Progress::TurnBegan } else { Progress::Alive }
            }
        }
    }

    /// What an event holds beside its meaning.
    fn tap(&self, event: &SessionEvent) {
        if event.event_type == "assistant.message" && !event.data["citations"].is_null() {
            self.spec.events.emit(Event::Citations(event.data["citations"].clone()));
        }
        if self.spec.settings().raw_events {
            self.spec.events.emit(Event::Raw(serde_json::json!(event)));
        }
    }

    async fn pass_on(&self, mut event: Event) {
        match &mut event {
            // The user may sign in elsewhere before the next prompt.
            Event::TurnFailed(_, Remedy::SignIn) => self.agents.copilot.retire(),
            Event::Call { call, .. } => self.void_forbidden_edits(call).await,
            _ => {}
        }
        match event {
            Event::CallProgress { text, .. } if super::sandbox::is_at_door(&text) => {}
            Event::CallEnded { id, outcome } => self.spec.end_call(id, outcome).await,
            event => self.spec.events.emit(event),
        }
    }

    /// An edit that a policy denies could otherwise be applied from the chat.
    async fn void_forbidden_edits(&self, call: &mut Call) {
        let gate = &self.spec.gate;
        for path in call.edited_paths() {
            let path = gate.workspace.root.join(path);
            // No policy looks at a file's content, and to wait for that would let a request overtake its call.
            let file = gate.workspace.file_by_name(resolve(&path), &self.spec.settings().secrets);
            let access = Access::Edit(FileInfo { path, ..file });
            let ruling =
                gate.restrictions.get().ruling(Tool::BuiltIn, &access, self.spec.root()).await;
            if let Ruling::Denied(reason) = ruling {
                for file in &mut call.edits {
                    file.edit = Edit::Unsupported { reason: reason.clone() };
                }
            }
        }
    }

    /// The CLI fetches the managed settings again from time to time.
    async fn follow_policy(&self, link: &SessionLink) {
        let managed =
            link.call("read the managed settings", "session.managedSettings.get", json!({}));
        if let Ok(managed) = managed.await {
            let restrictions = &self.spec.gate.restrictions;
            let before = Restrictions::clone(&restrictions.get());
            restrictions.set(with_permissions(before, &managed["permissionsContext"]));
        }
    }

    /// Moves to a CLI that has the new token, if there may be one.
    async fn follow_login(&mut self, connection: &mut CopilotConnection) -> Result<(), Error> {
        if self.agents.copilot.launcher.is_retired(&connection.link.cli) {
            close(&connection.link).await?;
            self.reconnect(connection).await?;
        }
        Ok(())
    }

    async fn reconnect(&mut self, connection: &mut CopilotConnection) -> Result<(), Error> {
        *connection = self.connect().await?;
        self.announce(connection);
        Ok(())
    }

    /// A query that changes the session is over before the next prompt goes out.
    async fn answer(
        &mut self,
        connection: &mut CopilotConnection,
        query: Query,
        sender: ReplySender,
    ) {
        let link = connection.link.clone();
        if let (Query::Ready, Some(problem)) = (&query, &connection.model_problem) {
            return drop(sender.send(Err(problem.clone())));
        }
        if !matches!(
            query,
            Query::SetModel(_) | Query::SetCustomAgent { .. } | Query::Compact | Query::Forget(_)
        ) {
            tokio::spawn(async move { sender.send(queries::answer(&link, query).await) });
            return;
        }
        let mut reply = queries::answer(&link, query.clone()).await;
        match (query, &reply) {
            (Query::SetModel(choice), Ok(_)) => {
                self.spec.model = Some(choice);
                connection.model_problem = None;
                if let Err(error) = self.update_limits(&link).await {
                    reply = Err(error.to_string());
                }
            }
            (Query::SetCustomAgent { name }, Ok(_)) => self.spec.custom_agent = name,
            (_, Ok(Reply::Compacted { context, .. })) => {
                self.spec.events.emit(Event::Compacted(None));
                self.spec.events.emit_all(context.map(Event::ContextUsage));
            }
            _ => {}
        }
        let _ = sender.send(reply);
    }

    /// A provider's configuration holds the limits of its model.
    async fn update_limits(&self, link: &SessionLink) -> Result<(), Error> {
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
}

async fn close(link: &SessionLink) -> Result<(), Error> {
    link.cli.request("close the session", link.session.disconnect()).await
}

async fn deliver(link: &SessionLink, message: &Message) -> Result<(), Error> {
    let blob = |Image { name, mime_type, base64 }| Attachment::Blob {
        data: base64,
        mime_type,
        display_name: Some(name),
    };
    let mut options = MessageOptions::new(&message.body)
        .with_display_prompt(&message.typed)
        .with_attachments(message.images.iter().cloned().map(blob).collect());
    options.mode = message.steers.then_some(DeliveryMode::Immediate);
    link.cli.request("take the prompt", link.session.send(options)).await.map(drop)
}
