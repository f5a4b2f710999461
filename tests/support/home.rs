//! A throwaway home with a git workspace, a scripted model, and nothing of the user's.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

use super::model::{Model, text};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Home {
    pub path: PathBuf,
    pub workspace: PathBuf,
    pub model: Model,
    pub environment: BTreeMap<&'static str, String>,
    _folder: tempfile::TempDir,
}

impl Home {
    pub fn new() -> Self {
        Home::with_model(Model::start(|_| vec![text("ok")]))
    }

    pub fn with_model(model: Model) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().canonicalize().unwrap();
        let mut environment = BTreeMap::from([
            ("PATH", format!("{ROOT}/.tools/bin:{}", std::env::var("PATH").unwrap())),
            ("HOME", path.display().to_string()),
            ("LANG", "C.UTF-8".to_owned()),
            // The CLI unpacks over 200 MB here, so all homes share it.
            ("XDG_CACHE_HOME", format!("{ROOT}/target/tmp/cache")),
        ]);
        environment.extend(model.environment());
        let home = Home { workspace: path.join("work"), path, model, environment, _folder: folder };
        fs::create_dir(&home.workspace).unwrap();
        home.run("git", &["init", "-q"]);
        let quiet = r#"{"privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false},
            "general": {"enableAutoUpdate": false}}"#;
        home.write("../.gemini/settings.json", quiet);
        static UNPACK: Once = Once::new();
        UNPACK.call_once(|| drop(home.run("copilot", &["--no-auto-update", "help"])));
        home
    }

    /// With no provider, the CLI asks for a login.
    pub fn signed_out() -> Self {
        let mut home = Home::new();
        home.environment.retain(|name, _| !name.starts_with("COPILOT_"));
        home
    }

    pub fn commit_all(&self) {
        self.run("git", &["add", "-A"]);
        self.run(
            "git",
            &["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm", "All"],
        );
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.environment).current_dir(&self.workspace);
        command
    }

    pub fn run(&self, program: &str, arguments: &[&str]) -> String {
        let output = self.command(program).args(arguments).output();
        let output = output.unwrap_or_else(|error| panic!("{program}: {error}. Use `make test`."));
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Writes a file relative to the workspace. `../` is the home.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.workspace.join(path);
        let is_for_cli = path.iter().any(|it| it == ".copilot");
        assert!(
            !(is_for_cli && self.environment.contains_key("SHARED_CLI_PORT")),
            "the shared CLI won't read that"
        );
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn link(&self, name: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.workspace.join(name)).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.workspace.join(path)).unwrap()
    }

    pub fn has(&self, path: &str) -> bool {
        self.workspace.join(path).exists()
    }
}
