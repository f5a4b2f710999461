//! A fresh copy of a fixture, which lasts for one run.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tokio_util::sync::CancellationToken;

use super::cannot_store;
use crate::agent::Agents;
use crate::cli::run::job::{Finished, Job};
use crate::platform::os;
use crate::platform::paths::canonicalize;

pub struct Copy {
    pub workspace: PathBuf,
    folder: tempfile::TempDir,
}

impl Copy {
    pub async fn of(fixture: Option<PathBuf>) -> Result<Self, String> {
        let folder =
            tempfile::Builder::new().prefix("copilot-ask-").tempdir().map_err(cannot_store)?;
        let workspace = canonicalize(folder.path()).map_err(cannot_store)?.join("work");
        let copy = workspace.clone();
        let copying = tokio::task::spawn_blocking(move || {
            fixture.map_or_else(|| fs::create_dir(&copy), |it| copy_folder(&it, &copy))
        });
        let copied = copying.await.map_err(io::Error::other).flatten();
        copied.map_err(|error| format!("Can't copy the fixture: {error}."))?;
        Ok(Copy { workspace, folder })
    }

    pub async fn play(&self, job: &Job, agents: &Agents) -> Finished {
        let state = self.folder.path().join("state");
        job.play(agents, &state, &CancellationToken::new(), &mut |_| {}).await
    }
}

/// A symlink stays one. If it led to a place in the fixture, it leads to that place in the copy.
fn copy_folder(fixture: &Path, copy: &Path) -> io::Result<()> {
    for entry in ignore::WalkBuilder::new(fixture).standard_filters(false).build() {
        let entry = entry.map_err(io::Error::other)?;
        let moved = |path: &Path| {
            path.strip_prefix(fixture).map_or(path.to_owned(), |rest| copy.join(rest))
        };
        match entry.file_type() {
            Some(kind) if kind.is_dir() => fs::create_dir(moved(entry.path()))?,
            // In a worktree or a submodule, this leads git to the real repository.
            _ if entry.file_name() == ".git" => {}
            Some(kind) if kind.is_symlink() => {
                os::symlink(&moved(&fs::read_link(entry.path())?), &moved(entry.path()))?
            }
            _ if entry.path().is_file() => _ = fs::copy(entry.path(), moved(entry.path()))?,
            _ => {}
        }
    }
    Ok(())
}
