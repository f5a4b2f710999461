//! What git knows of the workspace.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::time::timeout;

use super::Workspace;
use crate::platform::{subprocess, text};
use crate::policy::{FileInfo, diffs};

/// Most of a larger one would have to be withheld for the rest to fit.
const MAX_BYTES: usize = 16 << 20;
const MAX_UNTRACKED: usize = 100;
const BYTES_PER_NAME: usize = 200;

pub async fn ignores(file: &FileInfo) -> bool {
    let Some(folder) = file.real.ancestors().skip(1).find(|it| it.join(".git").exists()) else {
        return false;
    };
    let mut git = subprocess::command("git");
    git.args(["-c", "core.fsmonitor=false", "check-ignore", "-q", "--"]).arg(&file.real);
    git.env_remove("GIT_LITERAL_PATHSPECS").current_dir(folder);
    // Its own files, such as a commit message, would match `*`.
    !file.real.starts_with(folder.join(".git"))
        && matches!(subprocess::output(&mut git, 0).await, Ok(Some(it)) if it.status.success())
}

/// What git prints for this input, unless it fails. It blocks.
pub fn output(root: &Path, arguments: &[&str], input: &[u8]) -> Option<Vec<u8>> {
    let mut git = subprocess::program("git");
    git.args(["-c", "core.fsmonitor=false"])
        .args(arguments)
        .current_dir(root)
        .env("GIT_OPTIONAL_LOCKS", "0");
    git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = root.join(".git").exists().then(|| git.spawn().ok())??;
    let mut stdin = child.stdin.take()?;
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output()
    });
    output.ok().filter(|it| it.status.success()).map(|it| it.stdout)
}

/// The id of each file that is as the index has it. It blocks.
pub fn clean_files(root: &Path) -> HashMap<PathBuf, String> {
    let listed = output(root, &["ls-files", "-z", "-v", "--stage", "--modified", "--cached"], &[])
        .unwrap_or_default();
    let mut clean = HashMap::new();
    for line in listed.split(|it| *it == 0).flat_map(str::from_utf8) {
        let Some((facts, name)) = line.split_once('\t') else { continue };
        // A modified file is listed again, with another letter.
        match facts.split(' ').collect::<Vec<_>>()[..] {
            ["H", "100644" | "100755", id, "0"] => clean.insert(root.join(name), id.to_owned()),
            _ => clean.remove(&root.join(name)),
        };
    }
    clean
}

/// The bytes that each file had, given its blob's id and its length then. It blocks.
pub fn contents(root: &Path, wanted: Vec<(&Path, &str, u64)>) -> HashMap<PathBuf, Vec<u8>> {
    let ids: String = wanted.iter().map(|it| format!("{}\n", it.1)).collect();
    let all = wanted
        .first()
        .and_then(|_| output(root, &["cat-file", "--batch=%(objectsize)"], ids.as_bytes()))
        .unwrap_or_default();
    let mut rest = &all[..];
    let mut read = |(path, id, length): (&Path, &str, u64)| {
        let (header, after) = rest.split_at(rest.iter().position(|it| *it == b'\n')? + 1);
        rest = after;
        let (blob, after) =
            rest.split_at_checked(str::from_utf8(header).ok()?.trim().parse().ok()?)?;
        rest = after.get(1..)?;
        // Git may have changed its line ends, or have only a pointer to it.
        let name = format!("--path={}", path.strip_prefix(root).ok()?.to_str()?);
        let filtered = || output(root, &["cat-file", "--filters", &name, id], &[]);
        let with_returns = || Some(str::from_utf8(blob).ok()?.replace('\n', "\r\n").into_bytes());
        let fits = |it: &Vec<u8>| it.len() as u64 == length;
        let bytes = Some(blob.to_vec())
            .filter(fits)
            .or_else(|| filtered().filter(fits))
            .or_else(|| with_returns().filter(fits));
        Some((path.to_owned(), bytes?))
    };
    wanted.into_iter().filter_map(&mut read).collect()
}

/// The file as it is staged and as it was committed, if it is tracked. It blocks.
pub fn earlier_texts(path: &Path) -> String {
    let show = |revision: &str| {
        let mut git = subprocess::program("git");
        git.args(["-c", "core.fsmonitor=false", "cat-file", "blob"]).current_dir(path.parent()?);
        let output =
            git.arg(format!("{revision}:./{}", path.file_name()?.to_str()?)).output().ok()?;
        output.status.success().then(|| text::decode(&output.stdout).to_string() + "\n")
    };
    ["", "HEAD"].into_iter().map_while(show).collect()
}

/// `revision` may be `--staged`. The options turn off every setting that would run a program or change the format.
pub async fn diff(
    workspace: &Path,
    revision: Option<&str>,
    limit: Duration,
) -> Result<String, String> {
    let options = "diff --no-color --no-ext-diff --no-textconv --submodule=short --find-copies --src-prefix=a/ --dst-prefix=b/";
    let arguments: Vec<_> = options.split(' ').chain(revision).chain(["--"]).collect();
    Ok(diffs::with_plain_line_ends(&run(workspace, &arguments, limit).await?))
}

/// The files that git neither tracks nor ignores, as a diff that adds them. Past `room` bytes, only their names.
pub async fn untracked(
    workspace: &Workspace,
    mut room: usize,
    limit: Duration,
) -> Result<String, String> {
    let listed =
        run(&workspace.root, &["ls-files", "-z", "--others", "--exclude-standard"], limit).await?;
    let is_plain = |name: &&str| {
        let path = workspace.root.join(name);
        !name.contains(|it: char| it.is_control() || it == '"')
            && workspace.holds(&path)
            && path.symlink_metadata().is_ok_and(|it| it.is_file())
    };
    let mut names = listed.split_terminator('\0').filter(is_plain);
    let mut diff = String::new();
    room = room.saturating_sub(MAX_UNTRACKED.min(names.clone().count()) * BYTES_PER_NAME);
    for name in names.by_ref().take(MAX_UNTRACKED) {
        diff += &format!("diff --git a/{name} b/{name}\nnew file mode 100644\n");
        let added = text::read_text_file(&workspace.root.join(name), room)
            .map(|text| text.lines().map(|it| format!("+{it}\n")).collect::<String>());
        match added.ok().filter(|it| it.len() <= room) {
            Some(added) => {
                room -= added.len();
                diff += &format!(
                    "--- /dev/null\n+++ b/{name}\n@@ -0,0 +1,{} @@\n{added}",
                    added.lines().count()
                );
            }
            None => {
                diff += &format!(
                    "Binary files /dev/null and b/{name} differ, or it is too large to show\n"
                )
            }
        }
    }
    Ok(match names.count() {
        0 => diff,
        more => format!("{diff}[{more} more untracked files are not shown]\n"),
    })
}

/// Empty if there are none.
pub async fn recent_messages(workspace: &Path, limit: Duration) -> String {
    let log = run(
        workspace,
        &["log", "--no-merges", "--no-show-signature", "-z", "-8", "--format=%B"],
        limit,
    )
    .await
    .unwrap_or_default();
    let starts = log
        .split_terminator('\0')
        .map(|it| it.trim().lines().take(12).collect::<Vec<_>>().join("\n"));
    starts
        .map(|it| it[..it.floor_char_boundary(1000)].to_owned())
        .collect::<Vec<_>>()
        .join("\n---\n")
}

async fn run(workspace: &Path, arguments: &[&str], limit: Duration) -> Result<String, String> {
    if !workspace.join(".git").exists() {
        return Err("the workspace is not a git repository.".to_owned());
    }
    let mut git = subprocess::command("git");
    git.args(["-c", "core.fsmonitor=false", "-c", "core.quotePath=false"])
        .args(arguments)
        .current_dir(workspace);
    match timeout(limit, subprocess::output(&mut git, MAX_BYTES)).await {
        Err(_) => Err("git took too long.".to_owned()),
        Ok(Err(error)) => Err(format!("git can't run: {error}.")),
        Ok(Ok(None)) => {
            Err(format!("the diff is over the limit of {} MiB. Stage less.", MAX_BYTES >> 20))
        }
        Ok(Ok(Some(it))) if it.status.success() => Ok(text::decode(&it.stdout).into_owned()),
        Ok(Ok(Some(it))) => {
            let complaint = String::from_utf8_lossy(&it.stderr);
            Err(format!("git failed: {}", complaint.lines().next().unwrap_or_default()))
        }
    }
}
