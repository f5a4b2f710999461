//! Answers queries about sessions, models and usage, or says what the agent can't do.

use serde_json::{Value, json};

use super::calls::items;
use super::connect::AcpConnection;
use super::session::AcpAgent;
use super::stored;
use crate::agent::SessionSpec;
use crate::domain::{
    Event, ModelChoice, ModelInfo, ModelUsage, Query, Reply, TokensUsed, Usage, WAIT_FOR_ANSWER,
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
            Query::Sessions => Reply::Sessions(self.with_records(stored::list).await),
            Query::FindSession { id } => {
                let find = move |spec: &SessionSpec| match find_session(stored::list(spec), &id) {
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
            Query::Models => Reply::Models(models(&connection.session)),
            Query::SetModel(_) | Query::Login if is_busy => {
                return Err(WAIT_FOR_ANSWER.to_owned());
            }
            Query::SetModel(ModelChoice { effort: Some(_), .. }) => {
                return lacks("set a reasoning effort");
            }
            Query::SetModel(choice) => {
                self.set_model(connection, &choice.id).await?;
                self.spec.model = Some(choice);
                Reply::Done(true)
            }
            Query::Usage => Reply::Usage(Usage { models: self.usage.clone(), quotas: Vec::new() }),
            Query::TakesImages => Reply::Done(
                connection.agent["agentCapabilities"]["promptCapabilities"]["image"] == true,
            ),
            Query::Expand { .. } => Reply::Prompt(None),
            Query::Tasks | Query::StopTask { .. } => return lacks("list its tasks"),
            Query::McpServers => return lacks("list its MCP servers"),
            Query::Login => return lacks("sign in now"),
            Query::Delete { .. } => return lacks("delete a session"),
            Query::Fork { .. } => return lacks("fork a session"),
            Query::Forget(_) => return lacks("take back a turn"),
            Query::Compact => return lacks("compact a session"),
            Query::CustomAgents | Query::SetCustomAgent { .. } => {
                return lacks("use Copilot's custom agents");
            }
        })
    }

    /// A new process starts with its own default.
    pub(super) async fn restore_model(&mut self, connection: &mut AcpConnection) {
        let session = &connection.session;
        let own = model_option(session)
            .map_or(&session["models"]["currentModelId"], |it| &it["currentValue"]);
        self.model = own.as_str().map(String::from);
        self.model.iter().for_each(|id| {
            self.spec.events.emit(Event::Model(ModelChoice { id: id.clone(), effort: None }))
        });
        let wanted = self.spec.model.clone().map(|it| it.id).or(self.spec.settings().model.clone());
        if let Some(id) = wanted.filter(|id| self.model.as_ref() != Some(id))
            && let Err(problem) = self.set_model(connection, &id).await
        {
            self.spec.events.emit(Event::WarningOnce(problem));
        }
    }

    async fn set_model(&mut self, connection: &mut AcpConnection, id: &str) -> Result<(), String> {
        let (method, params) = match model_option(&connection.session) {
            Some(option) => (
                "session/set_config_option",
                json!({"sessionId": self.spec.id, "configId": option["id"], "value": id}),
            ),
            None => ("session/set_model", json!({"sessionId": self.spec.id, "modelId": id})),
        };
        let failure = |error| {
            format!("The agent {} can't switch to {id}: {error}.", self.spec.settings().agent)
        };
        connection.call(method, params).await.map_err(failure)?;
        self.model = Some(id.to_owned());
        self.spec.events.emit(Event::Model(ModelChoice { id: id.to_owned(), effort: None }));
        Ok(())
    }

    /// Adds one turn's tokens.
    pub(super) fn count(&mut self, usage: &Value) {
        let model = self.model.clone().unwrap_or_default();
        // No prompt is free: an agent may say 0 where its model said nothing.
        let usage = if usage["inputTokens"] == 0 { &Value::Null } else { usage };
        let input_tokens = usage["inputTokens"].as_u64();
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

fn model_option(session: &Value) -> Option<&Value> {
    items(&session["configOptions"]).find(|it| it["category"] == "model")
}

fn models(session: &Value) -> Vec<ModelInfo> {
    let listed =
        model_option(session).map_or(&session["models"]["availableModels"], |it| &it["options"]);
    let model = |it: &Value| {
        let id = it["modelId"].as_str().or(it["value"].as_str())?.to_owned();
        Some(ModelInfo { id, name: it["name"].as_str().map(String::from), ..ModelInfo::default() })
    };
    items(listed).filter_map(model).collect()
}
