//! Takes out of the session what the user takes back, and what the server has refused. The CLI would
//! send that again with every prompt.

use std::sync::atomic::Ordering;

use copilot_sdk::SessionEvent;
use serde_json::json;

use super::error::Error;
use super::link::SessionLink;
use super::{history, queries};
use crate::agent::server_errors::REFUSALS;
use crate::domain::{Cut, Event, Remedy};

/// Follows one turn.
#[derive(Default)]
pub struct Rollback {
    /// The event that began what the last request added: the prompt, or a round of calls.
    start: Option<String>,
    is_prompt: bool,
    is_refused: bool,
}

impl Rollback {
    pub fn follow(&mut self, SessionEvent { id, event_type, data, agent_id, .. }: &SessionEvent) {
        match event_type.as_str() {
            _ if agent_id.is_some() => {}
            "user.message" => {
                self.start = Some(id.clone());
                self.is_prompt = data["source"].as_str().is_none_or(|it| it == "user");
            }
            "assistant.message" if data["toolRequests"][0].is_object() => {
                self.start = Some(id.clone());
                self.is_prompt = false;
            }
            "session.error" => {
                let is_full =
                    Remedy::guess(data["message"].as_str().unwrap_or_default()) == Remedy::MakeRoom;
                self.is_refused =
                    is_full || data["statusCode"].as_i64().is_some_and(|it| REFUSALS.contains(&it));
            }
            _ => {}
        }
    }

    /// Once the session is idle. A terminal's is not ours to cut.
    pub async fn finish(self, link: &SessionLink) -> Option<Event> {
        let has_leak = link.guard.as_ref()?.has_leak.swap(false, Ordering::Relaxed);
        let start = self.start.filter(|_| self.is_refused || has_leak)?;
        match truncate(link, &start).await {
            Err(error) => Some(Event::Warning(format!("{error} Go on in a /new chat."))),
            Ok(_) if self.is_prompt => Some(Event::Withdrawn),
            Ok(_) => self.is_refused.then(|| {
                Event::Warning(
                    "The model no longer has its last calls or their results.".to_owned(),
                )
            }),
        }
    }
}

pub async fn forget(link: &SessionLink, cut: &Cut) -> Result<(), Error> {
    if link.guard.is_none() {
        return Err(Error::Refused("A terminal's session keeps its earlier answers.".to_owned()));
    }
    let mut prompts = Vec::new();
    let note = |events: &[SessionEvent]| {
        prompts.extend(events.iter().filter_map(|it| Some((it.id.clone(), history::prompt(it)?))))
    };
    history::read_log(link, &["user.message"], note).await?;
    match cut.start(&prompts.iter().map(|it| &*it.1).collect::<Vec<_>>()) {
        Some(index) => truncate_keeping_choices(link, &prompts[index].0).await,
        None => Ok(()),
    }
}

/// A change of model is an event of the history too, and people often switch just to ask again.
async fn truncate_keeping_choices(link: &SessionLink, event: &str) -> Result<(), Error> {
    let model = link.current_model().await;
    let agent = link
        .call("name the custom agent", "session.agent.getCurrent", json!({}))
        .await
        .unwrap_or_default();
    truncate(link, event).await?;
    if let Some(model) = model
        && link.current_model().await.as_ref() != Some(&model)
    {
        queries::switch_model(link, &model).await?;
    }
    match link.custom_agents.is_empty() {
        true => Ok(()),
        false => queries::set_custom_agent(link, agent["agent"]["name"].as_str()).await,
    }
}

async fn truncate(link: &SessionLink, event: &str) -> Result<(), Error> {
    link.call("take that back", "session.history.truncate", json!({"eventId": event}))
        .await
        .map(drop)
}
