//! What Lua and the backend say to each other. `lua/copilot-ask/types.lua` mirrors it.

use serde::{Deserialize, Serialize};

use super::view::Frame;
use crate::chat::{News, Ticket};
use crate::config::Settings;
use crate::conversation::{Setup, Status};
use crate::domain::{Draft, Excerpt, FileEdit, Mode, Place, Query, RequestKind};
use crate::host::Need;

pub type ChatId = u64;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EditorRequest {
    /// Opens the chat if this backend doesn't have it yet, and connects it if it isn't.
    Connect(Box<Setup>),
    Ask {
        ticket: Ticket,
        draft: Draft,
        /// As they are now, so that a new secret pattern holds at once.
        settings: Box<Settings>,
    },
    Retry {
        ticket: Ticket,
        settings: Box<Settings>,
    },
    /// Replies with what `Ask` would send.
    Preview {
        ticket: Ticket,
        draft: Draft,
        settings: Box<Settings>,
    },
    /// The answer to a `Wanted`.
    Supply {
        id: u64,
        excerpts: Vec<Excerpt>,
        problem: Option<String>,
    },
    Query {
        ticket: Ticket,
        query: Query,
    },
    /// Replies with the transcript as Markdown.
    Export {
        ticket: Ticket,
    },
    SetMode {
        mode: Mode,
    },
    Answer {
        id: String,
        /// None refuses.
        choice: Option<String>,
        reason: Option<String>,
    },
    /// Allows the denied call that is this part of the transcript, and asks for it again.
    AllowAndRetry {
        ticket: Ticket,
        part: usize,
        settings: Box<Settings>,
    },
    /// `copilot login` has succeeded. It is about every chat.
    SignedIn,
    Undo,
    Stop,
    Withdraw,
    Close,
    /// The buffer was emptied, and needs every row again.
    Redraw,
}

/// All that changed in one chat since the last update. Lua applies the fields in this order.
#[derive(Default, Serialize)]
pub struct EditorUpdate {
    pub chat: ChatId,
    pub frame: Option<Frame>,
    pub denials: Option<Vec<DeniedCall>>,
    /// All that waits for the user, if that has changed.
    pub pending: Option<Vec<PendingRequest>>,
    /// Every status since the last update, so that no step of a reconnection is skipped.
    pub statuses: Vec<Status>,
    pub news: Vec<News>,
    pub replies: Vec<Replied>,
    pub wanted: Option<Wanted>,
    /// Why a request could not be read. Options that only the backend can check end here.
    pub refusal: Option<String>,
}

/// With neither field, the request came to nothing and the user knows why.
#[derive(Serialize)]
pub struct Replied {
    pub ticket: Ticket,
    pub result: serde_json::Value,
    pub problem: Option<String>,
}

#[derive(Serialize)]
pub struct Wanted {
    pub id: u64,
    pub ticket: Option<Ticket>,
    pub need: Need,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct DeniedCall {
    /// Its place among the parts of the transcript.
    pub part: usize,
    pub text: String,
    /// The call's row in the transcript, from 0.
    pub row: usize,
    pub place: Option<Place>,
    pub edits: Vec<FileEdit>,
}

#[derive(Serialize)]
pub struct PendingRequest {
    pub id: String,
    pub kind: RequestKind,
    pub title: String,
    pub detail: String,
    pub choices: Vec<String>,
    pub allows_free_text: bool,
    pub is_numbered: bool,
}
