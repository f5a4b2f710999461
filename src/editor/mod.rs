//! The Neovim front end: one loop that owns every chat and is fed by one enum.

mod calls;
mod denied;
mod file_names;
mod footer;
#[cfg(test)]
mod generated_lua;
mod layout;
mod markdown;
mod messages;
mod needs;
mod pane;
mod requests;
mod rows;
mod rpc;
mod search;
mod view;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use file_names::FileNames;
use messages::{ChatId, EditorRequest};
use pane::Pane;
use rpc::Editor;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::Instant;

use crate::agent::Agents;
use crate::chat::Ticket;
use crate::conversation::Setup;
use crate::domain::{Prompt, Reply, TextLine};
use crate::edit::PlacedHunk;
use crate::platform::tasks::sleep_until_some;
use crate::{conversation, store};

enum LoopInput {
    Editor(ChatId, Box<Result<EditorRequest, String>>),
    Conversation(ChatId, Box<conversation::Input>),
    TaskDone(ChatId, Box<TaskResult>),
    FrameDue,
    EditorGone,
}

/// What a task of the loop has found out.
enum TaskResult {
    /// The chat's journal is read.
    Opened(Box<Pane>, Box<Setup>),
    /// What a draft would send.
    Previewed(Ticket, Result<Prompt, String>),
    /// With no reply, the connection failed meanwhile, and that has been reported.
    Queried(Ticket, Option<Result<Reply, String>>),
    HunksPlaced(Ticket, Vec<PlacedHunk>),
    /// Where the blocks would go, of a transcript with this many prompts sent.
    BlocksLocated(u64, Vec<(TextLine, String)>),
    Searched(Ticket, Result<Vec<search::Hit>, String>),
    /// The agent was to forget the prompt that is this part.
    Forgot(Ticket, usize, Result<Reply, String>),
    /// The part of each denied edit, with its line if it fits.
    DeniedLocated(Vec<(usize, Option<usize>)>),
}

/// Serves Neovim on stdin and stdout until it goes away.
pub async fn serve(state: &Path) {
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "backend started");
    let (inputs, mut inbox) = unbounded_channel();
    let folder = state.to_owned();
    tokio::task::spawn_blocking(move || store::prune(&folder));
    let mut backend = Backend {
        editor: Editor::connect(inputs.clone()),
        inputs,
        state: state.to_owned(),
        agents: Agents::default(),
        panes: HashMap::new(),
        opening: HashMap::new(),
        file_names: FileNames::default(),
    };
    loop {
        // What came together goes into one frame.
        let next_frame = if inbox.is_empty() { backend.send_due_frames() } else { None };
        let input = tokio::select! {
            Some(input) = inbox.recv() => input,
            () = sleep_until_some(next_frame) => LoopInput::FrameDue,
        };
        match input {
            LoopInput::Editor(id, request) => backend.handle(id, *request),
            LoopInput::Conversation(id, input) => {
                if let Some(pane) = backend.panes.get_mut(&id) {
                    pane.drive(|conversation| conversation.handle(*input));
                }
            }
            LoopInput::TaskDone(id, result) => backend.finish(id, *result),
            LoopInput::FrameDue => {}
            LoopInput::EditorGone => break,
        }
    }
    backend.panes.clear();
    backend.agents.shut_down().await;
    tracing::info!("backend ended");
}

struct Backend {
    editor: Editor,
    inputs: UnboundedSender<LoopInput>,
    state: PathBuf,
    agents: Agents,
    panes: HashMap<ChatId, Pane>,
    /// The requests for each chat whose journal is still being read.
    opening: HashMap<ChatId, Vec<EditorRequest>>,
    file_names: FileNames,
}

impl Backend {
    /// Returns when the next frame is due. With nothing to show there is no timer at all.
    fn send_due_frames(&mut self) -> Option<Instant> {
        let now = Instant::now();
        let due =
            self.panes.iter_mut().filter(|(_, pane)| pane.due().is_some_and(|due| due <= now));
        let unlocated: Vec<_> = due.map(|(id, pane)| (*id, pane.send_update(now))).collect();
        for (id, edits) in unlocated.into_iter().filter(|it| !it.1.is_empty()) {
            self.locate(id, edits);
        }
        self.panes.values().filter_map(Pane::due).min()
    }

    fn spawn(&self, id: ChatId, task: impl Future<Output = TaskResult> + Send + 'static) {
        let inputs = self.inputs.clone();
        tokio::spawn(
            async move { drop(inputs.send(LoopInput::TaskDone(id, Box::new(task.await)))) },
        );
    }
}
