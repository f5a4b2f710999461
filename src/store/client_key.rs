//! The secret by which a bridge knows this user's sessions.

use std::fs;
use std::path::Path;

use crate::platform::files::{set_aside, unfinished};

pub fn load(state: &Path, warn: impl FnOnce(&str)) -> String {
    let path = state.join("client-key");
    let new = uuid::Uuid::new_v4().to_string();
    let stored =
        || Some(fs::read_to_string(&path).ok()?.trim().parse::<uuid::Uuid>().ok()?.to_string());
    if stored().is_none()
        && let Some(kept) = set_aside(&path)
    {
        warn(&format!(
            "Can't read the key that bridges know you by, so there is a new one. {kept}"
        ));
    }
    let _ = unfinished(state, new.as_bytes()).map(|file| file.persist_noclobber(&path));
    stored().unwrap_or(new)
}
