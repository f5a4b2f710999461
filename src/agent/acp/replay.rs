//! The history that an agent replays of a session that it has loaded.

use std::collections::HashMap;

use serde_json::Value;

use super::calls::{self, PathMap};
use super::interruption::GO_ON;
use super::profiles::Profile;
use crate::domain::{HistoryItem, Outcome, Stream};

const TAG: &str = "editor_notes>";

/// Ours go last, since an agent names a session by the start of its first prompt.
pub fn with_notes(text: &str, notes: &str) -> String {
    match notes.trim() {
        "" => text.to_owned(),
        notes => format!("{text}\n\n<{TAG}\n{notes}\n</{TAG}"),
    }
}

pub fn history(updates: &[Value], paths: &PathMap, profile: &Profile) -> Vec<HistoryItem> {
    let mut past = Vec::new();
    // Each call with its place in `past`.
    let mut known = HashMap::new();
    let mut message = &Value::Null;
    for update in updates {
        if let Some(id) = update["toolCallId"].as_str() {
            let (row, call) = known.entry(id).or_insert((past.len(), serde_json::json!({})));
            calls::merge(call, update);
            let outcome = calls::outcome(call).unwrap_or(Outcome::Ran(String::new()));
            let item = HistoryItem::Call(paths.describe(call, profile), outcome.abridged());
            past.splice(*row..past.len().min(*row + 1), [item]);
            continue;
        }
        let Some(text) = update["content"]["text"].as_str().filter(|it| !(profile.is_internal)(it))
        else {
            continue;
        };
        let goes_on = std::mem::replace(&mut message, &update["messageId"]) == message;
        match (update["sessionUpdate"].as_str(), past.last_mut().filter(|_| goes_on)) {
            (Some("user_message_chunk"), Some(HistoryItem::Prompt(prompt))) => *prompt += text,
            (Some("user_message_chunk"), _) => past.push(HistoryItem::Prompt(text.to_owned())),
            (Some("agent_message_chunk"), Some(HistoryItem::Said(_, said))) => *said += text,
            (Some("agent_message_chunk"), _) => {
                past.push(HistoryItem::Said(Stream::Text, text.to_owned()))
            }
            _ => {}
        }
    }
    past.retain_mut(|it| {
        let HistoryItem::Prompt(text) = it else { return true };
        *text = users_part(text).to_owned();
        text != GO_ON && !text.is_empty()
    });
    past
}

/// Of a prompt, or of a title that is cut from one.
pub fn users_part(text: &str) -> &str {
    text.rsplit_once(&format!("<{TAG}")).map_or(text, |it| it.0.trim_end())
}
