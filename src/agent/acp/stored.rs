//! What we keep about ACP sessions, since an agent need not list them and a bridge won't.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::agent::{SessionInfo, SessionSpec};
use crate::state::{file_name, private_folder, set_aside};

const TITLE_CHARS: usize = 80;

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
        let record = read(&entry.path())
            .filter(|it| it.agent == spec.settings.agent && it.workspace == spec.workspace)?;
        let modified =
            humantime::format_rfc3339_millis(entry.metadata().ok()?.modified().ok()?).to_string();
        Some(SessionInfo { id: record.id, title: Some(record.title), modified })
    };
    let mut sessions: Vec<_> = fs::read_dir(spec.state.join("sessions"))
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(session)
        .collect();
    sessions.sort_by(|a, b| b.modified.cmp(&a.modified));
    sessions
}

pub fn title(spec: &SessionSpec) -> Option<String> {
    Some(read(&path(spec))?.title)
}

/// Records that the session has had this prompt, which names it if it is the first.
pub fn touch(spec: &SessionSpec, prompt: &str) {
    let first_line =
        || prompt.lines().next().unwrap_or_default().chars().take(TITLE_CHARS).collect();
    if let Err(error) = set_title(spec, &title(spec).unwrap_or_else(first_line)) {
        tracing::warn!(%error, "can't list the session for /resume");
    }
}

pub fn set_title(spec: &SessionSpec, title: &str) -> io::Result<()> {
    let record = Record {
        version: 1,
        id: spec.id.clone(),
        agent: spec.settings.agent.clone(),
        workspace: spec.workspace.clone(),
        title: title.to_owned(),
    };
    if read(&path(spec)).is_none() {
        set_aside(&path(spec));
    }
    unfinished(&spec.state.join("sessions"), &serde_json::to_vec(&record)?)?.persist(path(spec))?;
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

/// The secret by which a bridge knows this user's sessions.
pub fn client_key(state: &Path) -> String {
    let (path, new) = (state.join("client-key"), uuid::Uuid::new_v4().to_string());
    let stored = || fs::read_to_string(&path).ok().filter(|it| it.parse::<uuid::Uuid>().is_ok());
    if path.exists() && stored().is_none() {
        set_aside(&path);
    }
    let _ = unfinished(state, new.as_bytes()).map(|file| file.persist_noclobber(&path));
    stored().unwrap_or(new)
}

/// A file that only the user can read, to be renamed into place.
fn unfinished(folder: &Path, content: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    private_folder(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content).map(|()| file)
}

fn path(spec: &SessionSpec) -> PathBuf {
    spec.state.join("sessions").join(file_name(&spec.id, "json"))
}

fn read(path: &Path) -> Option<Record> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}
