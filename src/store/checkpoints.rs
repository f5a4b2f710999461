//! The log that `/undo` reads. Each turn that wrote anything has a file of JSON Lines: `{"version":1}`,
//! then one [`Checkpoint`] a line.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use crate::edit::Checkpoint;
use crate::platform::files::{
    file_name, private_file, private_folder, remove_older, set_aside, unfinished,
};
use crate::platform::tasks::blocking;

const FOLDER: &str = "checkpoints";
const HEADER: &str = "{\"version\":1}\n";
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// For all sessions together.
const MAX_BYTES: u64 = 256 << 20;

/// One session's log.
#[derive(Clone)]
pub struct Checkpoints {
    state: PathBuf,
    memory: Arc<Mutex<Memory>>,
}

#[derive(Default)]
struct Memory {
    session: String,
    /// The turn under way, once it has written anything.
    turn: Option<i64>,
    /// The number of the last prompt.
    prompt: u64,
    /// Those that are private or could not be stored, by turn.
    unstored: BTreeMap<i64, Vec<Checkpoint>>,
}

impl Checkpoints {
    pub fn new(state: &Path, session: &str) -> Self {
        let memory = Memory { session: session.to_owned(), ..Memory::default() };
        Checkpoints { state: state.to_owned(), memory: Arc::new(Mutex::new(memory)) }
    }

    pub fn begin_turn(&self, prompt: u64) {
        self.memory().turn = None;
        self.memory().prompt = prompt;
    }

    /// Adds to the turn under way. A failure, which is a message for the user, keeps them in memory.
    pub async fn record(&self, mut checkpoints: Vec<Checkpoint>) -> Result<(), String> {
        checkpoints.iter_mut().for_each(|it| it.prompt = self.memory().prompt);
        let log = self.clone();
        blocking(move || {
            let known = log.memory().turn;
            let turn = known.unwrap_or_else(|| {
                prune(&log.state);
                log.all_turns().last().map_or(1, |last| last.saturating_add(1))
            });
            log.memory().turn = Some(turn);
            log.keep(turn, checkpoints, append)
        })
        .await
    }

    /// Those with anything to undo, in the order in which to offer them.
    pub async fn turns(&self) -> Vec<i64> {
        let log = self.clone();
        blocking(move || log.all_turns().into_iter().rev().collect()).await
    }

    /// Numbers the turn before all others, so that it is offered last. Returns whether there are others.
    pub async fn put_off(&self, turn: i64) -> bool {
        let log = self.clone();
        blocking(move || {
            let turns = log.all_turns();
            let earliest = turns.first().map_or(0, |first| first.saturating_sub(1));
            let _ = fs::rename(log.path(turn), log.path(earliest));
            let unstored = &mut log.memory().unstored;
            if let Some(checkpoints) = unstored.remove(&turn) {
                unstored.insert(earliest, checkpoints);
            }
            turns.len() > 1
        })
        .await
    }

    /// Fails with a message for the user.
    pub async fn load(&self, turn: i64) -> Result<Vec<Checkpoint>, String> {
        let path = self.path(turn);
        let stored = blocking(move || {
            read(&path).map_err(|error| {
                let kept = set_aside(&path).unwrap_or_default();
                format!("Can't read a turn's checkpoints ({error}). {kept}")
            })
        });
        let mut checkpoints = stored.await?;
        checkpoints.extend(self.memory().unstored.get(&turn).into_iter().flatten().cloned());
        Ok(checkpoints)
    }

    /// Leaves only these in the turn. It fails as `record` does.
    pub async fn replace(&self, turn: i64, checkpoints: Vec<Checkpoint>) -> Result<(), String> {
        let log = self.clone();
        blocking(move || {
            log.memory().unstored.remove(&turn);
            log.keep(turn, checkpoints, rewrite)
        })
        .await
    }

    /// Files the log under the id that the agent gave the session. It blocks.
    pub fn rename(&self, session: &str) {
        let old = std::mem::replace(&mut self.memory().session, session.to_owned());
        for (turn, path) in stored_turns(&self.state, &old) {
            if !self.path(turn).exists() {
                let _ = fs::rename(path, self.path(turn));
            }
        }
    }

    fn keep(
        &self,
        turn: i64,
        checkpoints: Vec<Checkpoint>,
        write: fn(&Path, &str) -> io::Result<()>,
    ) -> Result<(), String> {
        let (mut unstored, stored): (Vec<_>, Vec<_>) =
            checkpoints.into_iter().partition(|it| it.private_buffer.is_some());
        let lines = stored
            .iter()
            .map(|it| Ok(serde_json::to_string(it)? + "\n"))
            .collect::<io::Result<String>>();
        let result = lines.and_then(|lines| write(&self.path(turn), &lines));
        if result.is_err() {
            unstored.extend(stored);
        }
        if !unstored.is_empty() {
            self.memory().unstored.entry(turn).or_default().extend(unstored);
        }
        result.map_err(|error| {
            let folder = self.state.join(FOLDER);
            format!(
                "Can't write in {}: {error}. /undo works only until Neovim quits.",
                folder.display()
            )
        })
    }

    fn all_turns(&self) -> std::collections::BTreeSet<i64> {
        let session = self.memory().session.clone();
        let stored = stored_turns(&self.state, &session).into_iter().map(|it| it.0);
        stored.chain(self.memory().unstored.keys().copied()).collect()
    }

    fn path(&self, turn: i64) -> PathBuf {
        self.state.join(FOLDER).join(file_name(&self.memory().session, &format!("{turn}.jsonl")))
    }

    fn memory(&self) -> std::sync::MutexGuard<'_, Memory> {
        self.memory.lock().expect("no holder panics")
    }
}

pub fn delete(state: &Path, session: &str) {
    for (_, path) in stored_turns(state, session) {
        let _ = fs::remove_file(path);
    }
}

pub fn prune(state: &Path) {
    prune_to(&state.join(FOLDER), MAX_BYTES);
}

/// The oldest go first.
fn prune_to(folder: &Path, max_bytes: u64) {
    remove_older(folder, MAX_AGE);
    let describe = |path: PathBuf| {
        let file = fs::metadata(&path).ok()?;
        Some((file.modified().ok()?, file.len(), path))
    };
    let mut files: Vec<(SystemTime, u64, PathBuf)> = logs(folder).filter_map(describe).collect();
    files.sort();
    let mut total = 0;
    for (_, bytes, path) in files.into_iter().rev() {
        total += bytes;
        if total > max_bytes {
            let _ = fs::remove_file(path);
        }
    }
}

fn logs(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
    paths.filter(|it| it.extension().is_some_and(|it| it == "jsonl"))
}

fn stored_turns(state: &Path, session: &str) -> Vec<(i64, PathBuf)> {
    let start = file_name(session, "");
    let numbered = |path: PathBuf| {
        Some((path.file_stem()?.to_str()?.strip_prefix(&start)?.parse().ok()?, path))
    };
    logs(&state.join(FOLDER)).filter_map(numbered).collect()
}

fn append(path: &Path, lines: &str) -> io::Result<()> {
    if lines.is_empty() {
        return Ok(());
    }
    private_folder(path.parent().unwrap_or(path))?;
    let mut file = private_file().append(true).open(path)?;
    let length = file.metadata()?.len();
    let header = if length == 0 { HEADER } else { "" };
    file.write_all(format!("{header}{lines}").as_bytes()).inspect_err(|_| _ = file.set_len(length))
}

fn rewrite(path: &Path, lines: &str) -> io::Result<()> {
    if lines.is_empty() {
        return if path.exists() { fs::remove_file(path) } else { Ok(()) };
    }
    unfinished(path.parent().unwrap_or(path), format!("{HEADER}{lines}").as_bytes())?
        .persist(path)?;
    Ok(())
}

fn read(path: &Path) -> io::Result<Vec<Checkpoint>> {
    let bytes = if path.is_file() { fs::read(path)? } else { Vec::new() };
    let lines = bytes.strip_prefix(HEADER.as_bytes()).or(bytes.is_empty().then_some(&[]));
    let lines = lines.ok_or(io::Error::other("not of format version 1"))?;
    // A kill may have cut the last line short.
    let whole = lines.split_inclusive(|it| *it == b'\n').filter(|it| it.ends_with(b"\n"));
    whole.map(|line| Ok(serde_json::from_slice(line)?)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_go_by_age_and_then_by_size() {
        let folder = tempfile::tempdir().unwrap();
        for (name, days) in [
            ("a.1.jsonl", 3),
            ("b.1.jsonl", 2),
            ("a.2.jsonl", 1),
            ("c.1.jsonl", 31),
            ("d.unreadable", 31),
        ] {
            let file = fs::File::create(folder.path().join(name)).unwrap();
            file.set_len(10).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
        }
        let left_after = |max_bytes| {
            prune_to(folder.path(), max_bytes);
            let names = fs::read_dir(folder.path())
                .unwrap()
                .map(|it| it.unwrap().file_name().into_string().unwrap());
            names
                .collect::<std::collections::BTreeSet<_>>()
                .into_iter()
                .collect::<Vec<_>>()
                .join(" ")
        };
        assert_eq!(left_after(100), "a.1.jsonl a.2.jsonl b.1.jsonl d.unreadable");
        assert_eq!(left_after(25), "a.2.jsonl b.1.jsonl d.unreadable");
    }

    #[tokio::test]
    async fn a_cut_line_is_dropped_and_another_version_is_set_aside() {
        let state = tempfile::tempdir().unwrap();
        let log = Checkpoints::new(state.path(), "s");
        let line = r#"{"path":"/a","action":"changed","text":"1\n","back":[{"first":0,"after":1,"lines":["one"]}]}"#;
        append(&log.path(1), &format!("{line}\n{}", &line[..20])).unwrap();
        fs::write(log.path(2), format!("{{\"version\":2}}\n{line}\n")).unwrap();
        assert!(log.load(2).await.unwrap_err().contains("It is kept as"));
        assert_eq!((log.turns().await, log.load(1).await.unwrap().len()), (vec![1], 1));
    }
}
