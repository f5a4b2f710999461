//! The workspace's diff, without its secret files.

use std::path::Path;

use tokio::process::Command;
use tokio::time::timeout;

use super::paths::is_secret;
use crate::policy::holds_private_key;
use crate::settings::Settings;
use crate::subprocess;

pub struct Diff {
    pub text: String,
    /// The files that were left out.
    pub secrets: Vec<String>,
}

pub async fn diff(workspace: &Path, staged: bool, settings: &Settings) -> Result<Diff, String> {
    let staged = if staged { &["--staged"][..] } else { &[] };
    let listing = run(workspace, &[staged, &["--name-status", "-z"]].concat(), settings).await?;
    let (mut fields, mut secrets) = (listing.split('\0'), Vec::new());
    while let Some(status) = fields.next() {
        // A secret is still one after it is renamed or copied.
        let names: Vec<_> =
            fields.by_ref().take(1 + usize::from(status.starts_with(['R', 'C']))).collect();
        if names.iter().any(|name| is_secret(&workspace.join(name), &settings.secrets)) {
            secrets.extend(names.into_iter().map(String::from));
        }
    }
    let excluded: Vec<_> = secrets.iter().map(|name| format!(":(exclude,literal){name}")).collect();
    let paths = ["--", "."].into_iter().chain(excluded.iter().map(String::as_str));
    let patch =
        run(workspace, &staged.iter().copied().chain(paths).collect::<Vec<_>>(), settings).await?;

    let mut text = String::new();
    for file in format!("\n{patch}").replace("\r\n", "\n").split("\ndiff --").skip(1) {
        if holds_private_key(file) {
            let header = file.lines().next().unwrap_or_default();
            secrets.push(header.rsplit(" b/").next().unwrap_or(header).to_owned());
        } else {
            text += &format!("diff --{}\n", file.trim_end_matches('\n'));
        }
    }
    text.pop();
    Ok(Diff { text, secrets })
}

/// The options turn off every setting that would run a program or change the format.
async fn run(workspace: &Path, arguments: &[&str], settings: &Settings) -> Result<String, String> {
    if !workspace.join(".git").exists() {
        return Err("the workspace is not a git repository.".to_owned());
    }
    let mut git = Command::new("git");
    git.args(["-c", "core.fsmonitor=false", "-c", "core.quotePath=false", "diff"])
        .args(["--no-color", "--no-ext-diff", "--no-textconv", "--submodule=short"])
        .args(["--find-copies", "--src-prefix=a/", "--dst-prefix=b/"])
        .args(arguments)
        .current_dir(workspace);
    let output =
        timeout(settings.timeouts.request, subprocess::output(&mut git, settings.max_bytes));
    match output.await {
        Err(_) => Err("git took too long.".to_owned()),
        Ok(Err(error)) => Err(format!("git can't run: {error}.")),
        Ok(Ok(None)) => Err(format!(
            "the diff is over the limit of {} bytes. Stage less, or raise `max_bytes`.",
            settings.max_bytes
        )),
        Ok(Ok(Some(it))) if it.status.success() => {
            Ok(String::from_utf8_lossy(&it.stdout).into_owned())
        }
        Ok(Ok(Some(it))) => {
            let complaint = String::from_utf8_lossy(&it.stderr);
            Err(format!("git failed: {}", complaint.lines().next().unwrap_or_default()))
        }
    }
}
