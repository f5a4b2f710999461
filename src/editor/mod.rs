//! The Neovim front end: one loop that owns every chat and is fed by one enum.

mod markdown;
mod messages;
mod pane;
mod rows;
mod rpc;
mod view;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep_until};

use crate::agent::copilot::Copilot;
use crate::agent::{self, SessionSpec};
use crate::journal;
use messages::{ChatId, Request, Update};
use pane::Pane;
use rpc::Editor;

enum Input {
    Editor(ChatId, Box<Result<Request, String>>),
    Agent(ChatId, agent::Event),
    FrameDue,
    EditorGone,
}

/// Serves Neovim on stdin and stdout until it goes away.
pub async fn serve(state: &Path) {
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "backend started");
    let (inputs, mut inbox) = unbounded_channel();
    let journals = state.join("journal");
    let old_journals = journals.clone();
    tokio::task::spawn_blocking(move || journal::prune(&old_journals));
    let mut backend = Backend {
        editor: Editor::connect(inputs.clone()),
        inputs,
        journals,
        copilot: Copilot::default(),
        panes: HashMap::new(),
    };
    loop {
        let next_frame = backend.send_due_frames();
        let input = tokio::select! {
            Some(input) = inbox.recv() => input,
            Some(()) = async { sleep_until(next_frame?).await; Some(()) } => Input::FrameDue,
        };
        match input {
            Input::Editor(id, request) => backend.handle(id, *request),
            Input::Agent(id, event) => {
                if let Some(pane) = backend.panes.get_mut(&id) {
                    pane.change(|chat| chat.handle(event));
                }
            }
            Input::FrameDue => {}
            Input::EditorGone => break,
        }
    }
    backend.panes.values_mut().for_each(Pane::save);
    backend.copilot.shut_down().await;
    tracing::info!("backend ended");
}

struct Backend {
    editor: Editor,
    inputs: UnboundedSender<Input>,
    journals: PathBuf,
    copilot: Copilot,
    panes: HashMap<ChatId, Pane>,
}

impl Backend {
    fn handle(&mut self, id: ChatId, request: Result<Request, String>) {
        match (request, self.panes.get_mut(&id)) {
            (Ok(Request::Connect { workspace, directory, session, settings }), _) => {
                let spec = SessionSpec {
                    id: session.unwrap_or_else(uuid::Uuid::new_v4).to_string(),
                    workspace: crate::context::resolve(&workspace),
                    directory: crate::context::resolve(&directory),
                    settings: Arc::from(settings),
                    resume: session.is_some(),
                };
                let settings = spec.settings.clone();
                let pane = self.panes.entry(id).or_insert_with(|| Pane::new(spec, &self.journals));
                let inputs = self.inputs.clone();
                let emit = move |event| drop(inputs.send(Input::Agent(id, event)));
                pane.connect(settings, |spec| self.copilot.open(spec, emit));
            }
            (Ok(Request::Ask { ticket, draft, settings }), Some(pane)) => {
                let prompt = draft.prepare(&pane.spec.workspace, &settings);
                pane.change(|chat| match prompt {
                    Ok(prompt) => chat.ask(ticket, prompt),
                    Err(reason) => chat.refuse(ticket, reason),
                });
            }
            (Ok(Request::Retry { ticket }), Some(pane)) => pane.change(|chat| chat.retry(ticket)),
            (Ok(Request::Stop), Some(pane)) => pane.change(|chat| chat.stop()),
            (Ok(Request::Redraw), Some(pane)) => pane.redraw(),
            // The chat's `Connect` was refused, and Lua knows.
            (Ok(_), None) => {}
            (Err(error), _) => {
                self.editor.send(&Update { chat: id, refusal: Some(error), ..Update::default() });
            }
        }
    }

    /// Returns when the next frame is due. With nothing to show there is no timer at all.
    fn send_due_frames(&mut self) -> Option<Instant> {
        let now = Instant::now();
        for (&id, pane) in &mut self.panes {
            if pane.due().is_some_and(|due| due <= now)
                && let Some(update) = pane.next_update(id, now)
            {
                self.editor.send(&update);
            }
        }
        self.panes.values().filter_map(Pane::due).min()
    }
}
