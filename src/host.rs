//! What the core asks of its front end.

use std::path::PathBuf;

use async_trait::async_trait;
use serde::Serialize;

use crate::domain::{Excerpt, Proposal};

#[async_trait]
pub trait Sources: Send + Sync {
    async fn read(&self, need: Need) -> Result<Vec<Excerpt>, String>;
}

/// Text that only the front end has, or can decode as the user would see it.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Need {
    Buffer,
    Buffers,
    /// A loaded buffer if there is one, else the file.
    File {
        path: PathBuf,
        lines: Option<(usize, usize)>,
        /// The front end should keep track of these lines.
        anchored: bool,
    },
    /// Those lines of it, past the limit for attachments.
    Page {
        path: PathBuf,
        lines: (usize, usize),
    },
    /// All of it, past that limit.
    Whole {
        path: PathBuf,
    },
    Selection,
    /// Of the selections, or else of the current buffer. One excerpt for each file.
    Diagnostics,
    /// One excerpt for each file.
    Quickfix,
    Terminal,
    /// Every file with unsaved changes.
    Unsaved,
    /// One excerpt for each file that has results.
    Lookup {
        lookup: Lookup,
        path: Option<PathBuf>,
        line: Option<u32>,
        symbol: Option<String>,
    },
    /// Works a change out and keeps it under this id. One diff for each file.
    Propose {
        id: String,
        proposal: Proposal,
    },
    /// Applies what the user kept of that change, or drops it. One report for each file.
    Conclude {
        id: String,
        accepted: bool,
        /// Applies nothing if the agent's own write would give the same result.
        unless_whole: bool,
    },
    /// Runs a tool of the user's. The arguments are JSON.
    Tool {
        name: String,
        arguments: String,
    },
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Lookup {
    Diagnostics,
    Definition,
    References,
    Symbols,
}
