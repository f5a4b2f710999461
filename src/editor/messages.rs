//! What Lua and the backend say to each other. `lua/copilot-ask/backend/types.lua` is generated from it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::file_names::FileSearch;
use super::layout::Frame;
use crate::chat::{News, Ticket};
use crate::config::Settings;
use crate::conversation::{Setup, Status};
use crate::domain::{Draft, EditorPlaces, Mode, Place, Query, RequestKind};
use crate::edit::Proposed;
use crate::host::{EditTarget, FileRequest, FileWrite, Lookup, ReviewPurpose, ShownFile};

pub type ChatId = u64;

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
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
        #[serde(default)]
        result: serde_json::Value,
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
    /// Places code of the answer at this row of the transcript, and saves nothing.
    ApplyBlock {
        review: String,
        row: usize,
        which: Blocks,
        editor: EditorPlaces,
        previews: bool,
    },
    /// Makes the edits of the denied call that is this part of the transcript, and saves nothing.
    ApplyDenied {
        review: String,
        part: usize,
        previews: bool,
    },
    /// Replies with the hunks of a review's file, at their rows in `text`.
    PlaceHunks {
        ticket: Ticket,
        proposed: Proposed,
        text: String,
    },
    /// Says on each block of the last answer where it would go.
    LocateBlocks {
        editor: EditorPlaces,
    },
    /// Replies with the part and the title of each prompt that can be gone back to.
    ListPrompts {
        ticket: Ticket,
    },
    /// Drops the prompt that is this part of the transcript and all after it, and replies with that prompt.
    Rewind {
        ticket: Ticket,
        part: usize,
    },
    /// Replies with the best matches. It is about no chat.
    FindFiles {
        ticket: Ticket,
        search: FileSearch,
    },
    /// A file has changed, so a denied edit may have moved or no longer fit.
    LocateDenied,
    /// `copilot login` has succeeded. It is about every chat.
    SignedIn,
    Undo,
    Diff {
        is_whole_chat: bool,
    },
    /// Replies with the workspace's saved rules, after removing this one.
    Rules {
        ticket: Ticket,
        without: Option<String>,
    },
    Stop,
    Withdraw,
    Close,
    /// Closes the chat, and deletes its session.
    Discard,
    Fit {
        /// Of the transcript's window. None shows the source as it is.
        width: Option<usize>,
        /// The key that allows a denied call.
        allow_key: Option<String>,
    },
    /// Replies with the rows that have this text, in every stored chat of the workspace.
    Search {
        ticket: Ticket,
        text: String,
    },
    /// The buffer was emptied, and needs every row again.
    Redraw,
}

#[derive(Clone, Copy, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Blocks {
    This,
    /// The last one that has a place, up to the row.
    Last,
    All,
}

/// All that changed in one chat since the last update. Lua applies the fields in this order.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct EditorUpdate {
    pub chat: ChatId,
    pub frame: Option<Frame>,
    pub denials: Option<DeniedChange>,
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
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Replied {
    pub ticket: Ticket,
    pub result: serde_json::Value,
    pub problem: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Wanted {
    /// None if it takes no answer.
    pub id: Option<u64>,
    pub ticket: Option<Ticket>,
    pub need: Need,
}

/// One for each method of `Host`, which has the type of its answer.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Need {
    File(FileRequest),
    Unsaved,
    UnsavedText {
        path: PathBuf,
    },
    Saved,
    Buffer,
    Buffers,
    Selection,
    Terminal,
    Diagnostics,
    Quickfix,
    Lookup(Lookup),
    Tool {
        name: String,
        /// As JSON.
        arguments: String,
    },
    Open {
        review: String,
        target: EditTarget,
    },
    Show {
        review: String,
        purpose: ReviewPurpose,
        files: Vec<ShownFile>,
    },
    Decisions {
        review: String,
    },
    Write {
        review: String,
        files: Vec<FileWrite>,
        save: bool,
    },
    Close {
        review: String,
    },
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DeniedChange {
    /// So many from the start of the list stay.
    pub kept: usize,
    pub added: Vec<DeniedCall>,
}

#[derive(Clone, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DeniedCall {
    /// Its place among the parts of the transcript.
    pub part: usize,
    pub text: String,
    /// The call's row in the transcript, from 0.
    pub row: usize,
    pub place: Option<Place>,
    pub is_edit: bool,
    /// What its first edit would write.
    pub new_text: Option<String>,
    /// Where that edit was last found to fit.
    pub line: Option<usize>,
    /// It did fit, and no longer does.
    pub is_outdated: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PendingRequest {
    pub id: String,
    pub kind: RequestKind,
    pub title: String,
    pub detail: String,
    pub choices: Vec<String>,
    pub allows_free_text: bool,
    pub is_numbered: bool,
    pub rules: Vec<String>,
}

impl EditorUpdate {
    pub fn is_empty(&self) -> bool {
        self.frame.is_none()
            && self.denials.is_none()
            && self.pending.is_none()
            && self.statuses.is_empty()
            && self.news.is_empty()
            && self.replies.is_empty()
    }
}

impl Replied {
    pub fn new(ticket: Ticket, reply: Result<impl Serialize, String>) -> Self {
        let result = serde_json::to_value(reply.as_ref().ok()).unwrap_or_default();
        Replied { ticket, result, problem: reply.err() }
    }
}
