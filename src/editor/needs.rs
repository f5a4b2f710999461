//! Asks Lua for the text that a prompt's references need, without holding up the loop.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

use super::messages::{ChatId, Update, Wanted};
use super::rpc::Editor;
use crate::agent::{Command, Query, Reply};
use crate::chat::Ticket;
use crate::context::{Excerpt, Need, Sources};

pub type Supply = Result<Vec<Excerpt>, String>;

/// A prompt has one need at a time, so its ticket names that need.
#[derive(Clone, Default)]
pub struct Needs(Arc<Mutex<HashMap<Ticket, oneshot::Sender<Supply>>>>);

impl Needs {
    pub fn supply(&self, ticket: Ticket, supply: Supply) {
        if let Some(waiting) = self.0.lock().expect("no holder panics").remove(&ticket) {
            let _ = waiting.send(supply);
        }
    }
}

pub struct EditorSources {
    pub editor: Editor,
    pub needs: Needs,
    pub agent: Option<UnboundedSender<Command>>,
    pub chat: ChatId,
    pub ticket: Ticket,
}

#[async_trait]
impl Sources for EditorSources {
    /// Unbounded: Neovim answers unless it is waiting for the user, who can withdraw the prompt.
    async fn read(&self, need: Need) -> Supply {
        let (sender, supply) = oneshot::channel();
        self.needs.0.lock().expect("no holder panics").insert(self.ticket, sender);
        let wanted = Some(Wanted { ticket: self.ticket, need });
        self.editor.send(&Update { chat: self.chat, wanted, ..Update::default() });
        supply.await.unwrap_or(Err("Neovim did not answer.".to_owned()))
    }

    async fn model_takes_images(&self) -> bool {
        let reply = crate::agent::ask(self.agent.as_ref(), Query::TakesImages).await;
        !matches!(reply, Ok(Ok(Reply::Done(false))))
    }
}
