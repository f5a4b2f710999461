//! The workspace's diff, without its secret files.

use std::path::Path;
use std::process::Stdio;

use tokio::io::AsyncReadExt;
use tokio::process::Command;

use super::paths::is_secret;
use crate::policy::holds_private_key;
use crate::settings::Settings;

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
    let output = async {
        let mut git = Command::new("git")
            .args(["-c", "core.fsmonitor=false", "-c", "core.quotePath=false", "diff"])
            .args(["--no-color", "--no-ext-diff", "--no-textconv", "--submodule=short"])
            .args(["--find-copies", "--src-prefix=a/", "--dst-prefix=b/"])
            .args(arguments)
            .current_dir(workspace)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let (mut bytes, mut complaint) = (Vec::new(), Vec::new());
        let mut stdout =
            git.stdout.take().expect("stdout is piped").take(settings.max_bytes as u64 + 1);
        let mut stderr = git.stderr.take().expect("stderr is piped");
        // Dropping stdout at the limit ends git, and with it stderr.
        let limited = async {
            let result = stdout.read_to_end(&mut bytes).await;
            drop(stdout);
            result
        };
        tokio::try_join!(limited, stderr.read_to_end(&mut complaint))?;
        std::io::Result::Ok((git.wait().await?, bytes, complaint))
    };
    match tokio::time::timeout(settings.timeouts.request, output).await {
        Err(_) => Err("git took too long.".to_owned()),
        Ok(Err(error)) => Err(format!("git can't run: {error}.")),
        Ok(Ok((_, bytes, _))) if bytes.len() > settings.max_bytes => Err(format!(
            "the diff is over the limit of {} bytes. Stage less, or raise `max_bytes`.",
            settings.max_bytes
        )),
        Ok(Ok((status, bytes, _))) if status.success() => {
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        }
        Ok(Ok((.., complaint))) => {
            let complaint = String::from_utf8_lossy(&complaint);
            Err(format!("git failed: {}", complaint.lines().next().unwrap_or_default()))
        }
    }
}
