//! Files that we store: private, and never overwritten when they can't be read.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

pub const SET_ASIDE: &str = "unreadable";

/// An agent, or another client of it, may have chosen the id.
pub fn file_name(session: &str, extension: &str) -> String {
    let name = session.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    format!("{name}.{extension}")
}

/// Options that create a file which only the user can read.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true);
    options
}

pub fn private_folder(path: &Path) -> io::Result<()> {
    let mut folder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
    folder.recursive(true).create(path)
}

/// Deletes the folder's entries that haven't changed for this long, except those that were set aside.
pub fn remove_older(folder: &Path, max_age: Duration) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|file| file.modified()).map(|time| time.elapsed());
        let is_set_aside = entry.path().extension() == Some(SET_ASIDE.as_ref());
        if !is_set_aside && matches!(age, Ok(Ok(age)) if age > max_age) {
            let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
        }
    }
}

/// Moves an unreadable file out of the way. If there was one, returns a sentence on where it is.
pub fn set_aside(path: &Path) -> Option<String> {
    let aside = path.with_extension(format!("{}.{SET_ASIDE}", uuid::Uuid::new_v4()));
    let is_moved = path.is_file() && fs::rename(path, &aside).is_ok();
    is_moved.then(|| format!("It is kept as {}.", aside.display()))
}

/// A file that only the user can read, to be renamed into place.
pub fn unfinished(folder: &Path, content: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    private_folder(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content).map(|()| file)
}
