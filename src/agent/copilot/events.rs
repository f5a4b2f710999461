//! The CLI's session events, in our vocabulary.

use std::collections::HashSet;
use std::mem;
use std::path::PathBuf;

use copilot_sdk::SessionEvent;

use super::calls;
use super::tools::Outcomes;
use crate::agent::{Event, Fill, ModelChoice, Outcome, Piece, Stream};

pub struct Translator {
    workspace: PathBuf,
    /// The names of the tools that we run.
    pub ours: Vec<String>,
    pub outcomes: Outcomes,
    /// Under load the CLI repeats events, even past the end of their turn.
    seen: HashSet<String>,
    seen_last_turn: HashSet<String>,
}

impl Translator {
    pub fn new(workspace: PathBuf) -> Self {
        Translator {
            workspace,
            ours: Vec::new(),
            outcomes: Outcomes::default(),
            seen: HashSet::new(),
            seen_last_turn: HashSet::new(),
        }
    }

    pub fn translate(&mut self, event: SessionEvent) -> Option<Event> {
        let translated = self.meaning(&event)?;
        if self.seen_last_turn.contains(&event.id) || !self.seen.insert(event.id) {
            return None;
        }
        if translated == Event::Idle {
            self.seen_last_turn = mem::take(&mut self.seen);
        }
        Some(translated)
    }

    /// Fields are read one by one, so that a newer CLI's additions can't void an event.
    fn meaning(&self, event: &SessionEvent) -> Option<Event> {
        let data = &event.data;
        let text = |field: &str| data[field].as_str().map(String::from);
        let piece = |stream, id, field| Some(Piece { stream, id: text(id)?, text: text(field)? });
        Some(match event.event_type.as_str() {
            "user.message" => Event::Received,
            "assistant.message_delta" => {
                Event::Delta(piece(Stream::Text, "messageId", "deltaContent")?)
            }
            "assistant.reasoning_delta" => {
                Event::Delta(piece(Stream::Reasoning, "reasoningId", "deltaContent")?)
            }
            "assistant.message" => Event::Whole(piece(Stream::Text, "messageId", "content")?),
            "assistant.reasoning" => {
                Event::Whole(piece(Stream::Reasoning, "reasoningId", "content")?)
            }
            "tool.execution_start" => {
                let tool = text("toolName")?;
                let call = calls::describe(&tool, &data["arguments"], &self.workspace);
                Event::Call { id: text("toolCallId")?, call, ours: self.ours.contains(&tool) }
            }
            "tool.execution_complete" => {
                let id = text("toolCallId")?;
                let ours = self.outcomes.lock().expect("no holder panics").remove(&id);
                match ours {
                    Some(outcome) => Event::CallEnded { id, outcome },
                    None if data["success"] == true => Event::CallRan,
                    // The CLI may fail a call before it reaches us.
                    None => {
                        let cause = data["error"]["message"].as_str().unwrap_or_default();
                        Event::CallEnded { id, outcome: Outcome::Failed(cause.to_owned()) }
                    }
                }
            }
            "assistant.turn_end" => Event::RoundEnded,
            // Unlike `session.info`, this also comes for a rate limit.
            "assistant.turn_retry" => Event::Retrying(match data["reason"].as_str() {
                Some("rate_limit") => "The model is rate limited".to_owned(),
                _ => "The request to the model failed".to_owned(),
            }),
            "session.model_change" => {
                Event::Model(ModelChoice { id: text("newModel")?, effort: text("reasoningEffort") })
            }
            "assistant.usage" => Event::Answerer(text("model")?),
            "session.title_changed" => Event::Title(text("title")?),
            "session.usage_info" => Event::Fill(Fill {
                used: data["currentTokens"].as_u64()?,
                limit: data["tokenLimit"].as_u64()?,
            }),
            "session.compaction_complete" | "session.truncation" => Event::Compacted,
            "session.warning" => Event::Warning(text("message")?),
            "session.error" => {
                Event::Error(text("message").unwrap_or_else(|| "The request failed".to_owned()))
            }
            "session.idle" => Event::Idle,
            _ => return None,
        })
    }
}
