//! What may run and what may be sent. No I/O happens here.

pub mod confinement;
pub mod diffs;
mod exclusion;
mod filters;
mod managed;
mod names;
pub mod narrow;
mod rules;
mod sandbox;
mod secrets;
pub mod shell;
mod urls;
pub mod values;

use std::path::{Path, PathBuf};

pub use exclusion::Exclusions;
pub use managed::{Managed, Tool};
pub use rules::{Rule, Rules};
pub use sandbox::Sandbox;
pub use secrets::{Secrets, holds_private_key};
pub use urls::UrlPattern;

use crate::domain::{Concern, Denial, Mode};

/// A turn is stopped after this many model replies in a row whose calls were all denied.
pub const MAX_DENIED_ROUNDS: u32 = 5;

/// What a call would do.
#[derive(Clone, Debug)]
pub enum Access {
    Read(FileInfo),
    Edit(FileInfo),
    Shell {
        command: String,
        /// Where it runs, if not in the workspace's root.
        directory: Option<String>,
        /// It would outlive the agent.
        detached: bool,
        workspace: PathBuf,
        /// It runs in auto mode's sandbox.
        is_confined: bool,
    },
    Url(String),
    Question,
    /// Keeps the to-do list, or follows a command that was allowed.
    Bookkeeping,
    /// An MCP tool, a tool of the user's, or anything that we don't know.
    Other,
}

/// What the policy needs to know of a file.
#[derive(Clone, Debug)]
pub struct FileInfo {
    /// In full, as the model named it.
    pub path: PathBuf,
    /// With its symlinks resolved.
    pub real: PathBuf,
    pub workspace: PathBuf,
    pub secret: bool,
    /// It is not in the workspace, or in a part that holds the user's own files.
    pub outside: bool,
    /// An editor, git or an agent would run it.
    pub is_configuration: bool,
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
    /// Ask, and let no rule, earlier answer or channel stand in for the user.
    AskPerson {
        by_name: bool,
    },
    Deny(Denial),
}

impl Access {
    /// One that runs in the workspace's root, with no sandbox of ours.
    pub fn command(line: &str, workspace: &Path) -> Self {
        Access::Shell {
            command: line.to_owned(),
            directory: None,
            detached: false,
            workspace: workspace.to_owned(),
            is_confined: false,
        }
    }

    /// The addresses that it would reach, as far as it shows them.
    pub fn urls(&self) -> Vec<reqwest::Url> {
        match self {
            Access::Url(url) => Vec::from_iter(url.parse().or(format!("https://{url}").parse())),
            Access::Shell { command, .. } => shell::urls(command),
            _ => Vec::new(),
        }
    }
}

impl FileInfo {
    /// Whether a general consent to edits covers it.
    pub fn is_ordinary(&self) -> bool {
        self.concern().is_none() && !self.is_configuration
    }

    /// Why reading it needs consent, if it does.
    pub fn concern(&self) -> Option<Concern> {
        self.secret.then_some(Concern::Secret).or(self.outside.then_some(Concern::Outside))
    }
}

pub fn decide(mode: Mode, rules: &Rules, ruling: &Ruling, tool: &str, access: &Access) -> Verdict {
    match (ruling, by_mode_and_rules(mode, rules, tool, access)) {
        (Ruling::Denied(reason), _) => Verdict::Deny(Denial::Policy(reason.clone())),
        (&Ruling::Reserved { by_name }, Verdict::Run | Verdict::Ask) => {
            Verdict::AskPerson { by_name }
        }
        (Ruling::Allowed, Verdict::Ask) => Verdict::Run,
        (_, verdict) => verdict,
    }
}

fn by_mode_and_rules(mode: Mode, rules: &Rules, tool: &str, access: &Access) -> Verdict {
    if let Some(rule) = rules.denying(tool, access) {
        return Verdict::Deny(Denial::Rule(rule.to_owned()));
    }
    match (mode, access) {
        (_, Access::Question) => Verdict::Run,
        (Mode::Read, Access::Read(file)) => match file.concern() {
            Some(concern) => Verdict::Deny(Denial::Concern(concern)),
            None => Verdict::Run,
        },
        (Mode::Passive | Mode::Read, _) => Verdict::Deny(Denial::Mode(mode)),
        (_, Access::Read(file)) if file.concern().is_none() => Verdict::Run,
        (_, Access::Bookkeeping) => Verdict::Run,
        (Mode::Auto, Access::Edit(file)) if file.is_ordinary() => Verdict::Run,
        (Mode::Auto, Access::Shell { is_confined: true, detached: false, .. }) => Verdict::Run,
        _ if rules.allow(tool, access) => Verdict::Run,
        _ => Verdict::Ask,
    }
}

#[cfg(test)]
mod tests;
