//! Auto mode's sandbox. The CLI builds it, from the walls that we give it before each command.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::sync::Mutex;

use super::error::Error;
use super::governance::Governance;
use super::link::SessionLink;
use crate::approval::Attempt;
use crate::context::confinement::{Limit, Walls};
use crate::platform::files::private_folder;
use crate::platform::os;
use crate::platform::paths::resolve;
use crate::platform::tasks::blocking;
use crate::policy::confinement::{CONFIGURATION, need};
use crate::policy::{Access, FileInfo, Verdict, values};
use crate::store::outputs;

const SCRIPT: &str = "init.bash";
const DOOR: &str = "leave-sandbox";
const AFTER_DOOR: &str = "' >/dev/null || exit 1\n";

/// The files of a CLI that serves auto mode. It lets commands write in its own temporary folder, and the
/// system's holds the sockets of Neovim and tmux.
pub struct Scratch(tempfile::TempDir);

/// One session's sandbox.
pub struct Confinement {
    folder: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// As the CLI has them.
    walls: Walls,
    /// Why a command was sent to the door, by its line.
    needs: HashMap<String, String>,
    /// For each confined call, the configuration that doesn't exist, and so can't be made read-only.
    absent: HashMap<String, Vec<PathBuf>>,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let scratch = Scratch(tempfile::Builder::new().prefix("copilot-ask-").tempdir()?);
        private_folder(&scratch.temporary())?;
        fs::write(scratch.0.path().join(SCRIPT), include_str!("sandbox.bash"))?;
        fs::write(scratch.0.path().join(DOOR), "")?;
        Ok(scratch)
    }

    pub fn temporary(&self) -> PathBuf {
        self.0.path().join("tmp")
    }
}

impl Confinement {
    pub fn new(scratch: &Scratch) -> Self {
        Confinement { folder: resolve(scratch.0.path()), state: Mutex::default() }
    }

    /// For `session.options.update`.
    pub fn shell_options(&self) -> Value {
        json!({"initScripts": [{"path": self.folder.join(SCRIPT), "shell": "bash"}]})
    }

    /// The user's own setting, with ours on top. It can only lose by that, except for reading toolchains.
    pub fn layer(&self, users: &Value, walls: &Walls) -> Value {
        let users = if users["enabled"] == true { users } else { &Value::Null };
        let list = |name: &str, ours: Vec<&Path>| {
            let theirs =
                users["userPolicy"]["filesystem"][name].as_array().into_iter().flatten().cloned();
            theirs
                .chain(ours.iter().filter_map(|it| it.to_str()).map(Value::from))
                .collect::<Vec<_>>()
        };
        let (script, door) = (self.folder.join(SCRIPT), self.folder.join(DOOR));
        // The sandbox's first process has the environment as it was before any masking.
        let first = Some(Path::new(os::PROCESSES).join("1")).filter(|it| it.exists());
        let hidden = walls.hidden.iter().chain([&door]).chain(&first).map(PathBuf::as_path);
        let shown = walls.read_only.iter().chain([&script]).map(PathBuf::as_path);
        let is_writable = users["addCurrentWorkingDirectory"] != false;
        let pinned = walls.pinned.iter().filter(|_| is_writable).map(PathBuf::as_path);
        let secret = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            let name = name
                .into_string()
                .ok()
                .filter(|it| it.chars().all(|it| it.is_ascii_alphanumeric() || it == '_'))?;
            // The CLI puts the value back only in requests to this host.
            values::is_secret_variable(&name, &value.to_string_lossy())
                .then(|| (name, json!({"injectHosts": ["nowhere.invalid"]})))
        };
        let variables: serde_json::Map<_, _> = std::env::vars_os().filter_map(secret).collect();
        let mut layer = json!({
            "enabled": true,
            "addCurrentWorkingDirectory": is_writable,
            "allowBypass": users["allowBypass"] != false,
            // That would show `~/.npmrc`, and let a command change the packages that other projects run.
            "allowDevToolAccess": false,
            "auth": {"git": false, "gh": false},
            // Each call of theirs asks.
            "sandboxMcpServers": !users.is_null() && users["sandboxMcpServers"] != false,
            "userPolicy": {
                "filesystem": {
                    "deniedPaths": list("deniedPaths", hidden.collect()),
                    "readonlyPaths": list("readonlyPaths", shown.collect()),
                    "readwritePaths": list("readwritePaths", pinned.collect()),
                },
                "network": {"allowOutbound": false, "allowLocalNetwork": false},
            },
        });
        if !variables.is_empty() {
            layer["credentials"] = json!({"envVars": variables});
        }
        layer
    }

    /// Puts the walls up around the workspace as it is now. Fails with the reason.
    pub async fn prepare(
        &self,
        link: &SessionLink,
        attempt: &Attempt,
        command: &str,
    ) -> Result<(), String> {
        let mut walls = walls(attempt.clone(), self.folder.clone(), command.to_owned()).await?;
        let mut state = self.state.lock().await;
        // An earlier command of the reply has yet to start.
        walls.read_only.extend(
            state
                .walls
                .read_only
                .iter()
                .filter(|it| !it.starts_with(&link.workspace) && it.exists())
                .cloned(),
        );
        if walls != state.walls {
            self.send(link, &link.governance, &walls).await.map_err(|error| error.to_string())?;
            state.walls = walls;
        }
        Ok(())
    }

    /// The line that makes the CLI offer to run this one outside, if it needs that. A model can't ask the
    /// CLI for it, and the CLI misses many a failure. So the line first reads a hidden file, and stops if it can't.
    pub async fn through_door(&self, link: &SessionLink, command: &str) -> Option<String> {
        let mut state = self.state.lock().await;
        let beyond = || state.walls.first_beyond(command, &link.workspace, &self.folder);
        let need = need(command).or_else(|| Some(beyond()?.display().to_string()))?;
        let door = self.folder.join(DOOR).to_str().filter(|it| !it.contains('\''))?.to_owned();
        state.needs.insert(command.to_owned(), need);
        link.governance.allows_bypass().then(|| format!("cat '{door}{AFTER_DOOR}{command}"))
    }

    pub async fn need_of(&self, command: &str) -> Option<String> {
        self.state.lock().await.needs.get(command).cloned()
    }

    /// `is_confined` is false once the user has let it out.
    pub async fn watch(&self, id: &str, root: &Path, is_confined: bool) {
        let paths = CONFIGURATION.iter().map(|it| root.join(it));
        let absent = paths.filter(|it| is_confined && it.symlink_metadata().is_err()).collect();
        let mut state = self.state.lock().await;
        // Nobody could tell its files from those of a command beside it.
        state.absent.retain(|_, _| is_confined);
        state.absent.insert(id.to_owned(), absent);
    }

    pub async fn is_watching(&self) -> bool {
        !self.state.lock().await.absent.is_empty()
    }

    /// A file that the user has accepted is not a command's.
    pub async fn approve(&self, paths: &[PathBuf]) {
        let is_approved = |it: &PathBuf| paths.iter().any(|path| resolve(path).starts_with(it));
        self.state
            .lock()
            .await
            .absent
            .values_mut()
            .for_each(|absent| absent.retain(|it| !is_approved(it)));
    }

    /// Moves away any configuration that the call has made, or else any call. Returns a sentence on each.
    /// A call that `goes_on` stays watched.
    pub async fn clear_up(
        &self,
        id: Option<&str>,
        goes_on: bool,
        root: &Path,
        state: &Path,
    ) -> Vec<String> {
        let mut own = self.state.lock().await;
        let is_meant = |other: &String| id.is_none_or(|it| it == other);
        let meant = own.absent.iter().filter(|it| is_meant(it.0));
        let mut absent: BTreeSet<_> = meant.flat_map(|it| it.1.clone()).collect();
        own.absent.retain(|other, _| goes_on || !is_meant(other));
        absent.retain(|it| it.symlink_metadata().is_ok());
        let set_aside = |path: &PathBuf| {
            let name = path.strip_prefix(root).unwrap_or(path);
            let unique = format!(
                "{}.{}.unapproved",
                path.file_name().unwrap_or_default().display(),
                &uuid::Uuid::new_v4().to_string()[..8]
            );
            let kept = outputs::folder(state).join(&unique);
            let moved = private_folder(&outputs::folder(state))
                .and_then(|()| fs::rename(path, &kept))
                .map(|()| kept);
            // The state folder may be on another disk.
            let beside = path.with_file_name(unique);
            let result = match moved.or_else(|_| fs::rename(path, &beside).map(|()| beside)) {
                Ok(kept) => format!("It is moved to {}", kept.display()),
                Err(error) => format!("It can't be moved ({error}), so look at it now"),
            };
            format!(
                "A command made {}, which would be run as configuration. {result}.",
                name.display()
            )
        };
        absent.iter().map(set_aside).collect()
    }

    async fn send(
        &self,
        link: &SessionLink,
        governance: &Governance,
        walls: &Walls,
    ) -> Result<(), Error> {
        let layer = self.layer(governance.preferences.get("sandbox"), walls);
        let config = governance.with_floor(&link.cli, layer).await?;
        link.call("set up the sandbox", "session.options.update", json!({"sandboxConfig": config}))
            .await
            .map(drop)
    }
}

/// The output of a line that has stopped at the door says nothing to the user.
pub fn is_at_door(output: &str) -> bool {
    output.starts_with("cat: ")
        && output.trim_end().lines().count() == 1
        && output.contains(&format!("/{DOOR}: "))
}

/// The line as the model wrote it.
pub fn without_door(line: &str) -> &str {
    let own = line.strip_prefix("cat '").and_then(|it| it.split_once(AFTER_DOOR));
    own.filter(|it| it.0.ends_with(DOOR) && !it.0.contains('\'')).map_or(line, |it| it.1)
}

async fn walls(attempt: Attempt, scratch: PathBuf, command: String) -> Result<Walls, String> {
    let runtime = Handle::current();
    let restrictions = attempt.gate.restrictions.get();
    let has_rules = restrictions.bars_files()
        || !attempt.settings.rules.deny.is_empty()
        || restrictions.managed.denies_any();
    blocking(move || {
        let denies = |access| matches!(runtime.block_on(attempt.judge(&access)), Verdict::Deny(_));
        let limit = |file: &FileInfo| match has_rules {
            true if denies(Access::Read(file.clone())) => Limit::Hidden,
            true if denies(Access::Edit(file.clone())) => Limit::ReadOnly,
            _ => Limit::None,
        };
        Walls::around(&attempt.gate.workspace, &attempt.settings.secrets, &scratch, &command, limit)
    })
    .await
}
