//! What we know of particular agents, beyond the protocol. Each has one file here.

mod gemini;

use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::process::Command;

use crate::config::AgentDefinition;
use crate::domain::Mode;

pub const PREDEFINED: [&Profile; 1] = [&gemini::PROFILE];

pub struct Profile {
    /// As in `/agent NAME`.
    pub name: &'static str,
    /// What it calls itself in its reply to `initialize`.
    pub reported_name: &'static str,
    pub command: &'static [&'static str],
    /// How `:checkhealth` names it, and the command that installs it.
    #[cfg_attr(not(test), expect(dead_code, reason = "only the generated Lua has it"))]
    pub package: (&'static str, &'static str),
    /// The tools that it may call.
    pub tools: &'static [&'static str],
    /// Whether these words start it on this machine.
    pub is_command: fn(&[String]) -> bool,
    /// Makes it ask before every call. The file must last as long as the process. Fails with the reason.
    pub bind: fn(&mut Command) -> Result<NamedTempFile, String>,
    /// What the model is told of the mode.
    pub briefing: fn(Mode) -> &'static str,
    /// The name of a call's tool, for which the protocol has no field.
    pub tool_name: fn(&Value) -> Option<&str>,
    /// Where a command runs, by the text of its call.
    pub command_folder: fn(&str) -> Option<&str>,
    /// What a call may show, by its tool and title, if it is a search that can't leave a file out.
    pub search: fn(&str, &str) -> Option<Search>,
    /// The path in its own refusal of a file, which comes with no request.
    pub refused_path: fn(&str) -> Option<&Path>,
    /// Whether a text of a loaded session is its own set-up, and no part of the conversation.
    pub is_internal: fn(&str) -> bool,
    /// Each chunk of reasoning is a whole thought, which needs a line of its own.
    pub sends_whole_thoughts: bool,
    /// What the user is told when it writes a file by itself, although it is bound.
    pub own_write_warning: Option<&'static str>,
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
    package: ("", ""),
    tools: &[],
    is_command: |_| false,
    bind: |_| Err("it can run tools without asking".to_owned()),
    briefing: |_| "",
    tool_name: |_| None,
    command_folder: |_| None,
    search: |_, _| None,
    refused_path: |_| None,
    is_internal: |_| false,
    sends_whole_thoughts: false,
    own_write_warning: None,
};

pub fn named(name: &str) -> Option<&'static Profile> {
    PREDEFINED.into_iter().find(|it| it.name == name)
}

pub fn by_reported_name(name: &Value) -> Option<&'static Profile> {
    PREDEFINED.into_iter().find(|it| name == it.reported_name)
}

pub fn by_command(words: &[String]) -> &'static Profile {
    PREDEFINED.into_iter().find(|it| (it.is_command)(words)).unwrap_or(&GENERIC)
}

impl Profile {
    pub fn definition(&self) -> AgentDefinition {
        let cmd = self.command.iter().map(|word| word.to_string()).collect();
        AgentDefinition { cmd, ..AgentDefinition::default() }
    }
}
