//! Files in the state folder: private, and never overwritten when they can't be read.

use std::fs::{self, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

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

/// Moves an unreadable file out of the way. Returns its new path, if there was a file.
pub fn set_aside(path: &Path) -> Option<PathBuf> {
    let aside = path.with_extension(format!("{}.{SET_ASIDE}", uuid::Uuid::new_v4()));
    (path.is_file() && fs::rename(path, &aside).is_ok()).then_some(aside)
}

pub const SET_ASIDE: &str = "unreadable";
