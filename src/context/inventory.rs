//! Finds the secret values around a workspace: in its secret files, the user's logins and the environment.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use super::git;
use super::workspace::Workspace;
use crate::config::Settings;
use crate::platform::paths::display_path;
use crate::platform::text::read_text_file;
use crate::policy::values::{Strength, Value, Values};
use crate::policy::{Secrets, values};

pub const LOGINS: [&str; 12] = [
    ".aws/credentials",
    ".cargo/credentials.toml",
    ".config/gh/hosts.yml",
    ".config/github-copilot/apps.json",
    ".copilot/config.json",
    ".docker/config.json",
    ".gemini/oauth_creds.json",
    ".git-credentials",
    ".kube/config",
    ".netrc",
    ".npmrc",
    ".pypirc",
];
/// Their keys and `.env` files are other people's examples.
pub const DEPENDENCIES: [&str; 7] =
    [".git", "node_modules", "site-packages", "vendor", "target", "__pycache__", ".terraform"];
const MAX_ENTRIES: usize = 200_000;
/// Of so many at a time, the texts that git has are read too.
const MAX_GIT_FILES: usize = 16;
const MAX_FILE_BYTES: usize = 1 << 20;
/// A walk that is this quick is made for each text. A slower one is made in the background.
const QUICK: Duration = Duration::from_millis(10);
/// Slow walks take one part in this many of the time, at most.
const REST_FACTOR: u32 = 50;

#[derive(Default)]
pub struct Inventory {
    walk: Arc<Mutex<Option<Walk>>>,
    known: Mutex<Known>,
    pub has_masked: AtomicBool,
}

struct Walk {
    files: Vec<PathBuf>,
    began: Instant,
    took: Duration,
}

/// It only grows: a value that was replaced is still in diffs and logs.
#[derive(Default)]
struct Known {
    read: HashMap<PathBuf, (SystemTime, u64)>,
    all: BTreeMap<Value, BTreeSet<String>>,
    values: Option<Arc<Values>>,
}

impl Inventory {
    /// It blocks. A file's values go by its name as the user sees it, and a variable's by `$NAME`.
    pub fn values(&self, workspace: &Arc<Workspace>, settings: &Arc<Settings>) -> Arc<Values> {
        let mut known = self.known.lock().expect("no holder panics");
        if known.read.is_empty() && known.values.is_none() {
            let keys =
                settings.provider.iter().flat_map(|it| [&it.api_key, &it.bearer_token]).flatten();
            keys.for_each(|key| known.add("the provider's key", values::of_variable("key", key)));
            for (name, value) in std::env::vars_os() {
                // As in `$PWD`. A folder's name may well look random.
                if Path::new(&value).is_absolute() && Path::new(&value).exists() {
                    continue;
                }
                let name = name.to_string_lossy();
                known
                    .add(&format!("${name}"), values::of_variable(&name, &value.to_string_lossy()));
            }
        }
        // Unit tests run with the developer's own home.
        let home = std::env::home_dir().filter(|_| !cfg!(test));
        let logins = home.into_iter().flat_map(|home| LOGINS.map(|it| home.join(it)));
        // Most of what these hold is settings.
        for path in logins.chain([workspace.root.join(".git/config")]) {
            known.read(&path, &workspace.root, Strength::Anywhere);
        }
        let mut changed = self.secret_files(workspace, settings);
        changed.retain(|path| known.read(path, &workspace.root, Strength::InItsLine));
        for path in changed.iter().take(MAX_GIT_FILES) {
            let found = values::of_file(&git::earlier_texts(path));
            known.add(&display_path(path, &workspace.root), found);
        }
        let Known { values, all, .. } = &mut *known;
        values.get_or_insert_with(|| Arc::new(Values::new(all))).clone()
    }

    fn secret_files(&self, workspace: &Arc<Workspace>, settings: &Arc<Settings>) -> Vec<PathBuf> {
        let mut last = self.walk.lock().expect("no holder panics");
        let Some(slow) = last.as_mut().filter(|it| it.took > QUICK) else {
            return last.insert(walk(workspace, &settings.secrets, MAX_ENTRIES)).files.clone();
        };
        if slow.began.elapsed() > slow.took * REST_FACTOR {
            slow.began = Instant::now();
            let last = self.walk.clone();
            let workspace = workspace.clone();
            let settings = settings.clone();
            std::thread::spawn(move || {
                let new = walk(&workspace, &settings.secrets, MAX_ENTRIES);
                *last.lock().expect("no holder panics") = Some(new);
            });
        }
        // A new one is likeliest near the top.
        [walk(workspace, &settings.secrets, MAX_ENTRIES / 200).files, slow.files.clone()].concat()
    }
}

impl Known {
    /// Whether it is new or has changed.
    fn read(&mut self, path: &Path, root: &Path, least: Strength) -> bool {
        let stamp = fs::metadata(path).and_then(|it| Ok((it.modified()?, it.len())));
        let has_changed =
            stamp.is_ok_and(|stamp| self.read.insert(path.to_owned(), stamp) != Some(stamp));
        if has_changed {
            let mut found =
                values::of_file(&read_text_file(path, MAX_FILE_BYTES).unwrap_or_default());
            found.retain(|it| it.strength >= least);
            self.add(&display_path(path, root), found);
        }
        has_changed
    }

    fn add(&mut self, source: &str, found: Vec<Value>) {
        for value in found {
            if self.all.entry(value).or_default().insert(source.to_owned()) {
                self.values = None;
            }
        }
    }
}

/// Level by level, and through what git ignores, since that is where secrets are.
fn walk(workspace: &Workspace, secrets: &Secrets, mut entries_left: usize) -> Walk {
    let began = Instant::now();
    let mut files = Vec::new();
    let mut folders = VecDeque::from([workspace.root.clone()]);
    while let Some(folder) = folders.pop_front().filter(|_| entries_left > 0) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            entries_left = entries_left.saturating_sub(1);
            let path = entry.path();
            if !entry.file_type().is_ok_and(|it| it.is_dir()) {
                files.extend(secrets.matches(&path).then_some(path));
            } else if workspace.holds(&path)
                && !DEPENDENCIES.iter().any(|it| entry.file_name() == *it)
            {
                folders.push_back(path);
            }
        }
    }
    Walk { files, began, took: began.elapsed() }
}
