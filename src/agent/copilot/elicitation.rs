//! Forms: those of MCP servers, and the questions of a terminal's session.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use copilot_sdk::handler::ElicitationHandler;
use copilot_sdk::{ElicitationRequest, ElicitationResult, RequestId, SessionEvent, SessionId};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::link::SessionLink;
use crate::agent::SessionSpec;
use crate::approval::Form;
use crate::domain::Event;

/// Answers the forms of a session of our own.
pub struct Handler(pub SessionSpec);

#[async_trait]
impl ElicitationHandler for Handler {
    async fn handle(
        &self,
        _: SessionId,
        id: RequestId,
        request: ElicitationRequest,
    ) -> ElicitationResult {
        let result = fill(id.to_string(), &json!(request), &self.0).await;
        result.unwrap_or(ElicitationResult { action: "cancel".to_owned(), content: None })
    }
}

/// The forms of a terminal's session. A handler would have to answer each, and so close the
/// terminal's dialog when we leave. Dropping this ends our questions and tells the terminal nothing.
#[derive(Default)]
pub struct TerminalForms {
    tasks: JoinSet<()>,
    /// One may come both from the log and as it happens.
    seen: HashSet<String>,
}

impl TerminalForms {
    pub fn follow(&mut self, event: &SessionEvent, link: &Arc<SessionLink>, spec: &SessionSpec) {
        let Some(id) = event.data["requestId"].as_str().map(String::from) else { return };
        while self.tasks.try_join_next().is_some() {}
        match event.event_type.as_str() {
            "elicitation.requested" if self.seen.insert(id.clone()) => {
                let request = event.data.clone();
                let link = link.clone();
                let spec = spec.clone();
                self.tasks.spawn(async move {
                    let Some(result) = fill(id.clone(), &request, &spec).await else { return };
                    let params = json!({"requestId": id, "result": result});
                    let reply = link
                        .call("take the answer", "session.ui.handlePendingElicitation", params)
                        .await;
                    if !reply.is_ok_and(|it| it["success"] == true) {
                        spec.events.emit(Event::Warning(
                            "The terminal did not take that answer. It may have had one already."
                                .to_owned(),
                        ));
                    }
                });
            }
            "elicitation.completed" => {
                spec.events
                    .emit(Event::AnsweredElsewhere { scope: id, by: "the terminal".to_owned() });
            }
            _ => {}
        }
    }
}

/// None if the form was neither answered nor declined.
async fn fill(id: String, request: &Value, spec: &SessionSpec) -> Option<ElicitationResult> {
    let source = request["elicitationSource"].as_str();
    let text = |key: &str| request[key].as_str();
    let from = source.map_or(String::new(), |source| format!("{source} asks: "));
    let page =
        text("url").map_or(String::new(), |url| format!("\nOpen {url} yourself. Is that done?"));
    let form = Form {
        id,
        message: format!("{from}{}{page}", text("message").unwrap_or_default()),
        schema: request["requestedSchema"].clone(),
        lists_are_open: source.is_none(),
    };
    match form.fill(&spec.events, spec.turn.token()).await {
        Ok(content) => {
            Some(ElicitationResult { action: "accept".to_owned(), content: Some(content) })
        }
        Err(denial) if denial.is_users() => {
            Some(ElicitationResult { action: "decline".to_owned(), content: None })
        }
        Err(_) => None,
    }
}
