//! Between two releases the version stays the same, so a stale binary is told by its sources.
//! `build.rs` shares this file.

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::{fs, io};

/// Of `Cargo.lock` and the Rust and HTML files under `src/` in the plugin's folder.
pub fn fingerprint(plugin: &Path) -> io::Result<String> {
    let mut hash = DefaultHasher::new();
    let mut left = vec![plugin.join("src"), plugin.join("Cargo.lock")];
    while let Some(path) = left.pop() {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with('.') {
            // An editor's swap or lock file.
        } else if name.ends_with(".rs") || name.ends_with(".html") || name == "Cargo.lock" {
            // Git may check the files out with CRLF.
            hash.write(fs::read_to_string(&path)?.replace('\r', "").as_bytes());
        } else if name == "src" || path.is_dir() {
            let entries = fs::read_dir(&path)?.map(|entry| Ok(entry?.path()));
            let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
            entries.sort();
            left.extend(entries);
        }
    }
    Ok(format!("{:016x}", hash.finish()))
}
