//! Finds the folders that a turn makes and removes, and takes that back. Each function blocks.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::edit::{Checkpoint, FolderChange};
use crate::platform::paths::resolve;

/// A folder's time may lag the clock.
const CLOCK_SLACK: Duration = Duration::from_millis(100);

/// Between two scans, the first of them at `since`. A folder also enters or leaves a scan when
/// git's ignore rules change, which is no change of the folder.
pub fn changes(
    old: &HashSet<OsString>,
    new: &HashSet<OsString>,
    since: SystemTime,
) -> Vec<Checkpoint> {
    let removed: Vec<_> = old.difference(new).filter(|it| !is_folder(it.as_ref())).collect();
    let is_young = |path: &OsString| {
        fs::metadata(path).and_then(|it| it.created()).is_ok_and(|it| it + CLOCK_SLACK >= since)
    };
    // One that was moved keeps its age.
    let made = new.difference(old).filter(|it| !removed.is_empty() || is_young(it));
    made.map(|it| Checkpoint::of_folder(it.into(), FolderChange::Made))
        .chain(removed.iter().map(|it| Checkpoint::of_folder(it.into(), FolderChange::Removed)))
        .collect()
}

/// The folders that these files need, and that aren't there yet.
pub fn missing_above(files: &[PathBuf]) -> BTreeSet<PathBuf> {
    let above = files.iter().map(|it| it.ancestors().skip(1));
    above.flat_map(|it| it.take_while(|it| !it.exists())).map(Path::to_owned).collect()
}

/// Those that were missing, and are there now.
pub fn made_of(missing: BTreeSet<PathBuf>) -> impl Iterator<Item = Checkpoint> {
    let made = missing.into_iter().filter(|it| is_folder(it));
    made.map(|it| Checkpoint::of_folder(it, FolderChange::Made))
}

/// Removes the new ones that are empty, and makes the removed ones again. With `above`, it only
/// removes those that held one of these files.
pub fn put_back(checkpoints: &[Checkpoint], above: Option<&[PathBuf]>) {
    // A folder's first change shows whether it was there before them all.
    let first: BTreeMap<_, _> =
        checkpoints.iter().rev().filter_map(|it| Some((&it.path, it.folder()?))).collect();
    let held: Option<HashSet<_>> =
        above.map(|it| it.iter().flat_map(|it| it.ancestors()).collect());
    // A symlink may have taken the place of one.
    for (path, change) in first.into_iter().rev().filter(|it| resolve(it.0) == *it.0) {
        let _ = match (change, &held) {
            (FolderChange::Removed, None) => fs::create_dir_all(path),
            (FolderChange::Made, None) => fs::remove_dir(path),
            (FolderChange::Made, Some(held)) if held.contains(&**path) => fs::remove_dir(path),
            _ => Ok(()),
        };
    }
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.is_dir())
}
