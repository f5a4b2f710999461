//! Custom agents, and the hooks and MCP servers of a repository, which need the user's trust.
//! We read and pass them on ourselves: the CLI's own discovery would also start its plugins,
//! extensions and language servers.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use copilot_sdk::{CustomAgentConfig, IndexMap, McpServerConfig};
use serde_json::{Value, json};

use super::hooks::Snapshot;
use super::process::Cli;
use crate::agent::SessionSpec;
use crate::approval::ask_for_trust;
use crate::context::without_front_matter;
use crate::domain::{Lifetime, visible};
use crate::platform::paths::display_path;
use crate::platform::tasks::blocking;
use crate::platform::text;
use crate::policy::shell;
use crate::store::trust::FilesToTrust;

const HOOK_FOLDER: &str = ".github/hooks";
const SETTINGS_FILES: [&str; 4] = [
    ".github/copilot/settings.json",
    ".github/copilot/settings.local.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
];
const AGENT_FOLDERS: [&str; 2] = [".github/agents", ".claude/agents"];
const SERVER_FILES: [&str; 2] = [".github/mcp.json", ".mcp.json"];
const MAX_FILES: usize = 200;
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The hash of the files to trust, and whether they can't be shown whole.
pub type Fingerprint = (String, bool);

#[derive(Default)]
pub struct Extensions {
    to_trust: FilesToTrust,
    /// The `hooks` of each file that has any.
    hooks: Vec<Value>,
    disables_hooks: bool,
    /// The files that they may run, and their contents.
    scripts: Vec<(String, Vec<u8>)>,
    /// Why those files can't be shown whole, and so can't be trusted.
    flaw: Option<String>,
    pub servers: IndexMap<String, McpServerConfig>,
    pub agents: Vec<CustomAgentConfig>,
    /// The names of those agents that the repository defines.
    repository_agents: Vec<String>,
    /// Of the trusted hooks.
    pub snapshot: Option<Snapshot>,
    pub warnings: Vec<String>,
}

impl Extensions {
    /// What the session may have in its mode. In agent mode this may wait for the user.
    pub async fn load(cli: &Cli, spec: &SessionSpec) -> Self {
        let mut found = Extensions::find(Some(cli), spec).await;
        let heading = "Trust this repository, and let it run";
        while spec.is_in_agent_mode() && found.flaw.is_none() && !found.to_trust.files.is_empty() {
            let trust = ask_for_trust(
                heading,
                &found.to_trust,
                Lifetime::AgentMode,
                &spec.gate.workspace,
                &spec.events,
            );
            if trust.await.is_err() {
                break;
            }
            // They may have changed while the user read.
            let again = Extensions::find(Some(cli), spec).await;
            if again.fingerprint(spec) != found.fingerprint(spec) {
                found = again;
                continue;
            }
            found = found.after(spec, Extensions::take_snapshot).await;
            if found.flaw.is_none() {
                return found;
            }
        }
        found.warnings.extend(
            found
                .flaw
                .as_ref()
                .map(|flaw| format!("This repository's hooks and MCP servers don't run: {flaw}.")),
        );
        found.servers.clear();
        for agent in &mut found.agents {
            if !spec.is_in_agent_mode() || found.repository_agents.contains(&agent.name) {
                agent.hooks = None;
                agent.mcp_servers = None;
            }
        }
        found
    }

    fn take_snapshot(&mut self, spec: &SessionSpec) {
        if let Err(error) = self.copy_hooks(spec) {
            self.flaw =
                Some(format!("they can't be copied to {} ({error})", spec.state().display()));
        }
    }

    fn copy_hooks(&mut self, spec: &SessionSpec) -> std::io::Result<()> {
        let snapshot = Snapshot::new(spec.state(), spec.root(), &self.scripts)?;
        snapshot.write(if self.disables_hooks { &[] } else { &self.hooks })?;
        for agent in self.agents.iter_mut().filter(|it| self.repository_agents.contains(&it.name)) {
            agent.hooks = serde_json::from_value(snapshot.guarded(json!(agent.hooks)))?;
        }
        self.snapshot = Some(snapshot);
        Ok(())
    }

    /// Each prompt waits for this, so the CLI is asked for agents only if the repository may have any.
    pub async fn have_changed(cli: &Cli, spec: &SessionSpec, before: &Fingerprint) -> bool {
        let has_agents = AGENT_FOLDERS.iter().any(|it| spec.root().join(it).exists());
        let differs = async |cli| Extensions::find(cli, spec).await.fingerprint(spec) != *before;
        (has_agents || differs(None).await) && differs(Some(cli)).await
    }

    async fn find(cli: Option<&Cli>, spec: &SessionSpec) -> Self {
        let mut found = Extensions::default();
        if spec.is_in_agent_mode() {
            found = found.after(spec, |found, spec| found.add_files(spec.root())).await;
        }
        let request = json!({"projectPaths": [spec.root()]});
        let listed = match cli {
            Some(cli) => {
                cli.call("list custom agents", "agents.discover", request).await.unwrap_or_default()
            }
            None => Value::Null,
        };
        for agent in listed["agents"].as_array().into_iter().flatten() {
            if let Err(problem) = found.add_agent(agent.clone(), spec).await {
                found
                    .warnings
                    .push(format!("The custom agent {} is left out: {problem}.", agent["name"]));
            }
        }
        if spec.is_in_agent_mode() {
            found = found.after(spec, |found, spec| found.add_named_scripts(spec.root())).await;
        }
        found
    }

    /// For a step that reads or writes files.
    async fn after(mut self, spec: &SessionSpec, step: fn(&mut Self, &SessionSpec)) -> Self {
        let spec = spec.clone();
        blocking(move || {
            step(&mut self, &spec);
            self
        })
        .await
    }

    /// The workspace's files that a hook's command names, wherever they are.
    fn add_named_scripts(&mut self, workspace: &Path) {
        let of_agents = self
            .agents
            .iter()
            .filter(|it| self.repository_agents.contains(&it.name))
            .map(|it| json!(it.hooks));
        let hooks: Vec<_> = self.hooks.iter().cloned().chain(of_agents).collect();
        for path in hooks.iter().flat_map(|it| named_files(it, workspace)).collect::<BTreeSet<_>>()
        {
            let name = display_path(&path, workspace).replace('\\', "/");
            if path.starts_with(workspace)
                && self.to_trust.files.iter().all(|it| it.0 != name)
                && let Err(problem) = read(&path).map(|bytes| self.add_script(&name, bytes))
            {
                self.flaw = Some(format!("{name} {problem}"));
            }
        }
    }

    fn add_script(&mut self, name: &str, content: Vec<u8>) {
        self.to_trust.summary.push(visible(&format!("{name}: a file that hooks may run")));
        self.to_trust.files.push((name.to_owned(), content.clone()));
        self.scripts.push((name.to_owned(), content));
    }

    pub fn fingerprint(&self, spec: &SessionSpec) -> Fingerprint {
        (self.to_trust.fingerprint(spec.root()), self.flaw.is_some())
    }

    fn add_files(&mut self, workspace: &Path) {
        let mut walk = ignore::WalkBuilder::new(workspace.join(HOOK_FOLDER));
        let walk =
            walk.standard_filters(false).follow_links(true).sort_by_file_path(Path::cmp).build();
        let hooks: Vec<_> = walk.flatten().take(MAX_FILES + 1).map(|it| it.into_path()).collect();
        if hooks.len() > MAX_FILES {
            self.flaw = Some(format!("{HOOK_FOLDER} holds over {MAX_FILES} files"));
        }
        let named = SETTINGS_FILES.iter().chain(&SERVER_FILES).map(|name| workspace.join(name));
        for path in hooks.into_iter().chain(named).filter(|path| path.is_file()) {
            let name = display_path(&path, workspace).replace('\\', "/");
            if let Err(problem) = self.add_file(&name, &path) {
                self.flaw = Some(format!("{name} {problem}"));
            }
        }
    }

    fn add_file(&mut self, name: &str, path: &Path) -> Result<(), String> {
        let bytes = read(path)?;
        if !name.to_lowercase().ends_with(".json") {
            self.add_script(name, bytes);
            return Ok(());
        }
        let content: Value = super::preferences::parse(&text::decode(&bytes))
            .map_err(|error| format!("is not JSON ({error})"))?;
        if SERVER_FILES.contains(&name) {
            let servers = content.get("mcpServers").unwrap_or(&content);
            for (server, config) in servers.as_object().ok_or("lists no `mcpServers`")? {
                let config = server_config(config.clone())
                    .map_err(|error| format!("is wrong at `{server}` ({error})"))?;
                self.servers.insert(server.clone(), config);
            }
            self.add_to_trust(name, bytes, servers);
        } else if !SETTINGS_FILES.contains(&name) {
            self.hooks.extend(
                content.get("hooks").filter(|_| content["disableAllHooks"] != true).cloned(),
            );
            self.add_to_trust(name, bytes, content.get("hooks").unwrap_or(&content));
        } else {
            self.hooks.extend(content.get("hooks").cloned());
            self.disables_hooks |= content["disableAllHooks"] == true;
            let about_hooks = content
                .as_object()
                .into_iter()
                .flatten()
                .filter(|it| it.0.to_lowercase().contains("hook"));
            self.add_to_trust(
                name,
                bytes,
                &about_hooks.map(|(key, value)| (key.clone(), value.clone())).collect(),
            );
        }
        Ok(())
    }

    async fn add_agent(&mut self, mut agent: Value, spec: &SessionSpec) -> Result<(), String> {
        let Some(path) = agent["path"].as_str().map(|it| Path::new(it).to_owned()) else {
            return Ok(());
        };
        let is_users = agent["source"] == "user" || agent["source"] == "plugin";
        let folder = if is_users { path.ancestors().last().unwrap_or(&path) } else { spec.root() };
        let text = spec.gate.read(&path, folder, spec.settings().max_bytes).await?;
        agent["prompt"] = without_front_matter(&text)?.into();
        if agent["tools"] == json!(["*"]) {
            agent["tools"] = Value::Null;
        }
        let runs = json!([agent["hooks"], agent["mcpServers"]]);
        for config in agent["mcpServers"].as_object_mut().into_iter().flat_map(|it| it.values_mut())
        {
            *config = json!(server_config(config.take()).map_err(|error| error.to_string())?);
        }
        let agent: CustomAgentConfig =
            serde_json::from_value(agent).map_err(|error| error.to_string())?;
        if !is_users {
            self.add_to_trust(&display_path(&path, spec.root()), text.into_bytes(), &runs);
            self.repository_agents.push(agent.name.clone());
        }
        self.agents.push(agent);
        Ok(())
    }

    fn add_to_trust(&mut self, name: &str, content: Vec<u8>, runs: &Value) {
        let lines = describe("", runs);
        if !lines.is_empty() {
            self.to_trust
                .summary
                .extend(lines.iter().map(|line| visible(&format!("{name}: {line}"))));
            self.to_trust.files.push((name.to_owned(), content));
        }
    }
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let read = |file: fs::File| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes);
    let size =
        fs::File::open(path).and_then(read).map_err(|error| format!("can't be read ({error})"))?;
    if size as u64 > MAX_FILE_BYTES {
        Err(format!("is over {} MiB", MAX_FILE_BYTES >> 20))
    } else {
        Ok(bytes)
    }
}

/// Those that may be programs. A hook also names files that change all the time, such as its log.
fn named_files(hooks: &Value, workspace: &Path) -> Vec<PathBuf> {
    const SCRIPTS: [&str; 14] = [
        "sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "lua", "ps1", "cmd", "bat",
    ];
    let is_program = |path: &PathBuf| {
        let is_script = path.extension().is_some_and(|it| SCRIPTS.iter().any(|known| it == *known));
        path.is_file() && (is_script || read(path).is_ok_and(|it| it.starts_with(b"#!")))
    };
    match hooks {
        Value::String(line) => {
            let line = [
                "${CLAUDE_PROJECT_DIR}",
                "$CLAUDE_PROJECT_DIR",
                "$PWD",
                "$(git rev-parse --show-toplevel)",
            ]
            .iter()
            .fold(line.clone(), |line, root| line.replace(root, "."));
            // The first word of a command is a name too.
            let line = format!("x {}", line.replace(['\n', ';', '|', '&'], " "));
            shell::named_paths(&line, workspace)
                .into_iter()
                .filter(is_program)
                .map(|it| it.components().collect())
                .collect()
        }
        Value::Array(items) => items.iter().flat_map(|it| named_files(it, workspace)).collect(),
        Value::Object(fields) => {
            let folder = workspace.join(hooks["cwd"].as_str().unwrap_or_default());
            fields.values().flat_map(|it| named_files(it, &folder)).collect()
        }
        _ => Vec::new(),
    }
}

/// People leave out the type, and without `tools` the CLI would offer none.
fn server_config(mut config: Value) -> serde_json::Result<McpServerConfig> {
    if let Some(fields) = config.as_object_mut() {
        let kind = if fields.contains_key("command") { "stdio" } else { "http" };
        fields.entry("type").or_insert(kind.into());
        fields.entry("tools").or_insert(json!(["*"]));
    }
    serde_json::from_value(config)
}

/// A line for each hook or server, with every field that bears on what it does.
fn describe(label: &str, value: &Value) -> Vec<String> {
    const RUNS: [&str; 5] = ["command", "bash", "powershell", "exec", "url"];
    const HARMLESS: [&str; 6] = ["type", "tools", "timeout", "timeoutSec", "matcher", "comment"];
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(|item| describe(label, item)).collect(),
        Value::Object(fields) => {
            let fields =
                fields.iter().filter(|it| it.1.is_object() || !HARMLESS.contains(&it.0.as_str()));
            let Some(main) = RUNS.into_iter().find(|key| value[key].is_string()) else {
                let inner =
                    |key: &'_ str| if key == "hooks" { label.to_owned() } else { key.to_owned() };
                return fields.flat_map(|(key, value)| describe(&inner(key), value)).collect();
            };
            let rest: String = fields
                .filter(|it| it.0 != main)
                .map(|(key, value)| format!(", {key} {value}"))
                .collect();
            vec![format!("{label}: {}{rest}", value[main].as_str().unwrap_or_default())]
        }
        other => vec![format!("{label}: {other}")],
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Objects and lists around one that runs `evil`, with or without a command beside it.
    fn hooks() -> impl Strategy<Value = Value> {
        let runs = "command|bash|powershell|exec|url|args|env";
        let inner = runs.prop_map(|key| json!({key: "evil", "type": "command"}));
        inner.prop_recursive(4, 8, 2, move |inner| {
            prop_oneof![
                inner.clone().prop_map(|it| json!([null, it])),
                ("hooks|preToolUse|a\nb", inner.clone()).prop_map(|(key, it)| json!({key: it})),
                ("hooks|env|cwd", inner).prop_map(|(key, it)| json!({"bash": "a\nb", key: it})),
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_would_run_is_shown_however_it_is_nested(hooks in hooks()) {
            let mut found = Extensions::default();
            found.add_to_trust("a.json", Vec::new(), &hooks);
            let FilesToTrust { files, summary } = found.to_trust;
            prop_assert!(files.len() == 1 && summary.concat().contains("evil"));
            prop_assert!(summary.iter().all(|line| !line.contains('\n')));
        }
    }
}
