//! GitHub Copilot, through its SDK and one shared CLI process.

mod account;
mod attach;
mod background;
mod briefing;
pub(super) mod calls;
mod connect;
mod elicitation;
mod error;
mod events;
mod exclusion;
mod extensions;
mod failures;
mod governance;
mod guards;
mod history;
mod hooks;
mod limits;
mod link;
mod models;
mod permissions;
mod preferences;
mod process;
mod provider;
mod queries;
mod replies;
mod results;
mod rollback;
mod sandbox;
mod servers;
mod session;
mod skills;
mod tasks;
mod throttle;
mod tools;

use std::sync::Arc;

pub use guards::Guards;
use process::Launcher;
pub(super) use session::Copilot;
pub use skills::PROMPT_COMMANDS;
pub(super) use tools::built_in_tools;

pub const NAME: &str = crate::config::DEFAULT_AGENT;

/// What the Copilot sessions of one backend share.
#[derive(Clone, Default)]
pub(super) struct SharedCli {
    launcher: Arc<Launcher>,
    pub guards: Guards,
}

impl SharedCli {
    pub fn retire(&self) {
        self.launcher.retire();
    }

    pub fn kept_alive() -> Self {
        SharedCli { launcher: Arc::new(Launcher::keeping()), ..SharedCli::default() }
    }
}
