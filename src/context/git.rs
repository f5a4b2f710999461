//! The workspace's diff.

use std::path::Path;
use std::time::Duration;

use tokio::process::Command;
use tokio::time::timeout;

use crate::subprocess;

/// Most of a larger one would have to be withheld for the rest to fit.
const MAX_BYTES: usize = 16 << 20;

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
            Ok(String::from_utf8_lossy(&it.stdout).replace("\r\n", "\n"))
        }
        Ok(Ok(Some(it))) => {
            let complaint = String::from_utf8_lossy(&it.stderr);
            Err(format!("git failed: {}", complaint.lines().next().unwrap_or_default()))
        }
    }
}
