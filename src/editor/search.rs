//! What the journals say of stored sessions. Each function blocks.

use std::path::Path;

use serde::Serialize;

use super::view::View;
use crate::chat::Chat;
use crate::domain::{Control, Mode, SessionInfo};
use crate::store::journal;

const MAX_HITS: usize = 1000;
const SHOWN_BYTES: usize = 160;

#[derive(Serialize)]
pub struct Hit {
    session: String,
    title: String,
    /// In the transcript, from 0.
    row: usize,
    column: usize,
    text: String,
}

/// Gives each session that has a journal its size, and a title that names its file.
pub fn describe(state: &Path, sessions: &mut [SessionInfo]) {
    // Quitting Neovim touches all its sessions at once, so our own record orders those of one minute.
    sessions.sort_by_cached_key(|it| {
        let used = journal::modified(state, &it.id).or(humantime::parse_rfc3339(&it.modified).ok());
        std::cmp::Reverse((it.modified.rsplit_once(':').map(|it| it.0.to_owned()), used))
    });
    for session in sessions {
        let prompts = journal::peek_prompts(state, &session.id);
        session.prompts = prompts.first().map(|_| prompts.len());
        session.title =
            prompts.first().map(|it| it.title(session.title.as_deref())).or(session.title.take());
    }
}

/// A text with no capitals matches in any case.
pub fn find(state: &Path, sessions: &[SessionInfo], wanted: &str) -> Vec<Hit> {
    let mut pattern = regex::RegexBuilder::new(&regex::escape(wanted));
    let Ok(pattern) = pattern.case_insensitive(!wanted.contains(char::is_uppercase)).build() else {
        return Vec::new();
    };
    let mut hits = Vec::new();
    for session in sessions {
        let transcript = journal::peek(state, &session.id);
        let Some(title) = transcript.prompts().next().map(|it| it.title(session.title.as_deref()))
        else {
            continue;
        };
        let mut view = View::default();
        view.render(&Chat::new(transcript, Mode::Passive, Control::Modes, ""));
        let hit = |(row, text): (usize, &str)| {
            let column = pattern.find(text)?.start();
            let start = text.floor_char_boundary(column.saturating_sub(SHOWN_BYTES / 4));
            let text = text[start..text.floor_char_boundary(start + SHOWN_BYTES)].to_owned();
            Some(Hit { session: session.id.clone(), title: title.clone(), row, column, text })
        };
        hits.extend(view.lines().enumerate().filter_map(hit).take(MAX_HITS - hits.len()));
        if hits.len() == MAX_HITS {
            break;
        }
    }
    hits
}
