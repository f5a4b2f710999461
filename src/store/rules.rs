//! The allow rules that the user has saved, in one file for each workspace. Each function blocks.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::domain::digest;
use crate::platform::files::{set_aside, unfinished};

const FOLDER: &str = "rules";

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    /// For a person who reads the folder.
    workspace: String,
    allow: Vec<String>,
}

/// A file that can't be read allows nothing.
pub fn load(state: &Path, workspace: &Path) -> Vec<String> {
    read(&path(state, workspace)).unwrap_or_default()
}

/// Fails with a message for the user.
pub fn change(
    state: &Path,
    workspace: &Path,
    change: impl FnOnce(&mut Vec<String>),
) -> Result<(), String> {
    let path = path(state, workspace);
    let mut allow = read(&path).unwrap_or_else(|_| {
        set_aside(&path);
        Vec::new()
    });
    change(&mut allow);
    allow.sort();
    allow.dedup();
    let stored = Stored { version: 1, workspace: workspace.display().to_string(), allow };
    let write = || -> io::Result<()> {
        unfinished(&state.join(FOLDER), &serde_json::to_vec_pretty(&stored)?)?.persist(&path)?;
        Ok(())
    };
    write().map_err(|error| format!("Can't save the rules in {}: {error}.", path.display()))
}

fn read(path: &Path) -> io::Result<Vec<String>> {
    if !path.exists() {
        return Ok(Vec::new());
    }
    match serde_json::from_slice(&fs::read(path)?)? {
        Stored { version: 1, allow, .. } => Ok(allow),
        _ => Err(io::Error::other("not of format version 1")),
    }
}

fn path(state: &Path, workspace: &Path) -> PathBuf {
    state.join(FOLDER).join(digest(workspace.as_os_str().as_encoded_bytes()) + ".json")
}
