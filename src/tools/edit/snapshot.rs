//! The workspace's files as they were last seen, so that what a command changes can be put back.
//!
//! Nothing is written here. Git has the content of each file that is as its index says, and any other is held
//! in memory. Each function blocks.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, FileType, Metadata};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use ignore::{DirEntry, WalkBuilder, WalkState};

use super::folders;
use crate::context::{Workspace, git};
use crate::edit::{Checkpoint, LINK};
use crate::host::MAX_FILE_BYTES;
use crate::platform::os;
use crate::platform::paths::resolve_folder;
use crate::policy::Secrets;

pub const MAX_FILES: usize = 500_000;
const MAX_HELD_BYTES: u64 = 64 << 20;
/// Fewer files are quicker to read than git is to ask.
const FEW: usize = 50;
/// A file's time may lag the clock.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Snapshot {
    /// By path. A text is much quicker to hash.
    files: HashMap<OsString, Entry>,
    folders: HashSet<OsString>,
    /// Those that the last update found.
    pub folder_changes: Vec<Checkpoint>,
    /// Files that are about to be made, wherever they are.
    expected: Vec<PathBuf>,
    held_bytes: u64,
    taken: Option<SystemTime>,
}

struct Entry {
    stamp: Stamp,
    content: Content,
    is_seen: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    pub modified: Option<SystemTime>,
    pub length: u64,
    pub mode: u32,
}

pub enum Content {
    Blob(String),
    Bytes(Vec<u8>),
    /// It is secret, or too large.
    Unknown,
}

/// A file that is not as it was. It was created if there is no `before`, and deleted if there is no `after`.
pub struct Difference {
    pub path: PathBuf,
    pub before: Option<(Stamp, Content)>,
    pub after: Option<Stamp>,
    /// It is new here, but was written earlier: it has been moved, or git no longer ignores it.
    pub is_old: bool,
}

#[derive(Default)]
struct Scan {
    /// Each file whose stamp is not the known one.
    changed: Vec<(PathBuf, Option<Stamp>)>,
    folders: HashSet<OsString>,
}

impl Snapshot {
    /// What has changed since the last call. None if there are too many files.
    pub fn update(&mut self, workspace: &Workspace, secrets: &Secrets) -> Option<Vec<Difference>> {
        let began = SystemTime::now();
        let (scanned, mut blobs) = std::thread::scope(|scope| {
            let first =
                self.taken.is_none().then(|| scope.spawn(|| git::clean_files(&workspace.root)));
            (self.scan(workspace), first.and_then(|it| it.join().ok()))
        });
        let Scan { mut changed, folders } = scanned?;
        self.folder_changes =
            self.taken.map_or(Vec::new(), |it| folders::changes(&self.folders, &folders, it));
        self.folders = folders;
        for path in self.expected.extract_if(.., |it| it.is_file()) {
            if !self.files.contains_key(path.as_os_str()) && changed.iter().all(|it| it.0 != path) {
                changed.push((path.clone(), stamp_at(&path)));
            }
        }
        if changed.len() > FEW {
            blobs.get_or_insert_with(|| git::clean_files(&workspace.root));
        }
        let mut blobs = blobs.unwrap_or_default();
        let since = self.taken.replace(began).map(|it| it - CLOCK_SLACK);
        let mut all = Vec::new();
        for (path, after) in changed {
            let before = self.files.remove(path.as_os_str()).map(|it| (it.stamp, it.content));
            if let Some((_, Content::Bytes(bytes))) = &before {
                self.held_bytes -= bytes.len() as u64;
            }
            if let Some(stamp) = after {
                let content = match blobs.remove(&path) {
                    Some(id) => Content::Blob(id),
                    None if secrets.matches(&path) => Content::Unknown,
                    None => self.hold(&path, stamp.length),
                };
                self.files
                    .insert(path.clone().into(), Entry { stamp, content, is_seen: false.into() });
            }
            if since.is_some() {
                let is_old = before.is_none() && after.is_some_and(|it| it.modified < since);
                all.push(Difference { path, before, after, is_old });
            }
        }
        // Git doesn't ignore a file that it tracks, whatever the patterns say.
        for (path, id) in blobs {
            if let (false, Some(stamp)) =
                (self.files.contains_key(path.as_os_str()), stamp_at(&path))
            {
                self.files.insert(
                    path.into(),
                    Entry { stamp, content: Content::Blob(id), is_seen: false.into() },
                );
            }
        }
        all.sort_by(|a, b| a.path.cmp(&b.path));
        Some(all)
    }

    pub fn include(&mut self, path: PathBuf, secrets: &Secrets) {
        match stamp_at(&path) {
            _ if self.files.contains_key(path.as_os_str()) => {}
            None => self.expected.push(path),
            Some(stamp) => {
                let content = if secrets.matches(&path) {
                    Content::Unknown
                } else {
                    self.hold(&path, stamp.length)
                };
                self.files.insert(path.into(), Entry { stamp, content, is_seen: false.into() });
            }
        }
    }

    fn hold(&mut self, path: &Path, length: u64) -> Content {
        let fits = length <= MAX_FILE_BYTES && self.held_bytes + length <= MAX_HELD_BYTES;
        let Some(bytes) = fits.then(|| read(path)).flatten() else {
            return Content::Unknown;
        };
        self.held_bytes += bytes.len() as u64;
        Content::Bytes(bytes)
    }

    fn scan(&self, workspace: &Workspace) -> Option<Scan> {
        let scan = Mutex::new(Scan::default());
        let found = || scan.lock().expect("no holder panics");
        let count = AtomicUsize::new(0);
        let visit = |entry: Result<DirEntry, ignore::Error>| {
            let Ok(entry) = entry else { return WalkState::Continue };
            // Only a folder or a dot-file can be private where its parent is not.
            let may_be_private = entry.file_type().is_none_or(|it| it.is_dir())
                || entry.file_name().as_encoded_bytes().starts_with(b".");
            if entry.file_name() == ".git" || may_be_private && !workspace.holds(entry.path()) {
                return WalkState::Skip;
            } else if count.fetch_add(1, Ordering::Relaxed) >= MAX_FILES {
                return WalkState::Quit;
            }
            let file = entry.file_type().filter(is_watched).and_then(|_| entry.metadata().ok());
            if let Some(stamp) = file.as_ref().map(stamp) {
                let known = self.files.get(entry.path().as_os_str());
                known.iter().for_each(|it| it.is_seen.store(true, Ordering::Relaxed));
                if known.is_none_or(|it| it.stamp != stamp) {
                    found().changed.push((entry.into_path(), Some(stamp)));
                }
            } else if entry.file_type().is_some_and(|it| it.is_dir()) {
                found().folders.insert(entry.into_path().into());
            }
            WalkState::Continue
        };
        let mut walk = WalkBuilder::new(&workspace.root);
        walk.hidden(false).ignore(false).require_git(workspace.root.join(".git").exists());
        walk.build_parallel().run(|| Box::new(&visit));
        let mut scan = scan.into_inner().expect("no holder panics");
        for (path, entry) in
            self.files.iter().filter(|it| !it.1.is_seen.swap(false, Ordering::Relaxed))
        {
            let now = stamp_at(path.as_ref());
            scan.changed.extend((now != Some(entry.stamp)).then(|| (path.into(), now)));
        }
        (count.into_inner() <= MAX_FILES).then_some(scan)
    }
}

/// A file's bytes, or a symlink's target.
pub fn read(path: &Path) -> Option<Vec<u8>> {
    match fs::read_link(path) {
        Ok(target) => Some(target.to_str()?.into()),
        Err(_) => fs::read(path).ok(),
    }
}

fn is_watched(kind: &FileType) -> bool {
    kind.is_file() || kind.is_symlink()
}

fn stamp(file: &Metadata) -> Stamp {
    let mode = if file.is_symlink() { LINK } else { os::mode(file) };
    Stamp { modified: file.modified().ok(), length: file.len(), mode }
}

/// A file is gone if a symlink has taken the place of its folder, whatever that leads to.
fn stamp_at(path: &Path) -> Option<Stamp> {
    let file = path.symlink_metadata().ok().filter(|it| is_watched(&it.file_type()))?;
    (resolve_folder(path) == path).then(|| stamp(&file))
}
