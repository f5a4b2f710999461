//! GitHub Copilot, through its SDK and one shared CLI process.

mod attach;
mod calls;
mod connect;
mod elicitation;
mod error;
mod events;
mod extensions;
mod guards;
mod history;
mod link;
mod models;
mod process;
mod provider;
mod queries;
mod session;
mod tools;
mod tripwire;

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
    pub fn kept_alive() -> Self {
        Copilot { launcher: Arc::new(Launcher::keeping()), ..Copilot::default() }
    }
}
