//! What we keep on disk between sessions. `doc/architecture.md` lists the formats.

pub mod checkpoints;
pub mod client_key;
pub mod journal;
pub mod journal_writer;
pub mod outputs;
pub mod rules;
pub mod trust;

use std::path::Path;

/// Deletes what has grown too old. It blocks.
pub fn prune(state: &Path) {
    checkpoints::prune(state);
    journal::prune(state);
    outputs::prune(state);
}

/// Deletes all that we keep of a session. It blocks.
pub fn delete_session(state: &Path, session: &str) {
    checkpoints::delete(state, session);
    journal::delete(state, session);
}
