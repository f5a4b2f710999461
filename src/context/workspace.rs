//! A workspace, without the user's own files that it happens to contain.

use std::path::{Path, PathBuf};

use super::secret_files::is_secret;
use crate::platform::os;
use crate::platform::paths::{display_path, resolve};
use crate::policy::confinement::{CONFIGURATION, EXRC};
use crate::policy::{FileInfo, Secrets};
use crate::store::outputs;

/// Where Windows and macOS keep what other systems keep in dot-files.
const HOME_FOLDERS: [&str; 2] = ["AppData", "Library"];
const FOLDER_VARIABLES: [&str; 5] =
    ["COPILOT_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"];

#[derive(Clone)]
pub struct Workspace {
    pub root: PathBuf,
    /// The folder for what we store.
    pub state: PathBuf,
    /// The home folder, if the workspace contains it.
    home: Option<PathBuf>,
    /// Our state, the CLI's and the like, where the workspace contains them.
    private: Vec<PathBuf>,
    outputs: PathBuf,
    pub editor_configuration: PathBuf,
}

impl Workspace {
    pub fn new(root: PathBuf, state: &Path) -> Self {
        let named = FOLDER_VARIABLES
            .iter()
            .filter_map(std::env::var_os)
            .filter(|it| !it.is_empty())
            .map(PathBuf::from);
        let private = named.chain([state.to_owned()]).map(|it| resolve(&it));
        Workspace {
            home: std::env::home_dir().map(|it| resolve(&it)).filter(|it| it.starts_with(&root)),
            private: private.filter(|it| it.starts_with(&root) && *it != root).collect(),
            outputs: resolve(&outputs::folder(state)),
            editor_configuration: resolve(&os::neovim_configuration_folder()),
            state: state.to_owned(),
            root,
        }
    }

    /// A path as the user sees it.
    pub fn name(&self, path: &Path) -> String {
        display_path(path, &self.root)
    }

    /// For a path with no symlink. A saved output counts, since only its own chat knows its name.
    pub fn holds(&self, real: &Path) -> bool {
        let in_home = self
            .home
            .as_ref()
            .and_then(|home| real.strip_prefix(home).ok()?.iter().next()?.to_str());
        let is_private = in_home
            .is_some_and(|name| name.starts_with('.') || HOME_FOLDERS.contains(&name))
            || self.private.iter().any(|it| real.starts_with(it));
        real.starts_with(&self.root) && !is_private
            || real.parent() == Some(&self.outputs) && real.is_file()
    }

    /// Whether it holds everything under this path too.
    pub fn holds_all_of(&self, real: &Path) -> bool {
        self.holds(real) && !self.home.iter().chain(&self.private).any(|it| it.starts_with(real))
    }

    /// It blocks, since it reads the file for a key.
    pub fn file(&self, path: &Path, secrets: &Secrets) -> FileInfo {
        let path = self.root.join(path);
        let file = self.file_by_name(resolve(&path), secrets);
        // A link's target is run under the link's name.
        let is_linked = CONFIGURATION
            .iter()
            .map(|it| self.root.join(it))
            .any(|it| it.is_symlink() && file.real.starts_with(resolve(&it)));
        let is_configuration = file.is_configuration || is_linked;
        FileInfo { secret: is_secret(&path, secrets), is_configuration, path, ..file }
    }

    /// For a path with no symlink. It opens nothing, and so misses a key under an ordinary name.
    pub fn file_by_name(&self, real: PathBuf, secrets: &Secrets) -> FileInfo {
        FileInfo {
            secret: secrets.matches(&real),
            outside: !self.holds(&real),
            is_configuration: self.is_configuration(&real),
            workspace: self.root.clone(),
            path: real.clone(),
            real,
        }
    }

    /// In any case of letters, which some file systems ignore.
    fn is_configuration(&self, real: &Path) -> bool {
        let inside = real.strip_prefix(&self.root).unwrap_or(real);
        let is_under = |name: &&str| {
            let mut own = inside.iter();
            name.split('/').all(|it| own.next().is_some_and(|own| own.eq_ignore_ascii_case(it)))
        };
        let has_dot = inside.as_os_str().as_encoded_bytes().first() == Some(&b'.')
            || inside.iter().count() == 1;
        real.starts_with(&self.editor_configuration)
            || inside.iter().any(|it| it.eq_ignore_ascii_case(".git"))
            || real
                .file_name()
                .is_some_and(|name| EXRC.iter().any(|it| name.eq_ignore_ascii_case(it)))
            || has_dot && CONFIGURATION.iter().any(is_under)
    }
}
