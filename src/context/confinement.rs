//! The paths that auto mode's sandbox shows, protects and hides. Each function blocks.

use std::collections::{BTreeSet, VecDeque};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::Workspace;
use super::inventory::{DEPENDENCIES, LOGINS};
use crate::platform::os;
use crate::platform::paths::{resolve, without_dots};
use crate::policy::confinement::CONFIGURATION;
use crate::policy::{FileInfo, Secrets, shell};

const SYSTEM: &str = "/bin /sbin /lib /lib64 /usr /etc /opt /nix/store /snap /run/current-system \
    /home/linuxbrew /Library/Developer /Applications/Xcode.app";
/// Under the home folder: toolchains and downloaded packages, and none of their logins.
const TOOLCHAINS: &str = ".rustup .pyenv .nvm .volta .asdf .rbenv .bun .deno .sdkman/candidates .nix-profile \
    go/pkg/mod .m2/repository .gradle/caches .gradle/wrapper .nuget/packages .local/lib .cache/node/corepack \
    .local/pipx .local/share/pipx .local/share/uv/python .local/share/uv/tools .local/share/mise \
    .local/share/fnm .local/share/virtualenvs .cache/pypoetry/virtualenvs .virtualenvs";
const IN_CARGO_HOME: [&str; 4] = ["bin", "registry", "git", "config.toml"];
/// Each names a toolchain's folder.
const VARIABLES: &str =
    "RUSTUP_HOME VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT NVM_DIR GOROOT GOMODCACHE JAVA_HOME";
/// What the programs of a `bin` folder need beside it.
const BESIDE_PROGRAMS: [&str; 5] = ["lib", "lib64", "libexec", "include", "pyvenv.cfg"];
const MAX_ENTRIES: usize = 500_000;
/// The sandbox takes a limited number of arguments.
const MAX_HIDDEN: usize = 1000;

#[derive(Clone, Default, PartialEq)]
pub struct Walls {
    pub read_only: BTreeSet<PathBuf>,
    pub hidden: BTreeSet<PathBuf>,
    /// Folders that can be written but not moved, since a rule names a path in them.
    pub pinned: BTreeSet<PathBuf>,
}

/// What rules and policies leave a command of a file or folder.
#[derive(Clone, Copy, PartialEq)]
pub enum Limit {
    None,
    ReadOnly,
    Hidden,
}

impl Walls {
    /// With what the workspace holds now. Fails with the reason.
    pub fn around(
        workspace: &Workspace,
        secrets: &Secrets,
        scratch: &Path,
        command: &str,
        limit: impl Fn(&FileInfo) -> Limit,
    ) -> Result<Walls, String> {
        let root = &workspace.root;
        if env::home_dir().is_some_and(|home| resolve(&home).starts_with(root)) {
            return Err(
                "the workspace holds your home folder, which a sandbox would leave open".to_owned()
            );
        }
        let mut walls = Walls { read_only: toolchains(root, scratch, command), ..Walls::default() };
        // A folder that is protected by its own name could be moved away with its parent.
        let protected =
            CONFIGURATION.iter().filter_map(|it| it.split('/').next()).map(|it| root.join(it));
        let editors = Some(workspace.editor_configuration.clone())
            .filter(|it| it.starts_with(root) || root.starts_with(it));
        let protected = protected
            .chain(editors.map(|it| if root.starts_with(&it) { root.clone() } else { it }));
        walls.read_only.extend(
            protected.map(|it| resolve(&it)).filter(|it| it.starts_with(root) && it.exists()),
        );
        walls.read_only.extend(git_folders(root));
        let logins =
            env::home_dir().into_iter().flat_map(|home| LOGINS.map(|it| resolve(&home.join(it))));
        let shown: Vec<_> = logins.filter(|it| it.exists() && walls.shows(it)).collect();
        walls.hidden.extend(shown);

        let mut folders = VecDeque::from([root.clone()]);
        let mut count = 0;
        while let Some(folder) = folders.pop_front() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let Ok(kind) = entry.file_type() else { continue };
                let file = workspace.file_by_name(entry.path(), secrets);
                let own = if file.outside || file.secret && !kind.is_dir() {
                    Limit::Hidden
                } else {
                    let own = limit(&file);
                    let above = file
                        .real
                        .ancestors()
                        .skip(1)
                        .take_while(|it| it.starts_with(root) && it != root);
                    walls.pinned.extend(above.filter(|_| own != Limit::None).map(Path::to_owned));
                    if own == Limit::None && file.is_configuration { Limit::ReadOnly } else { own }
                };
                let path = if kind.is_symlink() && own != Limit::None {
                    resolve(&file.real)
                } else {
                    file.real
                };
                count += 1;
                match own {
                    _ if kind.is_symlink()
                        && !(path.exists() && (path.starts_with(root) || walls.shows(&path))) => {}
                    Limit::Hidden => _ = walls.hidden.insert(path),
                    _ if entry.file_name() == ".git" => _ = walls.read_only.insert(path),
                    _ => {
                        if kind.is_dir() && !DEPENDENCIES.iter().any(|it| entry.file_name() == *it)
                        {
                            folders.push_back(path.clone());
                        }
                        if own == Limit::ReadOnly
                            && !path
                                .ancestors()
                                .any(|it| it.starts_with(root) && walls.read_only.contains(it))
                        {
                            walls.read_only.insert(path);
                        }
                    }
                }
            }
            if count > MAX_ENTRIES || walls.hidden.len() + walls.read_only.len() > MAX_HIDDEN {
                return Err(
                    "the workspace has too many files to hide, or to look through".to_owned()
                );
            }
        }
        let read_only = &walls.read_only;
        walls
            .pinned
            .retain(|it| !it.ancestors().any(|it| it.starts_with(root) && read_only.contains(it)));
        Ok(walls)
    }

    /// A path outside the sandbox that the command names. A write there would seem to work, and be lost.
    pub fn first_beyond(&self, command: &str, root: &Path, scratch: &Path) -> Option<PathBuf> {
        let named = shell::named_paths(command, root)
            .into_iter()
            .chain(shell::patterns_and_targets(command, root));
        named.map(|it| without_dots(&it)).find(|path| {
            let is_scratch =
                |folder: &Path| folder.parent().is_none() || folder == Path::new("/tmp");
            let is_real = path.exists() && !is_scratch(path)
                || path.parent().is_some_and(|it| it.is_dir() && !is_scratch(it));
            let is_inside = [root, scratch, "/dev".as_ref(), os::PROCESSES.as_ref()]
                .iter()
                .any(|it| resolve(path).starts_with(it));
            is_real && !is_inside && !self.shows(path) && !self.shows(&resolve(path))
        })
    }

    fn shows(&self, path: &Path) -> bool {
        path.ancestors().any(|it| self.read_only.contains(it))
    }
}

fn toolchains(root: &Path, scratch: &Path, command: &str) -> BTreeSet<PathBuf> {
    let home = env::home_dir().unwrap_or_default();
    let cargo = env::var_os("CARGO_HOME").map_or(home.join(".cargo"), PathBuf::from);
    // A command could make a link there lead anywhere.
    let is_fixed =
        |it: &PathBuf| it.is_absolute() && !it.starts_with(root) && !it.starts_with(scratch);
    let mut programs: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let first_words: Vec<_> = shell::likely_commands(command)
        .into_iter()
        .filter_map(|it| it.into_iter().next())
        .collect();
    let named = shell::named_paths(&format!("{command}; : {}", first_words.join(" ")), root);
    let environments = named.iter().filter_map(|it| Some(it.parent()?.parent()?.to_owned()));
    let environments = environments.chain([".venv", "venv"].map(|it| root.join(it)));
    programs.extend(
        environments
            .filter(|it| it.join("pyvenv.cfg").is_file())
            .map(|it| resolve(&it).join("bin")),
    );
    for word in &first_words {
        let mut found =
            [root.to_owned()].into_iter().chain(programs.clone()).map(|it| resolve(&it.join(word)));
        let program = found.find(|it| it.is_file() && is_fixed(it));
        programs.extend(program.iter().flat_map(|it| folders_behind(it)));
    }
    // A virtual environment's interpreter is a link into another installation.
    let installation = |folder: &PathBuf, name: &str| {
        let real = resolve(&folder.join(name));
        let is_program = real.is_file() && real.file_name()?.to_str()?.starts_with(name);
        real.parent().filter(|it| is_program && it.ends_with("bin")).map(Path::to_owned)
    };
    let more: Vec<_> = programs
        .iter()
        .flat_map(|it| ["python", "python3", "node"].map(|name| installation(it, name)))
        .flatten()
        .collect();
    programs.extend(more);
    programs.retain(is_fixed);

    let mut all: Vec<PathBuf> = SYSTEM.split_whitespace().map(PathBuf::from).collect();
    all.extend(TOOLCHAINS.split_whitespace().map(|it| home.join(it)));
    all.extend(IN_CARGO_HOME.map(|it| cargo.join(it)));
    all.extend(VARIABLES.split(' ').filter_map(env::var_os).map(PathBuf::from));
    for folder in programs {
        match folder.parent().filter(|it| *it != home) {
            Some(prefix) if folder.ends_with("shims") || folder.ends_with(".bin") => {
                all.push(prefix.to_owned())
            }
            Some(prefix) => all.extend(BESIDE_PROGRAMS.map(|it| prefix.join(it))),
            None => {}
        }
        all.push(folder);
    }
    let is_toolchain = |it: &PathBuf| is_fixed(it) && it.exists() && !home.starts_with(it);
    let all: BTreeSet<_> = all
        .into_iter()
        .filter(is_fixed)
        .flat_map(|it| [resolve(&it), it])
        .filter(is_toolchain)
        .collect();
    all.iter().filter(|it| !it.ancestors().skip(1).any(|it| all.contains(it))).cloned().collect()
}

/// The `bin` folders of a program and, if it is a script, of its interpreter and of what it hands over to.
fn folders_behind(program: &Path) -> Vec<PathBuf> {
    let mut start = String::new();
    let _ = fs::File::open(program).and_then(|it| it.take(1000).read_to_string(&mut start));
    let lines = start
        .lines()
        .filter_map(|it| it.strip_prefix("#!").or(it.trim_start().strip_prefix("exec ")));
    let others = lines
        .filter_map(|it| Some(Path::new(it.split_whitespace().next()?.trim_matches(['"', '\'']))));
    let all = [program].into_iter().chain(others.filter(|_| start.starts_with("#!")));
    all.filter_map(Path::parent).filter(|it| it.ends_with("bin")).map(Path::to_owned).collect()
}

/// Where git keeps a linked work tree's data, and its hooks.
fn git_folders(root: &Path) -> Vec<PathBuf> {
    let asked =
        super::git::output(root, &["rev-parse", "--git-common-dir", "--git-path", "hooks"], &[]);
    let lines = String::from_utf8(asked.unwrap_or_default()).unwrap_or_default();
    let mut paths = lines.lines().map(|it| resolve(&root.join(it)));
    let (data, hooks) = (paths.next(), paths.next().filter(|it| it.starts_with(root)));
    data.into_iter().chain(hooks).filter(|it| it.exists()).collect()
}
