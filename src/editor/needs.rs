//! Asks Lua for the text that references and tools need, without holding up the loop.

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

#[derive(Clone, Default)]
pub struct Needs(Arc<Mutex<Waiting>>);

#[derive(Default)]
struct Waiting {
    last_id: u64,
    senders: HashMap<u64, oneshot::Sender<Supply>>,
}

impl Needs {
    pub fn supply(&self, id: u64, supply: Supply) {
        if let Some(sender) = self.0.lock().expect("no holder panics").senders.remove(&id) {
            let _ = sender.send(supply);
        }
    }

    fn expect(&self) -> (u64, oneshot::Receiver<Supply>) {
        let (sender, supply) = oneshot::channel();
        let mut waiting = self.0.lock().expect("no holder panics");
        waiting.last_id += 1;
        let id = waiting.last_id;
        waiting.senders.insert(id, sender);
        (id, supply)
    }
}

pub struct EditorSources {
    pub editor: Editor,
    pub needs: Needs,
    pub agent: Option<UnboundedSender<Command>>,
    pub chat: ChatId,
    /// Of the prompt that has the need, unless a tool has.
    pub ticket: Option<Ticket>,
}

#[async_trait]
impl Sources for EditorSources {
    /// Unbounded: Neovim answers unless it is waiting for the user, who can withdraw the prompt.
    async fn read(&self, need: Need) -> Supply {
        let (id, supply) = self.needs.expect();
        let wanted = Some(Wanted { id, ticket: self.ticket, need });
        self.editor.send(&Update { chat: self.chat, wanted, ..Update::default() });
        supply.await.unwrap_or(Err("Neovim did not answer.".to_owned()))
    }

    async fn model_takes_images(&self) -> bool {
        let reply = crate::agent::ask(self.agent.as_ref(), Query::TakesImages).await;
        !matches!(reply, Ok(Ok(Reply::Done(false))))
    }
}
