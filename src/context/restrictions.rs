//! What the account's policies and the agent's own settings forbid, beside the user's options.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;

use crate::platform::paths::{display_path, resolve};
use crate::policy::{Access, FileInfo, Managed, Ruling, Sandbox, Tool, UrlPattern, shell};

#[derive(Clone, Default)]
pub struct Restrictions {
    pub managed: Managed,
    /// Why nothing may run, if the managed settings could not be had and demand that.
    pub lockdown: Option<String>,
    pub denied_urls: Vec<UrlPattern>,
    pub allowed_urls: Vec<UrlPattern>,
    /// What the user has always allowed in the terminal.
    pub saved_rules: Vec<String>,
    pub sandbox: Option<Sandbox>,
    pub exclusion: Option<Arc<dyn ContentExclusion>>,
}

#[async_trait]
pub trait ContentExclusion: Send + Sync {
    /// Why the file must stay away from the model, if it must.
    async fn reason(&self, path: &Path) -> Option<String>;
}

impl Restrictions {
    pub async fn ruling(&self, tool: Tool<'_>, access: &Access, workspace: &Path) -> Ruling {
        let urls = access.urls();
        let denied_url = self.denied_urls.iter().find(|it| urls.iter().any(|url| it.covers(url)));
        let is_allowed = |url| self.allowed_urls.iter().any(|it| it.allows(url));
        match (access, &self.lockdown, denied_url) {
            (Access::Question | Access::Bookkeeping, ..) => return Ruling::Free,
            (_, Some(reason), _) => return Ruling::Denied(reason.clone()),
            (.., Some(it)) => {
                return Ruling::Denied(format!("the CLI's `deniedUrls` has {}", it.text));
            }
            _ => {}
        }
        if let Some(reason) = self.sandbox.as_ref().and_then(|it| it.objection(access)) {
            return Ruling::Denied(reason.to_owned());
        } else if let Some(reason) = self.exclusion(access, workspace).await {
            return Ruling::Denied(reason);
        }
        match (self.managed.ruling(tool, access), access) {
            (Ruling::Free, Access::Url(_)) if urls.first().is_some_and(is_allowed) => {
                Ruling::Allowed
            }
            (ruling, _) => ruling,
        }
    }

    pub fn spares_reads(&self) -> bool {
        self.lockdown.is_none()
            && self.sandbox.is_none()
            && self.exclusion.is_none()
            && self.managed.is_empty()
    }

    pub fn bars_files(&self) -> bool {
        self.exclusion.is_some() || self.managed.denies_reads()
    }

    /// Why the file can't be attached, if it can't. Naming it stands for a person's approval.
    pub async fn bar(&self, file: &FileInfo, is_named: bool) -> Option<String> {
        let access = Access::Read(file.clone());
        let workspace = &file.workspace;
        match self.managed.ruling(Tool::BuiltIn, &access) {
            Ruling::Denied(reason) => Some(reason),
            ruling => self.exclusion(&access, workspace).await.or_else(|| {
                let is_reserved = ruling == Ruling::Reserved { by_name: true } && !is_named;
                is_reserved.then(|| {
                    "the managed settings let only you send it, with #file or a selection"
                        .to_owned()
                })
            }),
        }
    }

    async fn exclusion(&self, access: &Access, workspace: &Path) -> Option<String> {
        let exclusion = self.exclusion.as_ref()?;
        match access {
            Access::Read(file) | Access::Edit(file) => match exclusion.reason(&file.real).await {
                None if file.path != file.real => exclusion.reason(&file.path).await,
                reason => reason,
            },
            Access::Shell { command, .. } => {
                let named =
                    shell::named_paths(command, workspace).into_iter().filter(|it| it.is_file());
                for path in named.chain(shell::patterns_and_targets(command, workspace)) {
                    if let Some(reason) = exclusion.reason(&resolve(&path)).await {
                        return Some(format!(
                            "it names {}, and {reason}",
                            display_path(&path, workspace)
                        ));
                    }
                }
                None
            }
            _ => None,
        }
    }
}
