//! What may run and what may be sent. No I/O happens here.

pub mod diffs;
mod exclusion;
mod managed;
mod rules;
mod sandbox;
mod secrets;
pub mod shell;
mod urls;
pub mod values;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use exclusion::Exclusions;
pub use managed::{Managed, Tool};
pub use rules::{Rule, Rules};
pub use sandbox::Sandbox;
pub use secrets::{Secrets, holds_private_key};
pub use urls::UrlPattern;

/// A turn is stopped after this many model replies in a row whose calls were all denied.
pub const MAX_DENIED_ROUNDS: u32 = 5;
/// Starts the reason for a denial that no answer can lift.
pub const BY_RULE: &str = "by the rule ";
/// The same, where the rule is not one of our options.
pub const BY_POLICY: &str = "by policy: ";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Passive,
    Read,
    Agent,
    /// In a terminal's session, where the terminal decides.
    #[value(skip)]
    #[serde(skip_deserializing)]
    Attached,
    /// With an agent that can run tools without asking. What it does ask is decided as in agent mode.
    #[value(skip)]
    #[serde(skip_deserializing)]
    Unmanaged,
}

/// What a call would do.
#[derive(Clone, Debug)]
pub enum Access {
    Read(File),
    Edit(File),
    Shell {
        command: String,
        /// Where it runs, if not in the workspace's root.
        directory: Option<String>,
        /// It would outlive the agent.
        detached: bool,
    },
    Url(String),
    Question,
    /// Keeps the to-do list, or follows a command that was allowed.
    Bookkeeping,
    /// An MCP tool, a tool of the user's, or anything that we don't know.
    Other,
}

#[derive(Clone, Debug)]
pub struct File {
    /// In full, as the model named it.
    pub path: PathBuf,
    /// With its symlinks resolved.
    pub real: PathBuf,
    pub workspace: PathBuf,
    pub secret: bool,
    /// It is not in the workspace, or in a part that holds the user's own files.
    pub outside: bool,
}

/// What the account's policies and the CLI's settings say of a call.
#[derive(Debug, PartialEq)]
pub enum Ruling {
    Free,
    /// As by an allow rule.
    Allowed,
    /// Only a person can allow it. `by_name` if a rule says so, and not just the lack of one.
    Reserved {
        by_name: bool,
    },
    Denied(String),
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Run,
    /// For an edit, this means a review.
    Ask,
    /// The same, where no rule, earlier answer or channel may stand in for the user.
    AskPerson {
        by_name: bool,
    },
    /// With the reason, for the user and the model.
    Deny(String),
}

impl Access {
    /// The addresses that it would reach, as far as it shows them.
    pub fn urls(&self) -> Vec<reqwest::Url> {
        match self {
            Access::Url(url) => Vec::from_iter(url.parse().or(format!("https://{url}").parse())),
            Access::Shell { command, .. } => shell::urls(command),
            _ => Vec::new(),
        }
    }
}

impl File {
    /// Why reading it needs consent, if it does.
    pub fn concern(&self) -> Option<&'static str> {
        (self.secret.then_some("it may hold secrets"))
            .or(self.outside.then_some("it is outside the workspace"))
    }
}

pub fn decide(mode: Mode, rules: &Rules, ruling: &Ruling, tool: &str, access: &Access) -> Verdict {
    match (ruling, by_mode_and_rules(mode, rules, tool, access)) {
        (Ruling::Denied(reason), _) => Verdict::Deny(format!("{BY_POLICY}{reason}")),
        (&Ruling::Reserved { by_name }, Verdict::Run | Verdict::Ask) => {
            Verdict::AskPerson { by_name }
        }
        (Ruling::Allowed, Verdict::Ask) => Verdict::Run,
        (_, verdict) => verdict,
    }
}

fn by_mode_and_rules(mode: Mode, rules: &Rules, tool: &str, access: &Access) -> Verdict {
    if let Some(rule) = rules.denying(tool, access) {
        return Verdict::Deny(format!("{BY_RULE}{rule}"));
    }
    let mode = if mode == Mode::Unmanaged { Mode::Agent } else { mode };
    match (mode, access) {
        (_, Access::Question) => Verdict::Run,
        (Mode::Read | Mode::Agent, Access::Read(file)) if file.concern().is_none() => Verdict::Run,
        (Mode::Read, Access::Read(file)) => Verdict::Deny(file.concern().unwrap_or("").to_owned()),
        (Mode::Passive | Mode::Read | Mode::Attached, _) => {
            Verdict::Deny(mode.limit().unwrap_or("").to_owned())
        }
        (Mode::Agent, Access::Bookkeeping) => Verdict::Run,
        (Mode::Agent, _) if rules.allow(tool, access) => Verdict::Run,
        _ => Verdict::Ask,
    }
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Mode::Passive => "passive",
            Mode::Read => "read",
            Mode::Agent => "agent",
            Mode::Attached => "attached",
            Mode::Unmanaged => "unmanaged",
        }
    }

    /// Why the user can't choose another mode, if they can't.
    pub fn lock(self) -> Option<&'static str> {
        match self {
            Mode::Attached => {
                Some("The terminal decides what runs in this chat. /detach leaves it.")
            }
            Mode::Unmanaged => {
                Some("This agent is unmanaged: it decides what it asks for, so it has no modes.")
            }
            Mode::Passive | Mode::Read | Mode::Agent => None,
        }
    }

    /// Why an agent's own tools can't run in this mode, unless they can.
    pub fn limit(self) -> Option<&'static str> {
        match self {
            Mode::Passive => Some("passive mode runs no tools"),
            Mode::Read => Some("read mode only reads"),
            Mode::Agent | Mode::Attached | Mode::Unmanaged => None,
        }
    }

    /// What the model is told at the start of a session, and when the mode denies a call.
    pub fn briefing(self) -> &'static str {
        match self {
            Mode::Attached | Mode::Unmanaged => "",
            Mode::Passive => {
                "The user is in Neovim, in passive mode: tool calls are recorded and not run, \
                 except for ask_user. Do not retry a call or try another tool. Answer from the \
                 text in the conversation, show changes as fenced code blocks, and ask the user \
                 for any file or command output that you need."
            }
            Mode::Read => {
                "The user is in Neovim, in read mode: you can read and search the workspace, \
                 unsaved text included, but not its secret files. Edits and commands are \
                 recorded and not run, so do not retry them. Show changes as fenced code blocks."
            }
            Mode::Agent => {
                "The user is in Neovim, in agent mode: they review each edit and approve each \
                 command. Read, search and edit with the tools for that, which see unsaved text; \
                 commands see only the disk. The user may apply part of an edit or change it, so \
                 read its result before a command that depends on it. Run subagents in sync mode. \
                 Do not work around a denial."
            }
        }
    }
}
