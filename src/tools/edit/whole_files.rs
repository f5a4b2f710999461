//! Takes back what a command did to a file that a review can't show as lines.

use std::path::Path;
use std::{fs, io};

use super::Editing;
use crate::domain::digest;
use crate::edit::{Backup, Checkpoint};
use crate::platform::os;
use crate::platform::paths::resolve;
use crate::platform::tasks::blocking;
use crate::platform::write::{create_file, write_file};

impl Editing {
    /// Those that can go back now, and those whose files have changed since.
    pub(super) async fn sort_whole_files(
        &self,
        all: Vec<Checkpoint>,
    ) -> (Vec<Checkpoint>, Vec<Checkpoint>) {
        if all.is_empty() {
            return Default::default();
        }
        let unsaved = self.host.unsaved_files().await.unwrap_or_default();
        blocking(move || {
            let unsaved: Vec<_> = unsaved.iter().map(|it| resolve(it)).collect();
            let is_gone = |it: &Checkpoint| {
                it.whole().is_some_and(|it| it.before.is_none()) && !it.path.exists()
            };
            all.into_iter()
                .filter(|it| !is_gone(it))
                .partition(|it| is_as_left(it) && !unsaved.contains(&it.path))
        })
        .await
    }

    /// Returns a line on each, for the model, and those that are still to go back.
    pub(super) async fn put_back(&self, all: Vec<Checkpoint>) -> (Vec<String>, Vec<Checkpoint>) {
        let (ready, mut rest) = self.sort_whole_files(all).await;
        let results =
            blocking(move || ready.into_iter().map(|it| (put_back(&it), it)).collect::<Vec<_>>())
                .await;
        let mut lines = Vec::new();
        for (result, checkpoint) in results {
            match result {
                Ok(done) => lines.push(format!("{}: {done}.", self.name(&checkpoint.path))),
                Err(error) => {
                    self.events.warn_once(&self.refusal(&checkpoint.path, &error.to_string()));
                    rest.push(checkpoint);
                }
            }
        }
        (lines, rest)
    }
}

pub fn restore(path: &Path, backup: &Backup) -> io::Result<()> {
    create_file(path, &backup.bytes().map_err(io::Error::other)?, backup.mode)
}

/// A symlink that has since taken the place of the file, or of a folder above it, could lead anywhere.
fn is_as_left(checkpoint: &Checkpoint) -> bool {
    let path = &checkpoint.path;
    resolve(path) == *path
        && checkpoint
            .whole()
            .is_some_and(|it| it.after == fs::read(path).ok().map(|it| digest(&it)))
}

fn put_back(checkpoint: &Checkpoint) -> io::Result<&'static str> {
    let path = &checkpoint.path;
    match checkpoint.whole().and_then(|it| it.before.as_ref()) {
        None => fs::remove_file(path).map(|()| "deleted"),
        Some(backup) if !path.exists() => restore(path, backup).map(|()| "restored"),
        Some(backup) => {
            write_file(path, &backup.bytes().map_err(io::Error::other)?)?;
            os::set_mode(&fs::File::open(path)?, backup.mode).map(|()| "restored")
        }
    }
}
