//! The workspace's files by name, as git would list them. Each function blocks.

use std::fs;
use std::path::{Path, is_separator};
use std::time::{Duration, Instant};

use ignore::WalkBuilder;
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher};

use super::Workspace;

const TIME_LIMIT: Duration = Duration::from_secs(5);

/// The files under a folder, sorted and as the user sees them. Symlinks are not followed.
pub fn list(workspace: &Workspace, folder: &Path) -> Vec<String> {
    let start = Instant::now();
    let is_inside = workspace.holds(folder);
    let own = workspace.clone();
    let mut walk = WalkBuilder::new(folder);
    walk.hidden(false).ignore(false).filter_entry(move |it| {
        it.file_name() != ".git"
            && (!is_inside
                || it.file_type().is_some_and(|it| it.is_file()) && it.depth() > 1
                || own.holds(it.path()))
    });
    let entries = walk.build().take_while(|_| start.elapsed() < TIME_LIMIT).flatten();
    let files = entries.filter(|it| it.file_type().is_some_and(|it| it.is_file()));
    let mut names: Vec<_> = files
        .map(|it| workspace.name(it.path()))
        .filter(|it| !it.contains(char::is_control))
        .collect();
    names.sort();
    names
}

/// What completes a typed path within its folder, sorted. A folder has its `/`.
pub fn entries(workspace: &Path, typed: &str, wants_folders: bool) -> Vec<String> {
    let (folder, start) = typed.split_at(typed.rfind(is_separator).map_or(0, |it| it + 1));
    let in_home = folder.strip_prefix("~/").zip(std::env::home_dir());
    let place = in_home.map_or(workspace.join(folder), |(rest, home)| home.join(rest));
    let complete = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok().filter(|it| it.starts_with(start))?;
        let is_folder = entry.file_type().ok()?.is_dir();
        let is_listed = (name != ".git" || !start.is_empty()) && !name.contains(char::is_control);
        (is_listed && (is_folder || !wants_folders))
            .then(|| format!("{folder}{name}{}", if is_folder { "/" } else { "" }))
    };
    let mut found: Vec<_> =
        fs::read_dir(place).into_iter().flatten().flatten().filter_map(complete).collect();
    found.sort();
    found
}

/// Those whose paths end with this name.
pub fn named(workspace: &Workspace, name: &str) -> Vec<String> {
    list(workspace, &workspace.root)
        .into_iter()
        .filter(|it| Path::new(it).ends_with(name))
        .collect()
}

/// The folders of these files, each with its `/`.
pub fn folders(files: &[String]) -> Vec<String> {
    let all = files.iter().flat_map(|file| file.match_indices('/').map(|(at, _)| &file[..=at]));
    all.collect::<std::collections::BTreeSet<_>>().into_iter().map(String::from).collect()
}

/// The names that have the pattern's characters in order, best first.
pub fn matching(names: &[String], pattern: &str, limit: usize) -> Vec<String> {
    let atoms = Pattern::new(pattern, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
    let mut found = atoms.match_list(names, &mut Matcher::new(Config::DEFAULT.match_paths()));
    if !pattern.is_empty() {
        found.sort_by_key(|(name, score)| (std::cmp::Reverse(*score), name.len()));
    }
    found.into_iter().take(limit).map(|it| it.0.clone()).collect()
}

/// The test that is likeliest to show how this file's tests are written.
pub fn neighbouring_test<'a>(names: &'a [String], file: &str) -> Option<&'a String> {
    let stem = |name: &str| {
        Path::new(name).file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
    };
    let is_marked = |word: &str| {
        ["test", "spec"]
            .iter()
            .any(|it| word.starts_with(it) || word.trim_end_matches('s').ends_with(it))
    };
    let is_test = |name: &&String| {
        *name != file
            && Path::new(name).extension() == Path::new(file).extension()
            && !["conftest", "__init__", "mod", "main"].contains(&&*stem(name))
            && (is_marked(&stem(name))
                || name.split('/').any(|it| ["test", "tests", "spec", "__tests__"].contains(&it)))
    };
    let closeness = |name: &&String| {
        let subject = stem(name).replace("test", "").replace("spec", "");
        let common = name.split('/').zip(file.split('/')).take_while(|it| it.0 == it.1).count();
        (
            subject.trim_matches(['_', '.', '-']) == stem(file),
            stem(name).contains(&stem(file)),
            is_marked(&stem(name)),
            common,
            std::cmp::Reverse(name.len()),
        )
    };
    names.iter().filter(is_test).max_by_key(closeness)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_test_and_the_best_match_come_first() {
        let names = [
            "docs/client.md",
            "src/app/cli.py",
            "tests/conftest.py",
            "tests/test_a.py",
            "tests/test_cli.py",
            "web/b.test.ts",
        ]
        .map(String::from);
        for (file, test) in [
            ("src/app/cli.py", Some(4)),
            ("src/z.py", Some(3)),
            ("web/c.ts", Some(5)),
            ("a.rs", None),
        ] {
            assert_eq!(neighbouring_test(&names, file), test.map(|it| &names[it]), "{file}");
        }
        assert_eq!(matching(&names, "clipy", 2), ["src/app/cli.py", "tests/test_cli.py"]);
        assert_eq!(folders(&names[..2]), ["docs/", "src/", "src/app/"]);
    }
}
