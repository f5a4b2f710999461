//! Brings a transcript up to date with the agent's own history, which a terminal may have added to.

use super::{Change, Part, Transcript};
use crate::domain::{HistoryItem, Prompt, Stream};

/// Adds the turns that come after those we have. Ours are kept as they are, since they also hold
/// partial answers, attachments, and prompts that the agent dropped.
pub fn catch_up(transcript: &mut Transcript, history: Vec<HistoryItem>) {
    let mut ours = transcript.prompts().filter(|it| !it.is_forgotten);
    let first_new = history.iter().position(|past| {
        matches!(past, HistoryItem::Prompt(text) if !ours.any(|prompt| prompt.text.trim() == text.trim()))
    });
    drop(ours);
    let Some(first_new) = first_new else { return };
    for past in history.into_iter().skip(first_new) {
        transcript.apply(Change::Push(match past {
            HistoryItem::Prompt(text) => Part::Prompt(Prompt { text, ..Prompt::default() }),
            HistoryItem::Said(Stream::Text, text) => Part::Text(text),
            HistoryItem::Said(Stream::Reasoning, text) => Part::Reasoning(text),
            HistoryItem::Call(call, outcome) => Part::call(call, outcome, None),
        }));
    }
    transcript.apply(Change::EndTurn);
}
