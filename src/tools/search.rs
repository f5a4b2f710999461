//! Searches the workspace as the editor has it: unsaved text over the disk, and no secret file.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;
use ignore::types::TypesBuilder;
use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use tokio::runtime::Handle;

use super::read::Scope;
use super::{MAX_FILE_BYTES, Refusal, TIME_LIMIT};
use crate::consent::Attempt;
use crate::context::{Excerpt, display_path, resolve};
use crate::policy::{Access, File, Verdict};

const MAX_LINES: usize = 500;
const MAX_LINE_BYTES: usize = 500;

#[derive(Deserialize)]
pub struct Query {
    pattern: String,
    #[serde(alias = "path")]
    paths: Option<Paths>,
    output_mode: Option<Output>,
    glob: Option<String>,
    #[serde(rename = "type")]
    file_type: Option<String>,
    #[serde(rename = "-i")]
    ignore_case: Option<bool>,
    #[serde(rename = "-A")]
    after: Option<u16>,
    #[serde(rename = "-B")]
    before: Option<u16>,
    #[serde(rename = "-C")]
    around: Option<u16>,
    head_limit: Option<usize>,
    multiline: Option<bool>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Paths {
    One(PathBuf),
    Many(Vec<PathBuf>),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Output {
    Content,
    FilesWithMatches,
    Count,
}

impl Query {
    /// Where to search. An empty path is the workspace.
    pub fn roots(&self) -> Vec<&Path> {
        match &self.paths {
            Some(Paths::One(path)) => vec![path],
            Some(Paths::Many(paths)) if !paths.is_empty() => {
                paths.iter().map(PathBuf::as_path).collect()
            }
            _ => vec![Path::new("")],
        }
    }
}

pub(super) fn glob(scope: &Scope, query: Query, unsaved: Vec<Excerpt>) -> Result<String, Refusal> {
    let files = files(scope, &query, Some(&query.pattern), &by_path(unsaved))?;
    Ok(limited(
        files.iter().map(|path| display_path(path, &scope.attempt.consent.workspace)),
        &query,
    ))
}

pub(super) fn grep(scope: &Scope, query: Query, unsaved: Vec<Excerpt>) -> Result<String, Refusal> {
    let regex = RegexBuilder::new(&query.pattern)
        .case_insensitive(query.ignore_case == Some(true))
        .multi_line(true)
        .build()
        .map_err(|error| {
            format!(
                "the pattern is wrong: {}",
                error.to_string().lines().last().unwrap_or_default()
            )
        })?;
    let (unsaved, start) = (by_path(unsaved), Instant::now());
    let files = files(scope, &query, query.glob.as_deref(), &unsaved)?;
    // Past the limit nobody waits for the result.
    let found = files.iter().take_while(|_| start.elapsed() < TIME_LIMIT).flat_map(|path| {
        let text = unsaved.get(path).cloned().or_else(|| read(path)).unwrap_or_default();
        let matches = matching_lines(&regex, &text, query.multiline == Some(true));
        if matches.is_empty() || text.contains('\0') || !shows(scope, path, &text) {
            return Vec::new();
        }
        report(&display_path(path, &scope.attempt.consent.workspace), &text, &matches, &query)
    });
    Ok(limited(found, &query))
}

/// The file in the workspace that is the hardest to allow, or else the workspace itself. An agent's
/// own search may show any of them, ignored or not.
pub async fn most_delicate(attempt: Attempt) -> File {
    let root = attempt.consent.file(Path::new(""));
    let unknown = File { secret: true, ..root.clone() };
    let look = move || {
        let (mut worst, start) = (None, Instant::now());
        for entry in WalkBuilder::new(&root.real)
            .standard_filters(false)
            .filter_entry(|it| it.file_name() != ".git")
            .build()
            .flatten()
        {
            if start.elapsed() > TIME_LIMIT {
                return None;
            }
            let file = attempt.consent.file(entry.path());
            match Handle::current().block_on(attempt.verdict(&Access::Read(file.clone()))) {
                Verdict::Deny(_) => return Some(file),
                Verdict::Ask | Verdict::AskPerson { .. } => worst = worst.or(Some(file)),
                Verdict::Run => {}
            }
        }
        // Consent to one secret must not pass for consent to all.
        Some(File { secret: worst.is_some(), ..root })
    };
    tokio::task::spawn_blocking(look).await.ok().flatten().unwrap_or(unknown)
}

fn by_path(unsaved: Vec<Excerpt>) -> HashMap<PathBuf, String> {
    unsaved.into_iter().map(|buffer| (resolve(&buffer.path), buffer.text)).collect()
}

/// Symlinks on the way down are not followed, so each path is real and inside its root.
fn files(
    scope: &Scope,
    query: &Query,
    glob: Option<&str>,
    unsaved: &HashMap<PathBuf, String>,
) -> Result<BTreeSet<PathBuf>, Refusal> {
    let explain = |error: ignore::Error| error.to_string();
    let mut types = TypesBuilder::new();
    types.add_defaults();
    query.file_type.iter().for_each(|name| _ = types.select(name));
    let (types, start, mut files) =
        (types.build().map_err(explain)?, Instant::now(), BTreeSet::new());
    for root in scope.admitted.iter().map(|it| it.real.clone()) {
        if !root.exists() && !unsaved.keys().any(|path| path.starts_with(&root)) {
            return Err(format!(
                "{} does not exist.",
                display_path(&root, &scope.attempt.consent.workspace)
            )
            .into());
        }
        // Models write a glob from the workspace as often as from the folder that they search.
        let mut globs = Vec::new();
        for base in [&root, &scope.attempt.consent.workspace] {
            let mut builder = OverrideBuilder::new(base);
            if let Some(glob) = glob {
                builder
                    .add(display_path(Path::new(glob), base).trim_start_matches("./"))
                    .map_err(explain)?;
            }
            globs.push(builder.build().map_err(explain)?);
        }
        let walk = WalkBuilder::new(&root)
            .hidden(false)
            .ignore(false)
            .filter_entry(|it| it.file_name() != ".git")
            .build();
        let walk = walk.flatten().take_while(|_| start.elapsed() < TIME_LIMIT);
        let saved = walk
            .filter(|it| it.file_type().is_some_and(|kind| kind.is_file()))
            .map(ignore::DirEntry::into_path);
        let new = unsaved.keys().filter(|path| path.starts_with(&root) && !path.exists()).cloned();
        // As filters, since the walker would let them overrule `.gitignore`.
        let wanted = |path: &PathBuf| {
            globs.iter().any(|it| !it.matched(path, false).is_ignore())
                && !types.matched(path, false).is_ignore()
        };
        files.extend(saved.chain(new).filter(wanted).filter(|path| shows(scope, path, "")));
    }
    Ok(files)
}

/// Spares the checks that would open the file or follow a link.
fn shows(scope: &Scope, path: &Path, text: &str) -> bool {
    let (secret, workspace) =
        (scope.attempt.settings.secrets.matches(path), scope.attempt.consent.workspace.clone());
    Handle::current().block_on(
        scope.shows(File { path: path.to_owned(), real: path.to_owned(), workspace, secret }, text),
    )
}

fn read(path: &Path) -> Option<String> {
    let bytes = fs::metadata(path)
        .ok()
        .filter(|file| file.len() <= MAX_FILE_BYTES)
        .and_then(|_| fs::read(path).ok())?;
    Some(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n"))
}

/// Counted from 0.
fn matching_lines(regex: &Regex, text: &str, multiline: bool) -> BTreeSet<usize> {
    if !multiline {
        return text
            .lines()
            .enumerate()
            .filter(|(_, line)| regex.is_match(line))
            .map(|it| it.0)
            .collect();
    }
    let ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line = |offset: usize| ends.partition_point(|&end| end < offset);
    regex
        .find_iter(text)
        .flat_map(|it| line(it.start())..=line(it.end().max(it.start() + 1) - 1))
        .collect()
}

fn report(name: &str, text: &str, matches: &BTreeSet<usize>, query: &Query) -> Vec<String> {
    let reach = |side: Option<u16>| usize::from(side.or(query.around).unwrap_or(0));
    let show = |(index, line): (usize, &str)| {
        matches
            .range(index.saturating_sub(reach(query.after))..=index + reach(query.before))
            .next()?;
        let mark = if matches.contains(&index) { ':' } else { '-' };
        Some(format!(
            "{name}{mark}{}{mark}{}",
            index + 1,
            &line[..line.floor_char_boundary(MAX_LINE_BYTES)]
        ))
    };
    match query.output_mode.unwrap_or(Output::FilesWithMatches) {
        Output::FilesWithMatches => vec![name.to_owned()],
        Output::Count => vec![format!("{name}:{}", matches.len())],
        Output::Content => text.lines().enumerate().filter_map(show).take(MAX_LINES + 1).collect(),
    }
}

fn limited(lines: impl Iterator<Item = String>, query: &Query) -> String {
    let limit =
        query.head_limit.filter(|limit| (1..MAX_LINES).contains(limit)).unwrap_or(MAX_LINES);
    let mut lines: Vec<_> = lines.take(limit + 1).collect();
    if let Some(extra) = lines.get_mut(limit) {
        *extra = "[There is more. Narrow the search.]".to_owned();
    }
    lines.join("\n")
}
