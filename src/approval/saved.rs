//! Rules that outlast the chat: those that the user has had remembered, here or in the terminal.

use super::Attempt;
use crate::platform::tasks::blocking;
use crate::policy::{Access, FileInfo, Rule, Rules, narrow, shell};
use crate::store;

/// What keeps a call from running unasked.
#[derive(Default)]
pub struct Uncovered {
    /// The commands of a line that no rule covers.
    pub parts: Vec<String>,
    /// The rules that would cover them all, if there are such.
    pub rules: Vec<String>,
}

impl Attempt {
    /// The rules of the settings, with the saved ones that may count for this access.
    pub(super) async fn rules_with_saved(&self, access: &Access) -> Rules {
        let mut rules = Rules::clone(&self.rules);
        // A run is allowed only what its options say.
        if self.settings.is_unattended {
            return rules;
        }
        let workspace = self.gate.workspace.clone();
        let own = blocking(move || store::rules::load(&workspace.state, &workspace.root)).await;
        let saved = own
            .iter()
            .chain(&self.gate.restrictions.get().saved_rules)
            .flat_map(|it| it.parse())
            .collect::<Vec<Rule>>();
        let is_delicate = self.is_delicate(access).await;
        rules.allow.extend(saved.into_iter().filter(|it| !is_delicate || it.is_exact_command()));
        rules
    }

    pub(super) async fn uncovered(&self, access: &Access) -> Uncovered {
        let Access::Shell { command, workspace, detached, .. } = access else {
            let rules = Vec::from_iter(narrow::for_access(&self.call.tool, access));
            return Uncovered { rules, ..Uncovered::default() };
        };
        let known = self.rules_with_saved(access).await;
        let Some(parts) = known.uncovered_commands(command, workspace).filter(|_| !detached) else {
            return Uncovered::default();
        };
        let is_exact = self.is_delicate(access).await;
        let rules: Option<Vec<_>> =
            parts.iter().map(|it| narrow::for_command(it, is_exact)).collect();
        let mut rules = rules.unwrap_or_default();
        rules.dedup();
        Uncovered { parts: parts.iter().map(|it| it.join(" ")).collect(), rules }
    }

    pub(super) async fn remember(&self, rules: Vec<String>) {
        let workspace = self.gate.workspace.clone();
        let save = move || {
            store::rules::change(&workspace.state, &workspace.root, |all| all.extend(rules))
        };
        if let Err(problem) = blocking(save).await {
            self.events.warn_once(&problem);
        }
    }

    /// Whoever saved `head *` did not mean a secret file, or another folder.
    async fn is_delicate(&self, access: &Access) -> bool {
        match access {
            Access::Edit(file) => !file.is_ordinary(),
            Access::Shell { command, .. } => {
                let is_guarded = |it: &FileInfo| {
                    it.concern().is_some() && it.real.exists() && !it.real.starts_with("/dev")
                };
                shell::likely_commands(command).iter().any(|it| narrow::has_risky_option(it))
                    || self.files_named(command).await.iter().any(is_guarded)
            }
            _ => false,
        }
    }
}
