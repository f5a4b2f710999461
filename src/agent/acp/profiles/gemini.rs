//! Gemini CLI. A policy file makes it ask before every call that it may make
//! at all, and then our own policy decides.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::process::Command;

use super::{GENERIC, Profile, Search, ShellHook, Shown};
use crate::domain::Mode;
use crate::platform::os;

pub const PROFILE: Profile = Profile {
    name: "gemini",
    reported_name: "gemini-cli",
    command: &["gemini", "--acp"],
    title: "Gemini CLI",
    package: "@google/gemini-cli",
    tools: &TOOLS,
    bind,
    hook_shell,
    briefing,
    tool_name,
    command_folder,
    search: |call| search(tool_name(call)?, call["title"].as_str()?),
    refused_path,
    is_internal,
    sends_whole_thoughts: true,
    // Some install extensions or change settings, with no request.
    has_commands: false,
    ..GENERIC
};

/// Those that the policy lets it ask for.
const TOOLS: [&str; 9] = [
    "read_file",
    "list_directory",
    "glob",
    "grep_search",
    "replace",
    "write_file",
    "run_shell_command",
    "web_fetch",
    "google_web_search",
];

const POLICY: &str = r#"
# A subagent's calls, for one, would not reach us.
[[rule]]
toolName = "*"
decision = "deny"
priority = 990

[[rule]]
toolName = ["read_file", "list_directory", "glob", "grep_search", "replace", "write_file", "google_web_search"]
decision = "ask_user"
priority = 995

# Under a rule with no pattern, Gemini runs what it thinks safe, such as `cat`, without asking.
[[rule]]
toolName = "run_shell_command"
argsPattern = "command"
decision = "ask_user"
priority = 995

# Nothing that we can send would stop it.
[[rule]]
toolName = "run_shell_command"
argsPattern = '\x00"is_background":true'
decision = "deny"
priority = 996

# The request shows no more than this of the prompt, which holds the URL.
[[rule]]
toolName = "web_fetch"
argsPattern = '\x00"prompt":"[^"\\]{0,100}"'
decision = "ask_user"
priority = 995

[[rule]]
toolName = "web_fetch"
argsPattern = "prompt"
decision = "deny"
priority = 994
"#;

fn bind(command: &mut Command) -> Result<Option<NamedTempFile>, String> {
    // An administrator's policies make Gemini ignore ours.
    let folder = os::system_settings_folder("gemini-cli", "GeminiCli").join("policies");
    let mut system = std::fs::read_dir(&folder).into_iter().flatten().flatten();
    if system.any(|it| it.path().extension().is_some_and(|it| it == "toml")) {
        return Err(format!("{} holds policies, so Gemini would ignore ours", folder.display()));
    }
    let file = tempfile::Builder::new().prefix("copilot-ask-").suffix(".toml").tempfile();
    let file = file.and_then(|mut file| file.write_all(POLICY.as_bytes()).map(|()| file));
    let file = file.map_err(|error| format!("its policy file can't be written ({error})"))?;
    if file.path().to_string_lossy().contains(',') {
        return Err(
            "the temporary folder has a comma in its path, where Gemini would split it".to_owned()
        );
    }
    command.arg("--admin-policy").arg(file.path());
    command.args(["--extensions", "none", "--allowed-mcp-server-names", "none"]);
    // Trust would run the repository's hooks, and a sandbox would hide the policy file.
    command.envs([("GEMINI_CLI_TRUST_WORKSPACE", "false"), ("GEMINI_RESTRICTED_MODE", "true")]);
    command.envs([("GEMINI_SANDBOX", "false"), ("GEMINI_CLI_NO_RELAUNCH", "true")]);
    // It would add folders to the workspace.
    command.env_remove("GEMINI_CLI_IDE_WORKSPACE_PATH");
    Ok(Some(file))
}

/// It looks for `bash` on the `PATH`, and may drop every other variable.
fn hook_shell(script: &Path) -> Option<ShellHook> {
    let path = std::env::var_os("PATH")?;
    let folders =
        script.parent().map(PathBuf::from).into_iter().chain(std::env::split_paths(&path));
    let script = r#"here=${0%/*}: && PATH=${PATH%%"$here"*}${PATH#*"$here"}
# Gemini's own programs, such as git, may be scripts.
[ "$1" = -c ] || exec "$BASH" "$@"
set -- "$BASH" "$@""#;
    let variable = ("PATH", std::env::join_paths(folders).ok()?);
    Some(ShellHook { variable, script: script.to_owned() })
}

fn briefing(mode: Mode) -> &'static str {
    match mode {
        Mode::Passive | Mode::Read => super::briefing(mode),
        Mode::Agent | Mode::Auto => {
            "The user is in Neovim, in agent mode: they can review each edit, and approve each \
             command. Reads, searches and commands see only the disk. An edit to a file with \
             unsaved changes stays unsaved, so a read will not show it: do not repeat it. If an \
             edit fails with no clear cause, the user has changed it, so end your turn. Run no \
             command in the background, and keep a prompt for web_fetch to one line of 100 \
             characters with no quotes. Do not work around a denial."
        }
    }
}

/// Only the start of a call's id has it.
fn tool_name(call: &Value) -> Option<&str> {
    Some(call["toolCallId"].as_str()?.split_once("__")?.0)
}

/// Gemini says "[in DIR] (why)".
fn command_folder(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("[in ")?;
    Some(rest.split_once("] ").map_or(rest.trim_end_matches(']'), |it| it.0))
}

/// Only the title tells where a search looks. The pattern is in the title too and can add false folders,
/// but can't hide the true one.
fn search(tool: &str, title: &str) -> Option<Search> {
    let shows = match tool {
        "list_directory" => Shown::Entries,
        "glob" => Shown::Names,
        "grep_search" => Shown::Text,
        _ => return None,
    };
    let everywhere = title.ends_with(" across all workspace directories").then_some("..");
    let listed = (shows == Shown::Entries).then_some(title);
    let folders = title.split(" within ").skip(1).chain(everywhere).chain(listed);
    Some(Search { folders: folders.map(PathBuf::from).collect(), shows })
}

/// Gemini also replays its own set-up and its calls as text.
fn is_internal(text: &str) -> bool {
    ["<session_context>", "[Function "].iter().any(|it| text.trim_start().starts_with(it))
}

fn refused_path(output: &str) -> Option<&Path> {
    let rest = output.strip_prefix("Path not in workspace: Attempted path \"")?;
    Some(rest.split_once("\" resolves outside")?.0.as_ref())
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_pattern_hides_the_folder_of_a_search(pattern in r"( within|\./|[' a]){0,6}", folder in r"\.\./[a-z]{1,4}") {
            let title = format!("'{pattern}' within {folder}");
            assert!(search("grep_search", &title).unwrap().folders.contains(&folder.into()));
        }

        #[test]
        fn a_commands_folder_is_read_whatever_its_reason_says(folder in r"[a-zé./\[]{1,8}( [a-z])?", why in r"( \((\[in x\] |[a\]é ]){0,4}\))?") {
            assert_eq!(command_folder(&format!("[in {folder}]{why}")), Some(&*folder));
        }
    }
}
