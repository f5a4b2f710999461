//! Completes paths. It belongs to no chat, so the command line can use it before there is one.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::Deserialize;

use crate::context::{Workspace, files};
use crate::platform::paths::resolve;

/// One walk serves the keys of a word.
const FRESH: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct FileSearch {
    pub workspace: PathBuf,
    pub pattern: String,
    pub wants_folders: bool,
    pub limit: usize,
    /// The entries of the folder that is typed come first.
    #[serde(default)]
    pub completes: bool,
}

struct Listing {
    workspace: PathBuf,
    made: Instant,
    names: Vec<String>,
}

#[derive(Clone, Default)]
pub struct FileNames(Arc<Mutex<Option<Listing>>>);

impl FileNames {
    /// It blocks.
    pub fn find(&self, search: FileSearch, state: &Path) -> Vec<String> {
        let FileSearch { pattern, limit, .. } = &search;
        let mut found = Vec::new();
        if search.completes {
            found = files::entries(&search.workspace, pattern, search.wants_folders);
            found.truncate(*limit);
            // Whoever has just typed a folder wants to see what is in it.
            let leaves = pattern.starts_with(['~', '/']) || pattern.starts_with("..");
            if pattern.is_empty() || leaves || !found.is_empty() && pattern.contains('/') {
                return found;
            }
        }
        let mut more = self.matching(search, state);
        more.retain(|it| !found.contains(it));
        [found, more].concat()
    }

    fn matching(&self, search: FileSearch, state: &Path) -> Vec<String> {
        let mut last = self.0.lock().expect("no holder panics");
        last.take_if(|it| {
            it.workspace != search.workspace
                || it.made.elapsed() > FRESH
                || search.pattern.is_empty()
        });
        let listing = last.get_or_insert_with(|| {
            let workspace = Workspace::new(resolve(&search.workspace), state);
            Listing {
                names: files::list(&workspace, &workspace.root),
                workspace: search.workspace,
                made: Instant::now(),
            }
        });
        match search.wants_folders {
            true => files::matching(&files::folders(&listing.names), &search.pattern, search.limit),
            false => files::matching(&listing.names, &search.pattern, search.limit),
        }
    }
}
