//! GitHub Copilot, through its SDK and one shared CLI process.

mod account;
mod attach;
mod background;
mod calls;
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
mod preferences;
mod process;
mod provider;
mod queries;
mod results;
mod rollback;
mod servers;
mod session;
mod throttle;
mod tools;

use std::sync::Arc;

pub use guards::Guards;
use process::Launcher;
pub(super) use session::supervise;
pub(super) use tools::built_in_tools;

#[derive(Clone, Default)]
pub(super) struct Copilot {
    launcher: Arc<Launcher>,
    pub guards: Guards,
}

impl Copilot {
    pub fn retire(&self) {
        self.launcher.retire();
    }

    pub fn kept_alive() -> Self {
        Copilot { launcher: Arc::new(Launcher::keeping()), ..Copilot::default() }
    }
}
