//! Takes back what a command did to a file that a review can't show as lines.

use std::path::Path;
use std::{fs, io};

use super::Editing;
use super::snapshot::read;
use crate::domain::digest;
use crate::edit::{Backup, Checkpoint, LINK};
use crate::platform::os;
use crate::platform::paths::{resolve, resolve_folder};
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
                it.whole().is_some_and(|it| it.before.is_none())
                    && it.path.symlink_metadata().is_err()
            };
            all.into_iter()
                .filter(|it| !is_gone(it))
                .partition(|it| is_as_left(it) && !unsaved.contains(&it.path))
        })
        .await
    }

    /// Returns the name of each with what was done to it, and those that are still to go back.
    pub(super) async fn put_back(
        &self,
        all: Vec<Checkpoint>,
    ) -> (Vec<(String, &'static str)>, Vec<Checkpoint>) {
        let (ready, mut rest) = self.sort_whole_files(all).await;
        let results =
            blocking(move || ready.into_iter().map(|it| (put_back(&it), it)).collect::<Vec<_>>())
                .await;
        let mut done = Vec::new();
        for (result, checkpoint) in results {
            match result {
                Ok(how) => done.push((self.name(&checkpoint.path), how)),
                Err(error) => {
                    self.events.warn_once(&self.refusal(&checkpoint.path, &error.to_string()));
                    rest.push(checkpoint);
                }
            }
        }
        (done, rest)
    }
}

pub fn restore(path: &Path, backup: &Backup) -> io::Result<()> {
    let bytes = backup.bytes().map_err(io::Error::other)?;
    if backup.mode != LINK {
        return create_file(path, &bytes, backup.mode);
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    os::symlink(str::from_utf8(&bytes).map_err(io::Error::other)?.as_ref(), path)
}

/// A symlink that has since taken the place of a folder above the file could lead anywhere.
fn is_as_left(checkpoint: &Checkpoint) -> bool {
    let path = &checkpoint.path;
    resolve_folder(path) == *path
        && checkpoint.whole().is_some_and(|it| it.after == read(path).map(|it| digest(&it)))
}

fn put_back(checkpoint: &Checkpoint) -> io::Result<&'static str> {
    let path = &checkpoint.path;
    let Some(backup) = checkpoint.whole().and_then(|it| it.before.as_ref()) else {
        return fs::remove_file(path).map(|()| "deleted");
    };
    match path.symlink_metadata() {
        Ok(now) if now.is_file() && backup.mode != LINK => {
            write_file(path, &backup.bytes().map_err(io::Error::other)?)?;
            os::set_mode(path, backup.mode)?;
        }
        Ok(now) if now.is_dir() => {
            remove_empty_folders(path).and_then(|()| restore(path, backup))?
        }
        Ok(_) => fs::remove_file(path).and_then(|()| restore(path, backup))?,
        Err(_) => restore(path, backup)?,
    }
    Ok("restored")
}

/// Fails if there is a file in it.
fn remove_empty_folders(path: &Path) -> io::Result<()> {
    for entry in
        fs::read_dir(path)?.flatten().filter(|it| it.file_type().is_ok_and(|it| it.is_dir()))
    {
        remove_empty_folders(&entry.path())?;
    }
    fs::remove_dir(path)
}
