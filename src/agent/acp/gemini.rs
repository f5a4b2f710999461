//! How Gemini CLI is bound to our modes: a policy file makes it ask before every call that it may make
//! at all, and then our own policy decides.

use std::io::Write;
use std::path::Path;

use tempfile::NamedTempFile;
use tokio::process::Command;

use crate::policy::Mode;

/// `NAME` of the agent in its reply to `initialize`.
pub const NAME: &str = "gemini-cli";

/// Those that the policy lets it ask for.
pub const TOOLS: [&str; 9] = [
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

pub const WROTE_ITSELF: &str = "Gemini writes this file itself, so /undo can't revert it. It does so \
     where its `workspace` path has a symlink: give the real path.";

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

/// Where an administrator's policies make Gemini ignore ours.
const SYSTEM_POLICIES: &str = match () {
    _ if cfg!(windows) => r"C:\ProgramData\gemini-cli\policies",
    _ if cfg!(target_os = "macos") => "/Library/Application Support/GeminiCli/policies",
    _ => "/etc/gemini-cli/policies",
};

/// Only where it runs on this machine: through `docker` or `ssh` it would not find the policy file,
/// and would say nothing of that.
pub fn is_command(words: &[String]) -> bool {
    let stem = |word: &String| {
        Path::new(word).file_stem().unwrap_or_default().to_string_lossy().into_owned()
    };
    let is_gemini =
        |word: &String| stem(word) == "gemini" || word.starts_with("@google/gemini-cli");
    let is_launcher = |word: &String| ["node", "npx", "bunx"].contains(&stem(word).as_str());
    let mut programs = words.iter().filter(|word| !word.starts_with('-'));
    programs.next().is_some_and(|first| {
        is_gemini(first) || is_launcher(first) && programs.next().is_some_and(is_gemini)
    })
}

/// Returns the policy file, which must last as long as the process. Fails with the reason.
pub fn bind(command: &mut Command) -> Result<NamedTempFile, String> {
    let mut system = std::fs::read_dir(SYSTEM_POLICIES).into_iter().flatten().flatten();
    if system.any(|it| it.path().extension().is_some_and(|it| it == "toml")) {
        return Err(format!("{SYSTEM_POLICIES} holds policies, so Gemini would ignore ours"));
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
    Ok(file)
}

/// What the model is told. Unlike ours, Gemini's tools read the disk.
pub fn briefing(mode: Mode) -> &'static str {
    match mode {
        Mode::Attached | Mode::Unmanaged => "",
        Mode::Passive => {
            "The user is in Neovim, in passive mode: tool calls are recorded and not run, so do \
             not retry them. Answer from the text in the conversation, show changes as fenced \
             code blocks, and ask the user for any file or command output that you need."
        }
        Mode::Read => {
            "The user is in Neovim, in read mode: you can read and search the workspace as it is \
             saved, but not its secret files. Edits and commands are recorded and not run, so do \
             not retry them. Show changes as fenced code blocks."
        }
        Mode::Agent => {
            "The user is in Neovim, in agent mode: they review each edit and approve each \
             command. Reads, searches and commands see only the disk. An edit to a file with \
             unsaved changes stays unsaved, so a read will not show it: do not repeat it. If an \
             edit fails with no clear cause, the user has changed it, so end your turn. Run no \
             command in the background, and keep a prompt for web_fetch to one line of 100 \
             characters with no quotes. Do not work around a denial."
        }
    }
}

/// Where a search looks, which only its title tells. The pattern is in the title too and can add
/// false folders, but can't hide the true one.
pub fn searched_folders<'a>(tool: &str, title: &'a str) -> impl Iterator<Item = &'a str> {
    let everywhere = title.ends_with(" across all workspace directories").then_some("..");
    let listed = (tool == "list_directory").then_some(title);
    title.split(" within ").skip(1).chain(everywhere).chain(listed)
}

/// The path in Gemini's own refusal of a file, which comes with no request.
pub fn refused_path(output: &str) -> Option<&Path> {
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
            assert!(searched_folders("grep_search", &title).any(|it| it == folder));
        }
    }
}
