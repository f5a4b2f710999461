//! Answers queries about sessions, models, modes and usage, or says what the agent can't do.

use serde_json::{Value, json};

use super::calls::items;
use super::connect::AcpConnection;
use super::session::AcpAgent;
use super::{Error, replay, stored};
use crate::agent::SessionSpec;
use crate::domain::{
    Event, ModelChoice, ModelUsage, Query, Reply, SessionInfo, TokensUsed, Usage, WAIT_FOR_ANSWER,
    add_figure, find_session,
};

impl AcpAgent {
    pub(super) async fn answer(
        &mut self,
        connection: &mut AcpConnection,
        query: Query,
        is_busy: bool,
    ) -> Result<Reply, String> {
        let lacks =
            |what: &str| Err(format!("The agent {} can't {what}.", self.spec.settings().agent));
        Ok(match query {
            Query::Ready => Reply::Done(true),
            Query::Sessions => Reply::Sessions(self.sessions(connection, is_busy).await),
            Query::FindSession { id } => {
                let sessions = self.sessions(connection, is_busy).await;
                let find = move |spec: &SessionSpec| match find_session(sessions, &id) {
                    Err(_) if stored::was_set_aside(spec, &id) => Ok(id),
                    found => found,
                };
                let id = self.with_records(find).await?;
                Reply::Found { id, in_use: false }
            }
            Query::Rename { name } => {
                let title = name.clone();
                self.with_records(move |spec| stored::set_title(spec, &title))
                    .await
                    .map_err(|error| format!("Can't store the name: {error}."))?;
                self.spec.events.emit(Event::Title(name));
                Reply::Done(true)
            }
            Query::Models => Reply::Models(connection.offers.models()),
            Query::SetModel(_) | Query::SetOwnMode { .. } | Query::Login if is_busy => {
                return Err(WAIT_FOR_ANSWER.to_owned());
            }
            Query::SetModel(ModelChoice { effort: Some(_), .. })
                if connection.offers.setting("thought_level").current.is_none() =>
            {
                return lacks("set a reasoning effort");
            }
            Query::SetModel(choice) => {
                self.set_model(connection, &choice).await?;
                self.spec.model = Some(choice);
                Reply::Done(true)
            }
            Query::Usage => Reply::Usage(Usage { models: self.usage.clone(), quotas: Vec::new() }),
            Query::TakesImages => Reply::Done(
                connection.agent["agentCapabilities"]["promptCapabilities"]["image"] == true,
            ),
            Query::OwnModes => Reply::OwnModes(connection.offers.modes()),
            Query::SetOwnMode { .. } if connection.is_bound => return lacks("leave our modes"),
            Query::SetOwnMode { name } => {
                self.set_own_mode(connection, &name).await?;
                self.own_mode = Some(name);
                Reply::Done(true)
            }
            Query::Expand { name, input } => {
                Reply::Prompt(self.command_line(connection, &name, &input))
            }
            Query::Tasks | Query::StopTask { .. } => return lacks("list its tasks"),
            Query::McpServers => return lacks("list its MCP servers"),
            Query::Login => return lacks("sign in now"),
            Query::Delete { .. } => return lacks("delete a session"),
            Query::Fork { .. } => return lacks("fork a session"),
            Query::Forget(_) => return lacks("take back a turn"),
            Query::Compact if self.command_line(connection, "compact", "").is_some() => {
                return Err(format!(
                    "This agent has its own command: /{}-compact.",
                    self.spec.settings().agent
                ));
            }
            Query::Compact => return lacks("compact a session"),
            Query::CustomAgents | Query::SetCustomAgent { .. } => {
                return lacks("use Copilot's custom agents");
            }
        })
    }

    /// Those that we began, and any others of this workspace that the agent lists.
    async fn sessions(&self, connection: &mut AcpConnection, is_busy: bool) -> Vec<SessionInfo> {
        let mut all = self.with_records(stored::list).await;
        let lists =
            connection.agent["agentCapabilities"]["sessionCapabilities"]["list"].is_object();
        // A request during a turn would take the turn's updates.
        if lists && !is_busy {
            let folder = json!(connection.paths.remote);
            let reply =
                connection.call("session/list", json!({"cwd": folder})).await.unwrap_or_default();
            for it in items(&reply["sessions"]).filter(|it| it["cwd"] == folder) {
                let text = |key: &str| it[key].as_str().map(String::from);
                if let Some(id) = text("sessionId")
                    .filter(|id| *id != self.spec.id && all.iter().all(|it| it.id != *id))
                {
                    let modified = text("updatedAt").unwrap_or_default();
                    let title =
                        it["title"].as_str().map(replay::users_part).filter(|it| !it.is_empty());
                    all.push(SessionInfo {
                        id,
                        title: title.map(String::from),
                        modified,
                        prompts: None,
                    });
                }
            }
        }
        all.sort_by(|a, b| b.modified.cmp(&a.modified));
        all
    }

    pub(super) fn command_line(
        &self,
        connection: &AcpConnection,
        name: &str,
        input: &str,
    ) -> Option<String> {
        let line = connection.offers.command_line(&self.spec.settings().agent, name, input);
        line.filter(|_| connection.profile.has_commands)
    }

    /// A new process starts with its own defaults.
    pub(super) async fn restore_choices(
        &mut self,
        connection: &mut AcpConnection,
    ) -> Result<(), Error> {
        self.model = connection.offers.setting("model").current.map(String::from);
        self.spec
            .events
            .emit_all(self.model.clone().map(|id| Event::Model(ModelChoice { id, effort: None })));
        let preset = self.spec.settings().model.clone().map(|id| ModelChoice { id, effort: None });
        let wanted = self.spec.model.clone().or(preset);
        if let Some(choice) =
            wanted.filter(|it| self.model.as_ref() != Some(&it.id) || it.effort.is_some())
            && let Err(problem) = self.set_model(connection, &choice).await
        {
            // Nobody would see in time that another model answers.
            if self.spec.settings().is_unattended {
                return Err(Error::Fatal(format!("it doesn't take the model {}", choice.id)));
            }
            self.spec.events.emit(Event::WarningOnce(problem));
        }
        if let Some(name) = self.own_mode.clone().filter(|_| !connection.is_bound)
            && let Err(problem) = self.set_own_mode(connection, &name).await
        {
            self.spec.events.emit(Event::WarningOnce(problem));
        }
        Ok(())
    }

    async fn set_model(
        &mut self,
        connection: &mut AcpConnection,
        choice: &ModelChoice,
    ) -> Result<(), String> {
        self.choose(connection, "model", &choice.id).await?;
        self.model = Some(choice.id.clone());
        self.spec.events.emit(Event::Model(ModelChoice { effort: None, ..choice.clone() }));
        if let Some(effort) = &choice.effort {
            self.choose(connection, "thought_level", effort).await?;
            self.spec.events.emit(Event::Model(choice.clone()));
        }
        Ok(())
    }

    async fn set_own_mode(&self, connection: &mut AcpConnection, name: &str) -> Result<(), String> {
        let modes = connection.offers.modes();
        let by_name = || modes.iter().find(|it| it.name.eq_ignore_ascii_case(name));
        let Some(mode) = modes.iter().find(|it| it.id == name).or_else(by_name) else {
            let own = modes.iter().map(|it| &*it.name).collect::<Vec<_>>().join(", ");
            let own = if own.is_empty() {
                "it has no modes".to_owned()
            } else {
                format!("its own modes are {own}")
            };
            return Err(format!("There is no {name} mode: this agent is unmanaged, and {own}."));
        };
        self.choose(connection, "mode", &mode.id).await
    }

    async fn choose(
        &self,
        connection: &mut AcpConnection,
        category: &str,
        id: &str,
    ) -> Result<(), String> {
        let failure = |error| {
            format!("The agent {} can't switch to {id}: {error}.", self.spec.settings().agent)
        };
        connection.choose(&self.spec.id, category, id).await.map_err(failure)
    }

    /// Adds one turn's tokens.
    pub(super) fn count(&mut self, usage: &Value) {
        let model = self.model.clone().unwrap_or_default();
        // No prompt is free: an agent may say 0 where its model said nothing.
        let usage = if usage["inputTokens"] == 0 { &Value::Null } else { usage };
        let mut input_tokens = None;
        for key in ["inputTokens", "cachedReadTokens", "cachedWriteTokens"] {
            add_figure(&mut input_tokens, usage[key].as_u64());
        }
        let output_tokens = usage["outputTokens"].as_u64();
        self.spec.events.emit(Event::TokensUsed(TokensUsed {
            is_routed: false,
            model: self.model.clone(),
            replies: None,
            input_tokens,
            output_tokens,
        }));
        let before = self.usage.iter().position(|it| it.model == model);
        let mut sum = before
            .map_or(ModelUsage { model, ..ModelUsage::default() }, |it| self.usage.remove(it));
        add_figure(&mut sum.input_tokens, input_tokens);
        add_figure(&mut sum.output_tokens, output_tokens);
        self.usage.push(sum);
    }
}
