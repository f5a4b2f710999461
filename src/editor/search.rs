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
    sort_by_use(state, sessions);
    for session in sessions {
        let prompts = journal::peek_prompts(state, &session.id);
        session.prompts = prompts.first().map(|_| prompts.len());
        session.title =
            prompts.first().map(|it| it.title(session.title.as_deref())).or(session.title.take());
    }
}

/// Newest first. The journal's time counts, since the CLI also touches a session as it closes.
fn sort_by_use(state: &Path, sessions: &mut [SessionInfo]) {
    for session in sessions.iter_mut() {
        if let Some(time) = journal::modified(state, &session.id) {
            session.modified = humantime::format_rfc3339_millis(time).to_string();
        }
    }
    sessions.sort_by(|a, b| b.modified.cmp(&a.modified));
}

/// A text with no capitals matches in any case.
pub fn find(state: &Path, mut sessions: Vec<SessionInfo>, wanted: &str) -> Vec<Hit> {
    let mut pattern = regex::RegexBuilder::new(&regex::escape(wanted));
    let Ok(pattern) = pattern.case_insensitive(!wanted.contains(char::is_uppercase)).build() else {
        return Vec::new();
    };
    sort_by_use(state, &mut sessions);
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
