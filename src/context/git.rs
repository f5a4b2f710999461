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
    let mut secrets =
        secret_names(&listing, |name| is_secret(&workspace.join(name), &settings.secrets));
    let excluded: Vec<_> = secrets.iter().map(|name| exclusion(name)).collect();
    let paths = ["--", "."].into_iter().chain(excluded.iter().map(String::as_str));
    let patch =
        run(workspace, &staged.iter().copied().chain(paths).collect::<Vec<_>>(), settings).await?;
    let Diff { text, secrets: keys } = without_keys(&patch);
    secrets.extend(keys);
    Ok(Diff { text, secrets })
}

/// Reads `--name-status -z`. A secret is still one after it is renamed or copied.
fn secret_names(listing: &str, is_secret: impl Fn(&str) -> bool) -> Vec<String> {
    let (mut fields, mut secrets) = (listing.split('\0'), Vec::new());
    while let Some(status) = fields.next() {
        let names: Vec<_> =
            fields.by_ref().take(1 + usize::from(status.starts_with(['R', 'C']))).collect();
        if names.iter().any(|name| is_secret(name)) {
            secrets.extend(names.into_iter().map(String::from));
        }
    }
    secrets
}

/// A wildcard stands for each byte that was not UTF-8, or else git would not know the file.
fn exclusion(name: &str) -> String {
    let piece = |c: char| match c {
        char::REPLACEMENT_CHARACTER => "*".to_owned(),
        '*' | '?' | '[' | '\\' => format!("\\{c}"),
        _ => c.to_string(),
    };
    format!(":(exclude){}", name.chars().map(piece).collect::<String>())
}

fn without_keys(patch: &str) -> Diff {
    let (mut kept, mut secrets) = (Vec::new(), Vec::new());
    for file in format!("\n{patch}").replace("\r\n", "\n").split("\ndiff --").skip(1) {
        if holds_private_key(file) {
            let header = file.lines().next().unwrap_or_default();
            secrets.push(header.rsplit(" b/").next().unwrap_or(header).to_owned());
        } else {
            kept.push(format!("diff --{}", file.trim_end_matches('\n')));
        }
    }
    Diff { text: kept.join("\n"), secrets }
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

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_name_that_looks_like_a_status_shifts_no_other(entries in vec(vec("[RCMs][0-9]?", 1..3), 0..6)) {
            let entry = |names: &Vec<String>| format!("{}\0{}\0", ["M", "R90"][names.len() - 1], names.join("\0"));
            let is_secret = |name: &str| name.starts_with('s');
            let expected = entries.iter().filter(|names| names.iter().any(|it| is_secret(it))).flatten().cloned();
            let listing: String = entries.iter().map(entry).collect();
            prop_assert_eq!(secret_names(&listing, is_secret), expected.collect::<Vec<_>>());
        }

        #[test]
        fn a_file_with_a_key_goes_whole_and_the_others_stay_whole(files in vec((any::<bool>(), "([ +-](diff --git a/x b/x|@@|[aé])\n){1,4}"), 0..5)) {
            let key = format!("+PRIVATE KEY-----\n+{}\n", "A".repeat(64));
            let (mut patch, mut text, mut secrets) = (String::new(), String::new(), Vec::new());
            for (number, (has_key, lines)) in files.iter().enumerate() {
                let file = format!("diff --git a/{number} b/{number}\n{lines}{}{lines}", if *has_key { &key } else { "" });
                if *has_key { secrets.push(number.to_string()) } else { text += &file }
                patch += &file;
            }
            let diff = without_keys(&patch);
            prop_assert_eq!((diff.text.as_str(), diff.secrets), (text.trim_end(), secrets));
        }
    }
}
