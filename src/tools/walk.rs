//! The files that a search goes through: those on disk that git doesn't ignore, and new buffers.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use ignore::overrides::OverrideBuilder;
use ignore::types::TypesBuilder;
use ignore::{DirEntry, WalkBuilder, WalkState};
use tokio::runtime::Handle;

use super::scope::Scope;
use crate::approval::Attempt;
use crate::context::starts_with_key;
use crate::domain::Denial;
use crate::platform::paths::display_path;
use crate::platform::tasks::blocking;
use crate::policy::{Access, FileInfo, Verdict};

const TIME_LIMIT: Duration = Duration::from_secs(20);

/// The names of the buffers with unsaved changes, by their real paths.
pub type Unsaved = HashMap<PathBuf, PathBuf>;

pub struct Filter<'a> {
    pub glob: Option<&'a str>,
    pub file_type: Option<&'a str>,
}

/// Visits, on several threads, each file that the call may read, until a visitor returns false. Each
/// thread gets one. Symlinks on the way down are not followed, so each path is real and inside its root.
/// It blocks.
pub fn walk<V: FnMut(&Path) -> bool + Send>(
    scope: &Scope,
    filter: Filter,
    unsaved: &Unsaved,
    visitor: impl Fn() -> V,
) -> Result<(), String> {
    let (workspace, secrets) = (&scope.attempt.gate.workspace, &scope.attempt.settings.secrets);
    let runtime = Handle::current();
    let start = Instant::now();
    let explain = |error: ignore::Error| format!("{error}.");
    let mut types = TypesBuilder::new();
    if let Some(name) = filter.file_type {
        types.add_defaults();
        types.select(if ["tsx", "jsx"].contains(&name) { &name[..2] } else { name });
    }
    let types = types.build().map_err(explain)?;
    let exists = |root: &&FileInfo| {
        root.real.exists() || unsaved.keys().any(|it| it.starts_with(&root.real))
    };
    let (roots, missing): (Vec<_>, Vec<_>) = scope.admitted.iter().partition(exists);
    if roots.is_empty() {
        return Err(format!("{} does not exist.", scope.name(&missing[0].real)));
    }
    for root in missing {
        scope.leave_out(Some(&root.real), "it does not exist");
    }

    for root in roots {
        // Models write a glob from the workspace as often as from the folder that they search.
        let mut globs = Vec::new();
        for base in [&root.real, &workspace.root] {
            let mut builder = OverrideBuilder::new(base);
            if let Some(glob) = filter.glob {
                builder
                    .add(display_path(Path::new(glob), base).trim_start_matches("./"))
                    .map_err(explain)?;
            }
            globs.push(builder.build().map_err(explain)?);
        }
        let is_free = scope.attempt.reads_freely() && root.concern().is_none();
        let is_all_held = workspace.holds_all_of(&root.real);
        // These filter here, since in the walker they would overrule `.gitignore`.
        let offer = |path: &Path, visit: &mut V| {
            let is_wanted = globs.iter().any(|it| !it.matched(path, false).is_ignore())
                && !types.matched(path, false).is_ignore();
            let file = || {
                if path == root.real {
                    root.clone()
                } else {
                    workspace.file_by_name(path.to_owned(), secrets)
                }
            };
            let is_ordinary =
                || is_free && !secrets.matches(path) && (is_all_held || workspace.holds(path));
            if !is_wanted
                || !(is_ordinary() || runtime.block_on(scope.shows(file())))
                || visit(path)
            {
                WalkState::Continue
            } else {
                WalkState::Quit
            }
        };
        let step = |entry: Result<DirEntry, ignore::Error>, visit: &mut V| match entry {
            _ if scope.attempt.turn.is_cancelled() => WalkState::Quit,
            _ if start.elapsed() > TIME_LIMIT => {
                scope.leave_out(
                    None,
                    &format!("since the search was stopped after {TIME_LIMIT:?}. Narrow it"),
                );
                WalkState::Quit
            }
            Ok(entry) if entry.file_type().is_some_and(|it| it.is_file()) => {
                offer(entry.path(), visit)
            }
            Ok(entry) if entry.depth() > 0 && entry.file_name() == ".git" => WalkState::Skip,
            Ok(entry) if !root.outside && !workspace.holds(entry.path()) => {
                scope.leave_out(Some(entry.path()), "it is outside the workspace");
                WalkState::Skip
            }
            Ok(entry) if entry.path_is_symlink() && entry.path().is_dir() => {
                scope.leave_out(Some(entry.path()), "it is a symlink");
                WalkState::Continue
            }
            Err(error) if error.is_io() && root.real.exists() => {
                scope.leave_out(Some(path_of(&error).unwrap_or(&root.real)), "it can't be read");
                WalkState::Continue
            }
            _ => WalkState::Continue,
        };
        WalkBuilder::new(&root.real).hidden(false).ignore(false).build_parallel().run(|| {
            let (step, mut visit) = (&step, visitor());
            Box::new(move |entry| step(entry, &mut visit))
        });
        for path in unsaved.keys().filter(|it| it.starts_with(&root.real) && !it.exists()) {
            offer(path, &mut visitor());
        }
    }
    Ok(())
}

fn path_of(error: &ignore::Error) -> Option<&Path> {
    match error {
        ignore::Error::WithPath { path, .. } => Some(path),
        ignore::Error::WithDepth { err, .. } => path_of(err),
        _ => None,
    }
}

/// The files in these folders that reading would not be allowed at once, each with its verdict, a denial
/// first. An agent's own search may show any of them, ignored or not.
pub async fn delicate_files(
    attempt: Attempt,
    folders: Vec<PathBuf>,
) -> Result<Vec<(PathBuf, Verdict)>, Denial> {
    let runtime = Handle::current();
    let look = move || {
        let (workspace, secrets) = (&attempt.gate.workspace, &attempt.settings.secrets);
        let is_free = attempt.reads_freely();
        let (found, start) = (Mutex::new(BTreeMap::new()), Instant::now());
        let check = |entry: DirEntry, opens: bool, bytes: &mut Vec<u8>| {
            let (path, is_link) = (entry.path(), entry.path_is_symlink());
            let is_file = entry.file_type().is_some_and(|it| it.is_file());
            let has_key = opens && is_file && starts_with_key(path, bytes);
            if is_free && !(is_link || has_key || secrets.matches(path)) && workspace.holds(path) {
                return WalkState::Continue;
            }
            let mut file = match is_link {
                true => workspace.file(path, secrets),
                false => workspace.file_by_name(path.to_owned(), secrets),
            };
            file.secret |= has_key;
            let verdict = runtime.block_on(attempt.verdict(&Access::Read(file)));
            let is_denied = matches!(verdict, Verdict::Deny(_));
            if verdict != Verdict::Run {
                let key = (!is_denied, entry.into_path());
                found.lock().expect("no holder panics").insert(key, verdict);
            }
            if is_denied { WalkState::Quit } else { WalkState::Continue }
        };
        // Opening each file to look for a key is too slow for all that git ignores.
        for (folder, opens) in folders.iter().flat_map(|it| [(it, false), (it, true)]) {
            let mut walk = WalkBuilder::new(folder);
            walk.standard_filters(opens).hidden(false).filter_entry(|it| it.file_name() != ".git");
            walk.build_parallel().run(|| {
                let (check, mut bytes) = (&check, Vec::new());
                Box::new(move |entry| match entry {
                    _ if start.elapsed() > TIME_LIMIT => WalkState::Quit,
                    Ok(entry) => check(entry, opens, &mut bytes),
                    Err(_) => WalkState::Continue,
                })
            });
            if found.lock().expect("no holder panics").keys().next().is_some_and(|it| !it.0) {
                break;
            } else if start.elapsed() > TIME_LIMIT {
                return Err(Denial::other(
                    "there is too much to check for secrets. Search a folder in it",
                ));
            }
        }
        let found = found.into_inner().expect("no holder panics");
        Ok(found.into_iter().map(|((_, path), verdict)| (path, verdict)).collect())
    };
    blocking(look).await
}
