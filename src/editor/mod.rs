//! The Neovim front end: one loop that owns every chat and is fed by one enum.

mod calls;
mod footer;
mod markdown;
mod messages;
mod needs;
mod pane;
mod requests;
mod rows;
mod rpc;
mod view;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep_until};

use crate::agent::Agents;
use crate::{conversation, journal, outputs};
use messages::{ChatId, Request};
use needs::Needs;
use pane::Pane;
use rpc::Editor;

enum Input {
    Editor(ChatId, Box<Result<Request, String>>),
    Conversation(ChatId, Box<conversation::Input>),
    TaskDone(ChatId, Box<dyn FnOnce(&mut Pane) + Send>),
    FrameDue,
    EditorGone,
}

/// Serves Neovim on stdin and stdout until it goes away.
pub async fn serve(state: &Path) {
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "backend started");
    let (inputs, mut inbox) = unbounded_channel();
    let folder = state.to_owned();
    tokio::task::spawn_blocking(move || (journal::prune(&folder), outputs::prune(&folder)));
    let mut backend = Backend {
        editor: Editor::connect(inputs.clone()),
        inputs,
        state: state.to_owned(),
        agents: Agents::default(),
        needs: Needs::default(),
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
            Input::Conversation(id, input) => {
                if let Some(pane) = backend.panes.get_mut(&id) {
                    pane.drive(|conversation| conversation.handle(*input));
                }
            }
            Input::TaskDone(id, then) => backend.panes.get_mut(&id).map_or((), then),
            Input::FrameDue => {}
            Input::EditorGone => break,
        }
    }
    backend.panes.values_mut().for_each(|pane| pane.conversation.leave());
    backend.agents.shut_down().await;
    tracing::info!("backend ended");
}

struct Backend {
    editor: Editor,
    inputs: UnboundedSender<Input>,
    state: PathBuf,
    agents: Agents,
    needs: Needs,
    panes: HashMap<ChatId, Pane>,
}

impl Backend {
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
