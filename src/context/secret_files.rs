//! Tells a secret file by its names and by its content.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::platform::paths::{resolve, resolve_folder};
use crate::platform::text;
use crate::platform::text::read_text_file;
use crate::policy::{Secrets, holds_private_key};

const KEY_SEARCH_BYTES: u64 = 1 << 20;

/// Checks every name on the way through symlinks, and the file itself: a few lines from the middle
/// of a key don't show what they are.
pub fn is_secret(path: &Path, secrets: &Secrets) -> bool {
    let follow =
        |link: &PathBuf| Some(resolve_folder(&link.parent()?.join(fs::read_link(link).ok()?)));
    let mut names = std::iter::successors(Some(resolve_folder(path)), follow).take(40);
    let real = resolve(path);
    secrets.matches(path)
        || names.any(|name| secrets.matches(&name))
        || real.is_file() && starts_with_key(&real, &mut Vec::new())
}

/// Whether a private key is in the first part of a regular file. `bytes` is room to read it into.
pub fn starts_with_key(path: &Path, bytes: &mut Vec<u8>) -> bool {
    bytes.clear();
    fs::File::open(path).and_then(|file| file.take(KEY_SEARCH_BYTES).read_to_end(bytes)).is_ok()
        && holds_private_key(&text::decode(bytes))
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
