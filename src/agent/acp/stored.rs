//! What we keep about ACP sessions, since an agent need not list them and a bridge won't.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::agent::SessionSpec;
use crate::domain::{SessionInfo, title_of};
use crate::platform::files::{SET_ASIDE, file_name, set_aside, unfinished};

#[derive(Deserialize, Serialize)]
struct Record {
    version: u32,
    id: String,
    agent: String,
    workspace: PathBuf,
    title: String,
}

/// This agent's sessions in this workspace, newest first.
pub fn list(spec: &SessionSpec) -> Vec<SessionInfo> {
    let session = |entry: fs::DirEntry| {
        let record = read_or_set_aside(spec, &entry.path())
            .filter(|it| it.agent == spec.settings().agent && it.workspace == spec.root())?;
        let modified =
            humantime::format_rfc3339_millis(entry.metadata().ok()?.modified().ok()?).to_string();
        Some(SessionInfo { id: record.id, title: Some(record.title), modified, prompts: None })
    };
    let mut sessions: Vec<_> = files(spec, "json").filter_map(session).collect();
    sessions.sort_by(|a, b| b.modified.cmp(&a.modified));
    sessions
}

/// Such a session is not listed, but the agent may still have it.
pub fn was_set_aside(spec: &SessionSpec, id: &str) -> bool {
    let start = file_name(id, "");
    files(spec, SET_ASIDE).any(|it| it.file_name().to_string_lossy().starts_with(&start))
}

pub fn title(spec: &SessionSpec) -> Option<String> {
    Some(read(&path(spec))?.title)
}

/// Records that the session has had this prompt, which names it if it is the first.
pub fn touch(spec: &SessionSpec, prompt: &str) {
    if let Err(error) = set_title(spec, &title(spec).unwrap_or_else(|| title_of(prompt))) {
        tracing::warn!(%error, "can't list the session for /resume");
    }
}

pub fn set_title(spec: &SessionSpec, title: &str) -> io::Result<()> {
    let record = Record {
        version: 1,
        id: spec.id.clone(),
        agent: spec.settings().agent.clone(),
        workspace: spec.root().to_owned(),
        title: title.to_owned(),
    };
    read_or_set_aside(spec, &path(spec));
    unfinished(&spec.state().join("sessions"), &serde_json::to_vec(&record)?)?
        .persist(path(spec))?;
    Ok(())
}

/// The chat goes on under another id if the agent has lost its session.
pub fn rename(spec: &SessionSpec, id: &str) {
    if let Some(title) = title(spec).filter(|_| spec.id != id)
        && set_title(&SessionSpec { id: id.to_owned(), ..spec.clone() }, &title).is_ok()
    {
        let _ = fs::remove_file(path(spec));
    }
}

fn files(spec: &SessionSpec, extension: &str) -> impl Iterator<Item = fs::DirEntry> {
    let entries = fs::read_dir(spec.state().join("sessions")).into_iter().flatten().flatten();
    entries.filter(move |it| it.path().extension() == Some(extension.as_ref()))
}

fn path(spec: &SessionSpec) -> PathBuf {
    spec.state().join("sessions").join(file_name(&spec.id, "json"))
}

fn read_or_set_aside(spec: &SessionSpec, path: &Path) -> Option<Record> {
    let record = read(path);
    if record.is_none()
        && let Some(kept) = set_aside(path)
    {
        let id = path.file_stem().unwrap_or_default().display();
        spec.events.warn_once(&format!(
            "Can't read a session's record. {kept} `/resume {id}` still opens it."
        ));
    }
    record
}

fn read(path: &Path) -> Option<Record> {
    serde_json::from_slice(&fs::read(path).ok()?).ok().filter(|it: &Record| it.version == 1)
}
