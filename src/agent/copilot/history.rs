//! A stored session's events, as the conversation that they record.

use std::collections::HashMap;
use std::path::Path;

use copilot_sdk::SessionEvent;
use copilot_sdk::rpc::EventLogReadRequest;

use super::calls;
use super::error::Error;
use super::events::outcome;
use super::link::SessionLink;
use crate::domain::{HistoryItem, Outcome, Stream};

const KINDS: [&str; 4] =
    ["user.message", "assistant.message", "tool.execution_start", "tool.execution_complete"];
/// A parsed event is many times the size of its text, and every chat reads its history at once when
/// the CLI comes back.
const PAGE_EVENTS: i64 = 50;

#[derive(Default)]
pub struct History {
    pub past: Vec<HistoryItem>,
    /// Where in `past` each call is that has no end yet, by its id.
    open_calls: HashMap<String, usize>,
}

pub async fn fetch(link: &SessionLink) -> Result<Vec<HistoryItem>, Error> {
    let mut history = History::default();
    read_log(link, &KINDS, |events| history.read(events, &link.workspace)).await?;
    Ok(history.past)
}

/// Passes on the session's events of these kinds, a page at a time.
pub async fn read_log(
    link: &SessionLink,
    kinds: &[&str],
    mut take: impl FnMut(&[SessionEvent]),
) -> Result<(), Error> {
    let log = link.session.rpc().event_log();
    let mut cursor = None;
    loop {
        let request = EventLogReadRequest {
            cursor,
            types: Some(kinds.into()),
            include_ephemeral: Some(false),
            max: Some(PAGE_EVENTS),
            ..Default::default()
        };
        let page = link.cli.request("read the session's history", log.read(request)).await?;
        take(&page.events);
        if !page.has_more {
            return Ok(());
        }
        cursor = Some(page.cursor);
    }
}

impl History {
    pub fn read(&mut self, events: &[SessionEvent], workspace: &Path) {
        // A subagent's work is not part of the conversation.
        for event in events.iter().filter(|it| it.agent_id.is_none()) {
            let SessionEvent { event_type, data, .. } = event;
            let text =
                |field: &str| data[field].as_str().filter(|it| !it.is_empty()).map(String::from);
            let call_id = text("toolCallId").unwrap_or_default();
            self.past.extend(prompt(event).map(HistoryItem::Prompt));
            match event_type.as_str() {
                "assistant.message" => {
                    self.past.extend(
                        text("reasoningText").map(|it| HistoryItem::Said(Stream::Reasoning, it)),
                    );
                    self.past.extend(text("content").map(|it| HistoryItem::Said(Stream::Text, it)));
                }
                "tool.execution_start" => {
                    let tool = text("toolName").unwrap_or_default();
                    let call = calls::describe(&tool, &data["arguments"], workspace);
                    self.open_calls.insert(call_id, self.past.len());
                    self.past.push(HistoryItem::Call(
                        call,
                        Outcome::Failed("it was interrupted".to_owned()),
                    ));
                }
                "tool.execution_complete" => {
                    if let Some(index) = self.open_calls.remove(&call_id)
                        && let HistoryItem::Call(_, ended) = &mut self.past[index]
                    {
                        *ended = outcome(data, "before this chat was resumed").abridged();
                    }
                }
                _ => {}
            }
        }
    }
}

/// The CLI also writes messages in the user's name, and marks them with a source.
pub fn prompt(SessionEvent { event_type, data, agent_id, .. }: &SessionEvent) -> Option<String> {
    let is_typed = data["source"].as_str().is_none_or(|source| ["", "user"].contains(&source));
    let text = data["content"].as_str().filter(|it| !it.is_empty())?;
    (event_type == "user.message" && agent_id.is_none() && is_typed).then(|| text.to_owned())
}
