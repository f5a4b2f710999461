//! The file rules of the CLI's sandbox. Its own file tools follow them, and so must ours.

use std::path::PathBuf;

use super::Access;

/// No path in it leads through a symlink.
#[derive(Clone, Default)]
pub struct Sandbox {
    pub denied: Vec<PathBuf>,
    pub read_only: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
}

impl Sandbox {
    /// Why it blocks the call, if it does. A denial comes first, and then the deepest folder.
    pub fn objection(&self, access: &Access) -> Option<&'static str> {
        let (Access::Read(file) | Access::Edit(file)) = access else { return None };
        let depth = |folders: &[PathBuf]| {
            folders.iter().filter(|it| file.real.starts_with(it)).map(|it| it.iter().count()).max()
        };
        let read_only = depth(&self.read_only);
        let writable = depth(&self.writable);
        match access {
            _ if depth(&self.denied).is_some() => Some("the sandbox's `deniedPaths` has it"),
            Access::Edit(_) if read_only.is_some() && read_only >= writable => {
                Some("the sandbox's `readonlyPaths` has it")
            }
            _ => read_only.or(writable).is_none().then_some("it is outside the sandbox"),
        }
    }
}
