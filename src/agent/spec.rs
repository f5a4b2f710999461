//! What an agent needs to create a session, or to resume it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::approval::{Attempt, CurrentTurn};
use crate::config::Settings;
use crate::context::instructions::Instructions;
use crate::context::{Gate, instructions};
use crate::domain::{Call, Event, EventBus, Mode, ModelChoice, Outcome};
use crate::platform::tasks::off_loop;
use crate::store::outputs;
use crate::tools::Toolbox;

#[derive(Clone)]
pub struct SessionSpec {
    pub id: String,
    pub resume: bool,
    /// Where in the workspace the user is. Instruction files count from there up to the root.
    pub directory: PathBuf,
    /// The user's choice for this chat, which overrules the settings.
    pub model: Option<ModelChoice>,
    pub mode: Mode,
    pub custom_agent: Option<String>,
    /// The port of a terminal whose session to join.
    pub attach: Option<u16>,
    pub gate: Gate,
    pub events: EventBus,
    pub turn: CurrentTurn,
    pub toolbox: Arc<Toolbox>,
}

impl SessionSpec {
    pub fn settings(&self) -> Arc<Settings> {
        self.gate.settings.get()
    }

    pub fn root(&self) -> &Path {
        &self.gate.workspace.root
    }

    pub fn state(&self) -> &Path {
        &self.gate.workspace.state
    }

    /// In a terminal's session, the mode doesn't apply.
    pub fn is_in_agent_mode(&self) -> bool {
        self.mode.acts() && self.attach.is_none()
    }

    pub fn attempt(&self, id: String, call: Call) -> Attempt {
        let mode = if *self.turn.only_plans.get() { Mode::Read } else { self.mode };
        Attempt::new(id, call, mode, self.turn.token(), self.gate.clone(), self.events.clone())
    }

    /// The repository's instructions, and those of the settings, after the user's `own`.
    pub async fn instructions(&self, own: Instructions) -> Instructions {
        let spec = self.clone();
        off_loop(async move { instructions::load(&spec.gate, &spec.directory, own).await }).await
    }

    /// Tells the chat of a call's end. It keeps only the ends of a long output, so all of that is saved.
    pub async fn end_call(&self, id: String, mut outcome: Outcome) {
        let folder = outputs::folder(self.state());
        if let Outcome::Ran(text) | Outcome::Failed(text) = &mut outcome
            && text.len() > Outcome::KEPT_BYTES
            && !text.contains(&*folder.to_string_lossy())
        {
            let place = outputs::save(text.clone(), self.state()).await;
            *text += &format!("\n{place}");
        }
        self.events.emit(Event::CallEnded { id, outcome });
    }
}
