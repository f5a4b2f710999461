//! Paths as the user sees them, and where they really lead.

use std::path::{Component, Path, PathBuf};

/// On Windows, without the `\\?\` that no other program or rule would have.
pub use dunce::canonicalize;

/// Relative to the workspace where possible.
pub fn display_path(path: &Path, workspace: &Path) -> String {
    let relative = path.strip_prefix(workspace).ok().filter(|path| path != &Path::new(""));
    relative.unwrap_or(path).to_string_lossy().into_owned()
}

/// Follows symlinks as far as the path exists: a buffer's file may not be saved yet.
pub fn resolve(path: &Path) -> PathBuf {
    // After `missing/..` the rest of a path may exist again, and be a symlink.
    let path = resolve_folder(path);
    canonicalize(&path).unwrap_or(path)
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
pub fn resolve_folder(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        // `C:` alone is the current folder of that drive.
        if component != Component::RootDir {
            resolved = canonicalize(&resolved).unwrap_or(resolved);
        }
        match component {
            Component::ParentDir => _ = resolved.pop(),
            name => resolved.push(name),
        }
    }
    resolved
}
