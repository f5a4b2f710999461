//! What git knows of the workspace.

use std::path::Path;
use std::time::Duration;

use tokio::process::Command;
use tokio::time::timeout;

use crate::platform::{subprocess, text};
use crate::policy::{FileInfo, diffs};

/// Most of a larger one would have to be withheld for the rest to fit.
const MAX_BYTES: usize = 16 << 20;

pub async fn ignores(file: &FileInfo) -> bool {
    let Some(folder) = file.real.ancestors().skip(1).find(|it| it.join(".git").exists()) else {
        return false;
    };
    let mut git = Command::new("git");
    git.args(["-c", "core.fsmonitor=false", "check-ignore", "-q", "--"]).arg(&file.real);
    git.env_remove("GIT_LITERAL_PATHSPECS").current_dir(folder);
    // Its own files, such as a commit message, would match `*`.
    !file.real.starts_with(folder.join(".git"))
        && matches!(subprocess::output(&mut git, 0).await, Ok(Some(it)) if it.status.success())
}

/// The file as it is staged and as it was committed, if it is tracked. It blocks.
pub fn earlier_texts(path: &Path) -> String {
    let show = |revision: &str| {
        let mut git = std::process::Command::new("git");
        git.args(["-c", "core.fsmonitor=false", "cat-file", "blob"]).current_dir(path.parent()?);
        let output =
            git.arg(format!("{revision}:./{}", path.file_name()?.to_str()?)).output().ok()?;
        output.status.success().then(|| text::decode(&output.stdout).to_string() + "\n")
    };
    ["", "HEAD"].into_iter().map_while(show).collect()
}

/// The options turn off every setting that would run a program or change the format.
pub async fn diff(workspace: &Path, staged: bool, limit: Duration) -> Result<String, String> {
    if !workspace.join(".git").exists() {
        return Err("the workspace is not a git repository.".to_owned());
    }
    let mut git = Command::new("git");
    git.args(["-c", "core.fsmonitor=false", "-c", "core.quotePath=false", "diff"])
        .args(["--no-color", "--no-ext-diff", "--no-textconv", "--submodule=short"])
        .args(["--find-copies", "--src-prefix=a/", "--dst-prefix=b/"])
        .args(staged.then_some("--staged"))
        .current_dir(workspace);
    match timeout(limit, subprocess::output(&mut git, MAX_BYTES)).await {
        Err(_) => Err("git took too long.".to_owned()),
        Ok(Err(error)) => Err(format!("git can't run: {error}.")),
        Ok(Ok(None)) => {
            Err(format!("the diff is over the limit of {} MiB. Stage less.", MAX_BYTES >> 20))
        }
        Ok(Ok(Some(it))) if it.status.success() => {
            Ok(diffs::with_plain_line_ends(&text::decode(&it.stdout)))
        }
        Ok(Ok(Some(it))) => {
            let complaint = String::from_utf8_lossy(&it.stderr);
            Err(format!("git failed: {}", complaint.lines().next().unwrap_or_default()))
        }
    }
}
