//! What the journals say of stored sessions. Each function blocks.

use std::cmp::Reverse;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::view::View;
use crate::chat::Chat;
use crate::domain::{Control, Mode, SessionInfo};
use crate::store::journal;

const MAX_HITS: usize = 1000;
const SHOWN_BYTES: usize = 160;
const AT_ONCE: Duration = Duration::from_secs(60);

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
    sort_by_use(sessions, |it| journal::modified(state, it));
    for session in sessions {
        let prompts = journal::peek_prompts(state, &session.id);
        session.prompts = prompts.first().map(|_| prompts.len());
        session.title =
            prompts.first().map(|it| it.title(session.title.as_deref())).or(session.title.take());
    }
}

/// Newest first. Quitting Neovim touches all its sessions at once, so our own record orders those.
fn sort_by_use(sessions: &mut [SessionInfo], last_use: impl Fn(&str) -> Option<SystemTime>) {
    let touched =
        |it: &SessionInfo| humantime::parse_rfc3339(&it.modified).unwrap_or(SystemTime::UNIX_EPOCH);
    sessions.sort_by_cached_key(|it| Reverse(touched(it)));
    for together in sessions.chunk_by_mut(|newer, older| touched(newer) < touched(older) + AT_ONCE)
    {
        together.sort_by_cached_key(|it| Reverse(last_use(&it.id).unwrap_or_else(|| touched(it))));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sessions_that_were_closed_together_are_in_the_order_of_their_use() {
        let at = |time| format!("2027-01-01T{time}Z");
        let last_use = |id: &str| {
            let time =
                [("early", "08:00:00"), ("late", "09:00:00")].into_iter().find(|it| it.0 == id);
            humantime::parse_rfc3339(&at(time?.1)).ok()
        };
        for (touched, expected) in [
            (["10:00:01", "10:00:00", "07:00:00"], ["late", "early", "terminal"]),
            (["10:00:00", "09:59:59", "11:00:00"], ["terminal", "late", "early"]),
            (["12:00:00", "10:00:00", "11:00:00"], ["early", "terminal", "late"]),
        ] {
            let session = |(id, time): (&str, _)| SessionInfo {
                id: id.to_owned(),
                modified: at(time),
                title: None,
                prompts: None,
            };
            let mut sessions: Vec<_> =
                ["early", "late", "terminal"].into_iter().zip(touched).map(session).collect();
            sort_by_use(&mut sessions, last_use);
            assert_eq!(sessions.iter().map(|it| &it.id).collect::<Vec<_>>(), expected);
        }
    }
}
