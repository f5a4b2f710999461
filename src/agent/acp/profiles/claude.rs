//! Claude Code. A session's own settings make it ask before every call, and then our policy decides.

use std::env;
use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};

use super::{AtRefusal, GENERIC, Profile, Search, SessionBinding, ShellHook, Shown, briefing};
use crate::agent::acp::calls::PathMap;
use crate::agent::acp::edits::on_disk;
use crate::domain::{Edit, FileEdit};
use crate::platform::text::read_text_file;
use crate::policy::shell::literal;

pub const PROFILE: Profile = Profile {
    name: "claude",
    reported_name: "@agentclientprotocol/claude-agent-acp",
    command: &["claude-agent-acp"],
    title: "Claude Code",
    package: "@agentclientprotocol/claude-agent-acp",
    tools: &TOOLS,
    bind: |_| Ok(None),
    hook_shell,
    session: Some(SessionBinding { meta, mode: "default" }),
    briefing,
    tool_name: |call| call["_meta"]["claudeCode"]["toolName"].as_str(),
    search,
    edits,
    at_refusal: AtRefusal::BlamesUser,
    ..GENERIC
};

const TOOLS: [&str; 8] = ["Read", "Grep", "Glob", "Edit", "Write", "Bash", "WebFetch", "WebSearch"];
/// They keep its plan, and come as no call.
const PLANNING: [&str; 4] = ["TaskCreate", "TaskUpdate", "TaskGet", "TaskList"];

fn meta(hook: Option<&ShellHook>) -> Value {
    let variables: Value =
        hook.iter().map(|it| (it.variable.0, it.variable.1.to_string_lossy())).collect();
    let tools = [&TOOLS[..], &PLANNING].concat();
    json!({"claudeCode": {"options": {
        "tools": tools,
        // A repository's settings can run commands.
        "settingSources": ["user"],
        "strictMcpConfig": true,
        // A rule to ask wins over one that allows.
        "settings": {
            "permissions": {"ask": TOOLS},
            "disableAllHooks": true,
            // Those in the user's settings would win over the process's.
            "env": variables,
            "sandbox": {"autoAllowBashIfSandboxed": false},
        },
        "env": {
            // It would read each `@path` in the text that we attach.
            "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            // A rule for a command takes it to run in the workspace's root.
            "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",
        },
    }}})
}

fn hook_shell(script: &Path) -> Option<ShellHook> {
    const PREFIX: &str = "CLAUDE_CODE_SHELL_PREFIX";
    let folder = env::var_os("CLAUDE_CONFIG_DIR")
        .map(PathBuf::from)
        .or(env::home_dir().map(|it| it.join(".claude")));
    let settings = folder.and_then(|it| read_text_file(&it.join("settings.json"), 1 << 20).ok());
    let settings: Value = settings.and_then(|it| it.parse().ok()).unwrap_or_default();
    let own = settings["env"][PREFIX].as_str().map(String::from).or(env::var(PREFIX).ok());
    let own = own.unwrap_or_default();
    // As Claude Code reads it: a program, and any options from the last dash on.
    let (program, options) = own.split_at(own.rfind(" -").unwrap_or(own.len()));
    let runner =
        if own.is_empty() { r#""$SHELL" -c"#.to_owned() } else { literal(program) + options };
    Some(ShellHook {
        variable: (PREFIX, format!("{} -c", script.display()).into()),
        script: format!(r#"{PREFIX}={}; set -- {runner} "$2""#, literal(&own)),
    })
}

fn search(call: &Value) -> Option<Search> {
    let input = &call["rawInput"];
    let title = call["title"].as_str().filter(|_| call["kind"] == "search")?;
    let shows = if title.starts_with("Find") { Shown::Names } else { Shown::Text };
    let leaves = |it: &&str| {
        it.starts_with('~')
            || it.contains("..")
            || Path::new(it).components().next() == Some(Component::RootDir)
    };
    let folder = input["path"].as_str().map(|it| if it.starts_with('~') { "/" } else { it });
    let pattern = input["pattern"].as_str().filter(|_| shows == Shown::Names).filter(leaves);
    // Only the start of an absolute pattern tells where it looks.
    let reach = pattern.map(|it| match it.starts_with('/') && !it.contains("..") {
        true => it
            .split(['*', '?', '[', '{'])
            .next()
            .and_then(|it| Some(it.rsplit_once('/')?.0))
            .filter(|it| !it.is_empty())
            .unwrap_or("/"),
        false => "/",
    });
    Some(Search { folders: folder.into_iter().chain(reach).map(PathBuf::from).collect(), shows })
}

/// Its diff for `replace_all` shows the text once.
fn edits(call: &Value, paths: &PathMap) -> Option<Vec<FileEdit>> {
    let input = Some(&call["rawInput"]).filter(|it| it["replace_all"] == true)?;
    let path = paths.to_local(input["file_path"].as_str()?.as_ref());
    let base = on_disk(&path)?.replace("\r\n", "\n");
    let old = input["old_string"].as_str().filter(|it| !it.is_empty() && base.contains(it))?;
    let text = base.replace(old, input["new_string"].as_str()?);
    Some(vec![FileEdit { path, edit: Edit::Rewrite { base: Some(base), text }, move_to: None }])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_names_every_folder_that_it_reaches() {
        for (title, input, folders) in [
            ("grep", json!({"pattern": "/etc/.."}), &[][..]),
            ("grep", json!({"pattern": "x", "path": "~/notes"}), &["/"]),
            ("Find", json!({"pattern": "**/*.rs", "path": "src"}), &["src"]),
            ("Find", json!({"pattern": "/work/src/a*.rs"}), &["/work/src"]),
            ("Find", json!({"pattern": "/*"}), &["/"]),
            ("Find", json!({"pattern": "{..,a}/*", "path": "src"}), &["src", "/"]),
        ] {
            let found = search(&json!({"kind": "search", "title": title, "rawInput": input}));
            assert_eq!(
                found.unwrap().folders,
                folders.iter().map(PathBuf::from).collect::<Vec<_>>()
            );
        }
    }
}
