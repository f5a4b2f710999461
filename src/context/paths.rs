//! Paths as the user sees them, and where they really lead.

use std::fs;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use crate::policy::{Secrets, holds_private_key};
use crate::text;

const KEY_SEARCH_BYTES: u64 = 1 << 20;

/// Relative to the workspace where possible.
pub fn display_path(path: &Path, workspace: &Path) -> String {
    let relative = path.strip_prefix(workspace).ok().filter(|path| path != &Path::new(""));
    relative.unwrap_or(path).to_string_lossy().into_owned()
}

/// Follows symlinks as far as the path exists: a buffer's file may not be saved yet.
pub fn resolve(path: &Path) -> PathBuf {
    // After `missing/..` the rest of a path may exist again, and be a symlink.
    let path = resolve_folder(path);
    fs::canonicalize(&path).unwrap_or(path)
}

/// `a/../b` as `b`, where that is the same file.
pub fn without_dots(path: &Path) -> PathBuf {
    if path.components().any(|it| it == Component::ParentDir) {
        resolve_folder(path)
    } else {
        path.to_owned()
    }
}

/// Leaves the last name as it is.
fn resolve_folder(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        resolved = fs::canonicalize(&resolved).unwrap_or(resolved);
        match component {
            Component::ParentDir => _ = resolved.pop(),
            name => resolved.push(name),
        }
    }
    resolved
}

/// Checks every name on the way through symlinks, and the file itself: a few lines from the middle
/// of a key don't show what they are.
pub fn is_secret(path: &Path, secrets: &Secrets) -> bool {
    let follow =
        |link: &PathBuf| Some(resolve_folder(&link.parent()?.join(fs::read_link(link).ok()?)));
    let mut names = std::iter::successors(Some(resolve_folder(path)), follow).take(40);
    secrets.matches(path) || names.any(|name| secrets.matches(&name)) || is_key_file(&resolve(path))
}

fn is_key_file(path: &Path) -> bool {
    let mut start = Vec::new();
    let mut read = |file: fs::File| file.take(KEY_SEARCH_BYTES).read_to_end(&mut start);
    path.is_file()
        && fs::File::open(path).and_then(&mut read).is_ok()
        && holds_private_key(&text::decode(&start))
}

/// Reads a file that the repository, not the user, wants sent. Fails with the reason.
pub fn read_repository_file(
    path: &Path,
    workspace: &Path,
    secrets: &Secrets,
    max_bytes: usize,
) -> Result<String, String> {
    if is_secret(path, secrets) {
        return Err("it may hold secrets".to_owned());
    } else if !resolve(path).starts_with(workspace) {
        return Err("it is outside the workspace".to_owned());
    } else if fs::metadata(path).is_ok_and(|file| file.len() > max_bytes as u64) {
        return Err("it would pass the `max_bytes` limit".to_owned());
    }
    let text = read_text_file(path, max_bytes)?;
    if holds_private_key(&text) { Err("it holds a private key".to_owned()) } else { Ok(text) }
}

/// With `\n` for every line ending. Fails with the reason.
pub fn read_text_file(path: &Path, max_bytes: usize) -> Result<String, String> {
    match fs::metadata(path) {
        Ok(file) if !file.is_file() => return Err("it is not a file".to_owned()),
        Ok(file) if file.len() > max_bytes as u64 => {
            return Err(format!("it is over {max_bytes} bytes"));
        }
        _ => {}
    }
    let text =
        text::decode(&fs::read(path).map_err(|error| error.to_string())?).replace("\r\n", "\n");
    match text.contains('\n') {
        _ if text.contains('\0') => Err("it is not text; save it as UTF-8".to_owned()),
        true => Ok(text),
        false => Ok(text.replace('\r', "\n")),
    }
}
