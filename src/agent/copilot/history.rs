//! A stored session's events, as the conversation that they record.

use std::collections::HashMap;
use std::path::Path;

use copilot_sdk::SessionEvent;
use copilot_sdk::rpc::EventLogReadRequest;

use super::calls;
use super::connect::Link;
use super::error::Error;
use super::events::outcome;
use crate::agent::{Outcome, Past, Stream};

const KINDS: [&str; 4] =
    ["user.message", "assistant.message", "tool.execution_start", "tool.execution_complete"];

/// In pages, and only what we read: the whole log is many times the size of the conversation.
pub async fn fetch(link: &Link) -> Result<Vec<Past>, Error> {
    let (log, mut events, mut cursor) = (link.session.rpc().event_log(), Vec::new(), None);
    loop {
        let request = EventLogReadRequest {
            cursor,
            types: Some(KINDS.into()),
            include_ephemeral: Some(false),
            ..Default::default()
        };
        let page = link.cli.request("read the session's history", log.read(request)).await?;
        events.extend(page.events);
        if !page.has_more {
            return Ok(read(&events, &link.workspace));
        }
        cursor = Some(page.cursor);
    }
}

pub fn read(events: &[SessionEvent], workspace: &Path) -> Vec<Past> {
    let ends = events.iter().filter(|event| event.event_type == "tool.execution_complete");
    let ends: HashMap<_, _> =
        ends.map(|end| (end.data["toolCallId"].as_str(), &end.data)).collect();
    let mut history = Vec::new();
    // A subagent's work is not part of the conversation.
    for event in events.iter().filter(|it| it.agent_id.is_none()) {
        let SessionEvent { event_type, data, .. } = event;
        history.extend(prompt(event).map(Past::Prompt));
        let text = |field: &str| data[field].as_str().filter(|it| !it.is_empty()).map(String::from);
        match event_type.as_str() {
            "assistant.message" => {
                history.extend(text("reasoningText").map(|it| Past::Said(Stream::Reasoning, it)));
                history.extend(text("content").map(|it| Past::Said(Stream::Text, it)));
            }
            "tool.execution_start" => {
                let outcome = match ends.get(&data["toolCallId"].as_str()) {
                    Some(end) => outcome(end, "before this chat was resumed"),
                    None => Outcome::Failed("it was interrupted".to_owned()),
                };
                let tool = text("toolName").unwrap_or_default();
                history.push(Past::Call(
                    calls::describe(&tool, &data["arguments"], workspace),
                    outcome,
                ));
            }
            _ => {}
        }
    }
    history
}

/// The CLI also writes messages in the user's name, and marks them with a source.
pub fn prompt(SessionEvent { event_type, data, agent_id, .. }: &SessionEvent) -> Option<String> {
    let is_typed = data["source"].as_str().is_none_or(|source| ["", "user"].contains(&source));
    let text = data["content"].as_str().filter(|it| !it.is_empty())?;
    (event_type == "user.message" && agent_id.is_none() && is_typed).then(|| text.to_owned())
}
