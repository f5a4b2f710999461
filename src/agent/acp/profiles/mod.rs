//! What we know of particular agents, beyond the protocol. Each has one file here.

mod claude;
mod codex;
mod gemini;
mod opencode;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::process::Command;

use super::calls::PathMap;
use crate::config::AgentDefinition;
use crate::domain::{FileEdit, Mode};

pub const PREDEFINED: [&Profile; 4] =
    [&claude::PROFILE, &codex::PROFILE, &gemini::PROFILE, &opencode::PROFILE];

pub struct Profile {
    /// As in `/agent NAME`.
    pub name: &'static str,
    /// What it calls itself in its reply to `initialize`.
    pub reported_name: &'static str,
    pub command: &'static [&'static str],
    /// As its makers write it.
    pub title: &'static str,
    /// On npm.
    pub package: &'static str,
    /// The tools that it may call.
    pub tools: &'static [&'static str],
    /// Makes it ask before every call. The file must last as long as the process. Fails with the reason.
    pub bind: fn(&mut Command) -> Result<Option<NamedTempFile>, String>,
    /// Makes it start each command through the script at this path. It blocks.
    pub hook_shell: fn(&Path) -> Option<ShellHook>,
    /// For an agent that is bound session by session, and so only if the user hasn't made it unmanaged.
    pub session: Option<SessionBinding>,
    /// What it may do unasked, if nothing binds it. The user is asked to accept that.
    pub terms: Option<&'static str>,
    /// What the model is told of the mode.
    pub briefing: fn(Mode) -> &'static str,
    /// The name of a call's tool, for which the protocol has no field.
    pub tool_name: fn(&Value) -> Option<&str>,
    /// Where a command runs, by the text of its call.
    pub command_folder: fn(&str) -> Option<&str>,
    /// What a call may show, if it is a search that can't leave a file out.
    pub search: fn(&Value) -> Option<Search>,
    /// What a call will write, where its diffs don't tell that exactly. It blocks.
    pub edits: fn(&Value, &PathMap) -> Option<Vec<FileEdit>>,
    /// The path in its own refusal of a file, which comes with no request.
    pub refused_path: fn(&str) -> Option<&Path>,
    /// Whether a text of a loaded session is its own set-up, and no part of the conversation.
    pub is_internal: fn(&str) -> bool,
    pub at_refusal: AtRefusal,
    /// The title of the calls that keep its to-do list, if it sends no plan.
    pub plan_tool: Option<&'static str>,
    /// Each chunk of reasoning is a whole thought, which needs a line of its own.
    pub sends_whole_thoughts: bool,
    /// Its slash commands are safe to offer.
    pub has_commands: bool,
}

/// What an agent does at a "no". Where we know, we also know that it keeps an interrupted turn's calls.
#[derive(Clone, Copy, PartialEq)]
pub enum AtRefusal {
    Unknown,
    /// It tells its model that the user refused.
    BlamesUser,
    EndsTurn,
}

pub struct ShellHook {
    /// For the agent's environment.
    pub variable: (&'static str, OsString),
    /// Bash that takes the variable back, and turns `-c LINE` into the words that the agent would have run.
    pub script: String,
}

pub struct SessionBinding {
    /// For `session/new` and `session/load`.
    pub meta: fn(Option<&ShellHook>) -> Value,
    /// The one of its own modes in which it asks.
    pub mode: &'static str,
}

pub struct Search {
    pub folders: Vec<PathBuf>,
    pub shows: Shown,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shown {
    /// The names in the folder itself.
    Entries,
    /// The names at any depth.
    Names,
    Text,
}

/// For an agent of which we know only the protocol.
pub const GENERIC: Profile = Profile {
    name: "",
    reported_name: "",
    command: &[],
    title: "",
    package: "",
    tools: &[],
    bind: |_| Err("it can run tools without asking".to_owned()),
    hook_shell: |_| None,
    session: None,
    terms: None,
    briefing: |_| "",
    tool_name: |_| None,
    command_folder: |_| None,
    search: |_| None,
    edits: |_, _| None,
    refused_path: |_| None,
    is_internal: |_| false,
    at_refusal: AtRefusal::Unknown,
    plan_tool: None,
    sends_whole_thoughts: false,
    has_commands: true,
};

pub fn named(name: &str) -> Option<&'static Profile> {
    PREDEFINED.into_iter().find(|it| it.name == name)
}

pub fn by_reported_name(name: &Value) -> Option<&'static Profile> {
    PREDEFINED.into_iter().find(|it| name == it.reported_name)
}

pub fn by_command(words: &[String]) -> &'static Profile {
    PREDEFINED.into_iter().find(|it| it.is_started_by(words)).unwrap_or(&GENERIC)
}

/// What the model of a bound agent is told. Unlike ours, its tools read the disk.
fn briefing(mode: Mode) -> &'static str {
    match mode {
        Mode::Passive => {
            "The user is in Neovim, in passive mode: tool calls are recorded and not run, so do \
             not retry them. A result that says that the user refused means only that. Answer \
             from the text in the conversation, show changes as fenced code blocks, and ask the \
             user for any file or command output that you need."
        }
        Mode::Read => {
            "The user is in Neovim, in read mode: you can read and search the workspace as it is \
             saved, but not its secret files. Edits and commands are recorded and not run, so do \
             not retry them. A result that says that the user refused means only that. Show changes \
             as fenced code blocks."
        }
        Mode::Agent | Mode::Auto => {
            "The user is in Neovim, in agent mode: they can review each edit, and approve each \
             command. Reads, searches and commands see only the disk. An edit to a file with \
             unsaved changes stays unsaved, so a read will not show it: do not repeat it. A refusal \
             may be the user's or that of a rule. Do not work around it."
        }
    }
}

/// The user's definition, which needs no command if the agent is predefined.
pub fn definition(name: &str, own: Option<&AgentDefinition>) -> Option<AgentDefinition> {
    let Some(profile) = named(name).filter(|_| own.is_none_or(|it| it.cmd.is_empty())) else {
        return own.cloned();
    };
    let cmd = profile.command.iter().map(|word| word.to_string()).collect();
    Some(AgentDefinition { cmd, ..own.cloned().unwrap_or_default() })
}

impl Profile {
    /// Only where it runs on this machine: through `docker` or `ssh` it would not find a policy file, and
    /// would say nothing of that.
    fn is_started_by(&self, words: &[String]) -> bool {
        let stem = |word: &String| {
            Path::new(word).file_stem().unwrap_or_default().to_string_lossy().into_owned()
        };
        let is_own =
            |word: &String| stem(word) == self.command[0] || word.starts_with(self.package);
        let is_launcher = |word: &String| ["node", "npx", "bunx"].contains(&stem(word).as_str());
        let mut programs = words.iter().filter(|word| !word.starts_with('-'));
        programs.next().is_some_and(|first| {
            is_own(first) || is_launcher(first) && programs.next().is_some_and(is_own)
        })
    }

    pub fn install_command(&self) -> String {
        format!("npm install -g {}", self.package)
    }
}
