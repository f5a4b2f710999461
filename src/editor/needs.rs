//! Asks Lua for what only the editor has, without holding up the loop.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use tokio::sync::oneshot;

use super::messages::{ChatId, EditorUpdate, Wanted};
use super::rpc::Editor;
use crate::chat::Ticket;
use crate::domain::Excerpt;
use crate::host::{Need, Sources};

pub type Supply = Result<Vec<Excerpt>, String>;

const CLOSED: &str = "the chat was closed.";

/// One chat's needs that Lua has yet to supply, by their ids.
#[derive(Clone)]
pub struct Needs(Arc<Mutex<Option<HashMap<u64, oneshot::Sender<Supply>>>>>);

impl Needs {
    pub fn new() -> Self {
        Needs(Arc::new(Mutex::new(Some(HashMap::new()))))
    }

    pub fn supply(&self, id: u64, supply: Supply) {
        let sender =
            self.0.lock().expect("no holder panics").as_mut().and_then(|it| it.remove(&id));
        if let Some(sender) = sender {
            let _ = sender.send(supply);
        }
    }

    /// Fails each need, now and from now on, so that no task keeps the chat's session open.
    pub fn close(&self) {
        self.0.lock().expect("no holder panics").take();
    }

    fn expect(&self) -> Option<(u64, oneshot::Receiver<Supply>)> {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        let id = LAST_ID.fetch_add(1, Ordering::Relaxed);
        let (sender, supply) = oneshot::channel();
        self.0.lock().expect("no holder panics").as_mut()?.insert(id, sender);
        Some((id, supply))
    }
}

#[derive(Clone)]
pub struct EditorHost {
    pub editor: Editor,
    pub needs: Needs,
    pub chat: ChatId,
    /// Of the prompt that has the need, unless a tool has.
    pub ticket: Option<Ticket>,
}

impl EditorHost {
    pub fn for_prompt(&self, ticket: Ticket) -> Arc<Self> {
        Arc::new(EditorHost { ticket: Some(ticket), ..self.clone() })
    }
}

#[async_trait]
impl Sources for EditorHost {
    /// Unbounded: Neovim answers unless it is waiting for the user, who can withdraw the prompt.
    async fn read(&self, need: Need) -> Supply {
        let (id, supply) = self.needs.expect().ok_or(CLOSED)?;
        let wanted = Some(Wanted { id, ticket: self.ticket, need });
        self.editor.send(&EditorUpdate { chat: self.chat, wanted, ..EditorUpdate::default() });
        supply.await.unwrap_or(Err(CLOSED.to_owned()))
    }
}
