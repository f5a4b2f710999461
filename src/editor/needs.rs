//! Asks Lua for what only the editor has, without holding up the loop.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::oneshot;

use super::messages::{ChatId, EditorUpdate, Need, Wanted};
use super::rpc::Editor;
use crate::chat::Ticket;
use crate::domain::Excerpt;
use crate::edit::{Decisions, Document};
use crate::host::{
    EditTarget, FileLines, FileRequest, FileWrite, Host, Lookup, ReviewPurpose, ShownFile,
    WriteOutcome,
};

pub type Supply = Result<Value, String>;

const CLOSED: &str = "the chat was closed.";

/// By the id of each need.
type Senders = HashMap<u64, oneshot::Sender<Supply>>;

/// One chat's needs that Lua has yet to supply. None once the chat is closed.
#[derive(Clone)]
pub struct Needs(Arc<Mutex<Option<Senders>>>);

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

    /// Unbounded: Neovim answers unless it is waiting for the user, who can withdraw the prompt.
    async fn ask<T: serde::de::DeserializeOwned>(&self, need: Need) -> Result<T, String> {
        let (id, supply) = self.needs.expect().ok_or(CLOSED)?;
        self.send(Some(id), need);
        let result = supply.await.unwrap_or(Err(CLOSED.to_owned()))?;
        serde_json::from_value(result)
            .map_err(|error| format!("the editor's answer is malformed: {error}."))
    }

    fn send(&self, id: Option<u64>, need: Need) {
        let wanted = Some(Wanted { id, ticket: self.ticket, need });
        self.editor.send(&EditorUpdate { chat: self.chat, wanted, ..EditorUpdate::default() });
    }
}

#[async_trait]
impl Host for EditorHost {
    async fn read_file(&self, request: FileRequest) -> Result<Excerpt, String> {
        self.ask(Need::File(request)).await
    }

    async fn unsaved_files(&self) -> Result<Vec<PathBuf>, String> {
        self.ask(Need::Unsaved).await
    }

    async fn unsaved_text(&self, path: PathBuf) -> Result<Excerpt, String> {
        self.ask(Need::UnsavedText { path }).await
    }

    async fn saved_files(&self) -> Vec<PathBuf> {
        self.ask(Need::Saved).await.unwrap_or_default()
    }

    async fn current_buffer(&self) -> Result<Excerpt, String> {
        self.ask(Need::Buffer).await
    }

    async fn open_buffers(&self) -> Result<Vec<Excerpt>, String> {
        self.ask(Need::Buffers).await
    }

    async fn last_selection(&self) -> Result<Excerpt, String> {
        self.ask(Need::Selection).await
    }

    async fn terminal(&self) -> Result<Excerpt, String> {
        self.ask(Need::Terminal).await
    }

    async fn diagnostics(&self) -> Result<Vec<FileLines>, String> {
        self.ask(Need::Diagnostics).await
    }

    async fn quickfix(&self) -> Result<Vec<FileLines>, String> {
        self.ask(Need::Quickfix).await
    }

    async fn look_up(&self, lookup: Lookup) -> Result<Vec<FileLines>, String> {
        self.ask(Need::Lookup(lookup)).await
    }

    async fn run_tool(&self, name: &str, arguments: &Value) -> Result<String, String> {
        self.ask(Need::Tool { name: name.to_owned(), arguments: arguments.to_string() }).await
    }

    async fn open(&self, review: &str, target: EditTarget) -> Result<Document, String> {
        self.ask(Need::Open { review: review.to_owned(), target }).await
    }

    async fn show(
        &self,
        review: &str,
        purpose: ReviewPurpose,
        files: Vec<ShownFile>,
    ) -> Result<bool, String> {
        self.ask(Need::Show { review: review.to_owned(), purpose, files }).await
    }

    async fn decisions(&self, review: &str) -> Result<Vec<Decisions>, String> {
        self.ask(Need::Decisions { review: review.to_owned() }).await
    }

    async fn write(
        &self,
        review: &str,
        files: Vec<FileWrite>,
        save: bool,
    ) -> Result<WriteOutcome, String> {
        self.ask(Need::Write { review: review.to_owned(), files, save }).await
    }

    fn close(&self, review: &str) {
        self.send(None, Need::Close { review: review.to_owned() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn closing_answers_each_need_and_each_later_one() {
        let needs = Needs::new();
        let (_, supply) = needs.expect().unwrap();
        needs.close();
        assert!(supply.await.is_err() && needs.expect().is_none());
    }
}
