//! Makes checkpoints of what commands do to the workspace's files.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::Editing;
use super::snapshot::{Content, Difference, MAX_FILES, Snapshot, Stamp, read};
use crate::context::git;
use crate::domain::Event;
use crate::edit::{Checkpoint, Version};
use crate::host::MAX_FILE_BYTES;
use crate::platform::paths::resolve;
use crate::platform::tasks::blocking;
use crate::policy::holds_private_key;

/// More new files than this go back as a whole, and not each in a buffer.
const MAX_REVIEWED_NEW_FILES: usize = 100;
const MAX_RECORDED_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub struct Commands {
    snapshot: Snapshot,
    /// Each call that runs a command, with the first call of its reply.
    running: HashMap<String, String>,
    /// Files that we have written ourselves while one ran.
    edited: HashSet<PathBuf>,
    is_too_large: bool,
}

impl Editing {
    /// The commands of one `reply` all start after the last of them is allowed.
    pub async fn before_command(&self, id: &str, reply: &str) {
        let mut commands = self.commands.lock().await;
        match commands.running.iter().find(|it| it.1 != reply).map(|it| it.0.clone()) {
            Some(other) => self.record_changes(&mut commands, &other).await,
            None => drop(self.look(&mut commands).await),
        }
        commands.running.insert(id.to_owned(), reply.to_owned());
    }

    /// For a call that began unasked, while another was watched.
    pub async fn count_as_command(&self, id: &str) {
        self.commands.lock().await.running.insert(id.to_owned(), id.to_owned());
    }

    /// Watches these too, though git may ignore them.
    pub async fn watch_files(&self, paths: Vec<PathBuf>) {
        let mut commands = self.commands.lock().await;
        let mut snapshot = std::mem::take(&mut commands.snapshot);
        let settings = self.gate.settings.get();
        commands.snapshot = blocking(move || {
            paths.iter().for_each(|it| snapshot.include(resolve(it), &settings.secrets));
            snapshot
        })
        .await;
    }

    /// Returns false for another kind of call. A command that `goes_on` is watched until its turn ends.
    pub async fn after_command(&self, id: &str, goes_on: bool) -> bool {
        let mut commands = self.commands.lock().await;
        let is_command = commands.running.contains_key(id);
        if is_command {
            self.record_changes(&mut commands, id).await;
            commands.running.retain(|other, _| goes_on || other != id);
        }
        is_command
    }

    /// The files that are as the user last saved them.
    pub async fn saved_by_user(&self) -> Vec<PathBuf> {
        self.host.saved_files().await
    }

    /// Records what the commands that still run have done so far. With `ends`, they are watched no longer.
    pub async fn catch_up_with_commands(&self, ends: bool) {
        let mut commands = self.commands.lock().await;
        if let Some(id) = commands.running.keys().next().cloned() {
            self.record_changes(&mut commands, &id).await;
            commands.running.retain(|_, _| !ends);
        }
    }

    pub(super) async fn note_own_writes(&self, paths: impl Iterator<Item = PathBuf>) {
        let mut commands = self.commands.lock().await;
        if !commands.running.is_empty() {
            commands.edited.extend(paths.map(|it| resolve(&it)));
        }
    }

    pub(super) async fn record(&self, checkpoints: Vec<Checkpoint>) {
        if let Err(problem) = self.checkpoints.record(checkpoints).await {
            self.events.warn_once(&problem);
        }
    }

    async fn look(&self, commands: &mut Commands) -> Vec<Difference> {
        if commands.is_too_large {
            return Vec::new();
        }
        let (workspace, settings) = (self.gate.workspace.clone(), self.gate.settings.get());
        let mut snapshot = std::mem::take(&mut commands.snapshot);
        let update = blocking(move || (snapshot.update(&workspace, &settings.secrets), snapshot));
        let (found, snapshot) = update.await;
        let edited = std::mem::take(&mut commands.edited);
        commands.is_too_large = found.is_none();
        match found {
            Some(_) => commands.snapshot = snapshot,
            None => self.events.warn_once(&format!(
                "The workspace has over {MAX_FILES} files, so /undo can't take back what commands do."
            )),
        }
        found.into_iter().flatten().filter(|it| !edited.contains(&it.path)).collect()
    }

    async fn record_changes(&self, commands: &mut Commands, id: &str) {
        let found = self.look(commands).await;
        let folders = std::mem::take(&mut commands.snapshot.folder_changes);
        if !folders.is_empty() {
            self.record(folders).await;
        }
        if found.is_empty() {
            return;
        }
        let users: HashSet<_> = self.saved_by_user().await.iter().map(|it| resolve(it)).collect();
        let (settings, restrictions) = (self.gate.settings.get(), self.gate.restrictions.get());
        let mut own = Vec::new();
        let mut lost = Vec::new();
        for it in found.into_iter().filter(|it| !users.contains(&it.path)) {
            let file = self.gate.workspace.file_by_name(it.path.clone(), &settings.secrets);
            match file.secret || restrictions.bar(&file, true).await.is_some() {
                true => lost.push(it.path),
                false => own.push(it),
            }
        }
        let workspace = self.gate.workspace.clone();
        let (checkpoints, files, more_lost) = blocking(move || {
            let (checkpoints, lost) = checkpoints(own, &workspace.root);
            let files =
                checkpoints.iter().map(|it| it.describe(workspace.name(&it.path))).collect();
            (checkpoints, files, lost)
        })
        .await;
        lost.extend(more_lost);
        if !lost.is_empty() {
            let names: Vec<_> = lost.iter().map(|it| self.name(it)).collect();
            self.events.warn_once(&format!(
                "/undo can't take back what a command did to {}: no copy is kept of a secret, excluded or large file.",
                crate::domain::some_of(&names)
            ));
        }
        if !checkpoints.is_empty() {
            self.record(checkpoints).await;
            self.events.emit(Event::Changed { id: id.to_owned(), files });
        }
    }
}

/// Also returns the files that can't go back. It blocks.
fn checkpoints(
    mut found: Vec<Difference>,
    root: &std::path::Path,
) -> (Vec<Checkpoint>, Vec<PathBuf>) {
    let mut room = MAX_RECORDED_BYTES;
    let mut lost = Vec::new();
    found.retain(|it| {
        let lengths =
            [it.before.as_ref().map(|it| it.0), it.after].map(|it| it.map_or(0, |it| it.length));
        let fits =
            lengths.iter().all(|it| *it <= MAX_FILE_BYTES) && lengths[0] + lengths[1] <= room;
        room -= if fits { lengths[0] + lengths[1] } else { 0 };
        lost.extend((!fits).then(|| it.path.clone()));
        fits
    });
    let wanted = found.iter().filter_map(|it| match &it.before {
        Some((stamp, Content::Blob(id))) => Some((it.path.as_path(), id.as_str(), stamp.length)),
        _ => None,
    });
    let mut blobs = git::contents(root, wanted.collect());
    let is_whole = found.iter().filter(|it| it.before.is_none()).count() > MAX_REVIEWED_NEW_FILES;
    let holds_key = |it: &Version| holds_private_key(&String::from_utf8_lossy(&it.bytes));
    let mut restorable: Vec<Stamp> = Vec::new();
    let mut all = Vec::new();
    // A file that was moved here may go only if its old name comes back.
    found.sort_by_key(|it| it.is_old);
    for Difference { path, before, after, is_old } in found {
        let old_stamp = before.as_ref().map(|it| it.0);
        let old = before.and_then(|(stamp, content)| {
            let bytes = match content {
                Content::Blob(_) => blobs.remove(&path)?,
                Content::Bytes(bytes) => bytes,
                Content::Unknown => return None,
            };
            Some(Version { bytes, mode: stamp.mode })
        });
        let new = after.and_then(|it| Some(Version { bytes: read(&path)?, mode: it.mode }));
        if is_old && after.is_some_and(|it| !restorable.contains(&it)) {
            continue;
        } else if old.is_some() != old_stamp.is_some()
            || new.is_some() != after.is_some()
            || old.iter().chain(&new).any(holds_key)
        {
            lost.push(path);
        } else if old != new {
            restorable.extend(old_stamp.filter(|_| after.is_none()));
            all.push(Checkpoint::between(path, old, new, is_whole));
        }
    }
    (all, lost)
}
