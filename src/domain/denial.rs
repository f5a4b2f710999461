//! Why a call didn't run, or a request was refused.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Mode;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "by", content = "detail", rename_all = "snake_case")]
pub enum Denial {
    Mode(Mode),
    /// The mode reads only files that raise none.
    Concern(Concern),
    /// One of the user's deny rules, as written.
    Rule(String),
    /// An organization's policy or the agent's own settings, with the reason.
    Policy(String),
    /// With any reason that they gave.
    User(Option<String>),
    /// The user, through the channel of this name.
    Channel(String),
    TurnEnded,
    /// A search that could show this file, whose reading is denied.
    Search {
        file: String,
        cause: Box<Denial>,
    },
    /// Nothing follows from it but that it is shown.
    Other(String),
}

/// Why reading a file needs consent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Concern {
    Secret,
    Outside,
}

impl Denial {
    pub fn other(reason: impl Into<String>) -> Self {
        Denial::Other(reason.into())
    }

    pub fn is_users(&self) -> bool {
        matches!(self, Denial::User(_) | Denial::Channel(_))
    }

    pub fn root_cause(&self) -> &Denial {
        match self {
            Denial::Search { cause, .. } => cause.root_cause(),
            denial => denial,
        }
    }

    /// For one of which only the wording was stored, as in the agent's own history.
    pub fn from_wording(wording: &str) -> Self {
        let fixed = [
            Denial::Mode(Mode::Passive),
            Denial::Mode(Mode::Read),
            Denial::Concern(Concern::Secret),
            Denial::Concern(Concern::Outside),
            Denial::User(None),
            Denial::TurnEnded,
        ];
        let with_text: [fn(String) -> Denial; 4] =
            [Denial::Rule, Denial::Policy, Denial::Channel, |reason| Denial::User(Some(reason))];
        let filled = with_text.into_iter().filter_map(|make| {
            let text = wording.strip_prefix(&make(String::new()).to_string())?;
            Some(make(text.to_owned()))
        });
        let mut candidates = fixed.into_iter().chain(filled);
        candidates.find(|it| it.to_string() == wording).unwrap_or_else(|| Denial::other(wording))
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Denial::Mode(Mode::Read) => write!(formatter, "read mode only reads"),
            Denial::Mode(mode) => write!(formatter, "{} mode runs no tools", mode.name()),
            Denial::Concern(concern) => write!(formatter, "{concern}"),
            Denial::Rule(rule) => write!(formatter, "by the rule {rule}"),
            Denial::Policy(reason) => write!(formatter, "by policy: {reason}"),
            Denial::User(None) => write!(formatter, "by the user"),
            Denial::User(Some(reason)) => write!(formatter, "by the user: {reason}"),
            Denial::Channel(name) => write!(formatter, "by the user, through {name}"),
            Denial::TurnEnded => write!(formatter, "the turn was stopped"),
            Denial::Search { file, cause } => {
                write!(formatter, "{cause}: the search could show {file}")
            }
            Denial::Other(reason) => write!(formatter, "{reason}"),
        }
    }
}

impl fmt::Display for Concern {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Concern::Secret => "it may hold secrets",
            Concern::Outside => "it is outside the workspace",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_denial_comes_back_from_its_wording() {
        for denial in [
            Denial::Mode(Mode::Passive),
            Denial::Mode(Mode::Read),
            Denial::Concern(Concern::Outside),
            Denial::Rule("shell(rm *)".into()),
            Denial::Policy("by the user".into()),
            Denial::User(None),
            Denial::User(Some("by the rule of thumb".into())),
            Denial::Channel("phone".into()),
            Denial::TurnEnded,
            Denial::other("in the terminal"),
        ] {
            assert_eq!(Denial::from_wording(&denial.to_string()), denial);
        }
    }
}
