//! The calls of the model's last reply, which put its edits in order with its commands.
//!
//! The CLI asks about one call after another, and then runs them all at once. So edits are held back until the
//! last of a run has come, and those after a command until that has ended.

use std::collections::HashSet;
use std::time::Duration;

use copilot_sdk::SessionEvent;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::tools::{EDITING, READING};

/// Events can be lost.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Replies(watch::Sender<Reply>);

#[derive(Default)]
struct Reply {
    event: String,
    /// The id and the tool of each, and any command.
    calls: Vec<(String, String, Option<String>)>,
    /// Those that the chat knows of, and that have yet to be asked about. A model may use an id again.
    unasked: HashSet<String>,
    /// The commands that are allowed and have not ended.
    commands: HashSet<String>,
}

impl Replies {
    pub fn concerns(event: &SessionEvent) -> bool {
        let kinds = ["assistant.message", "tool.execution_start", "tool.execution_complete"];
        event.agent_id.is_none() && kinds.contains(&&*event.event_type)
    }

    /// Once the chat has had the event.
    pub fn follow(&self, event: &SessionEvent) {
        let id =
            |call: &serde_json::Value| call["toolCallId"].as_str().unwrap_or_default().to_owned();
        let requests = event.data["toolRequests"].as_array();
        match (event.event_type.as_str(), requests) {
            ("assistant.message", Some(requests)) if self.0.borrow().event != event.id => {
                let calls = requests.iter().map(|it| {
                    (
                        id(it),
                        it["name"].as_str().unwrap_or_default().to_owned(),
                        it["arguments"]["command"].as_str().map(String::from),
                    )
                });
                self.0.send_replace(Reply {
                    event: event.id.clone(),
                    calls: calls.collect(),
                    ..Reply::default()
                });
            }
            ("tool.execution_start", _) => {
                self.0.send_modify(|it| _ = it.unasked.insert(id(&event.data)))
            }
            ("tool.execution_complete", _) => {
                self.0.send_modify(|it| _ = it.commands.remove(&id(&event.data)))
            }
            _ => {}
        }
    }

    /// Waits until the call's reply is known.
    pub async fn reach(&self, id: &str) {
        let _ = timeout(PATIENCE, self.0.subscribe().wait_for(|it| it.unasked.contains(id))).await;
        self.0.send_modify(|it| _ = it.unasked.remove(id));
    }

    /// The same for a hook, which is not told the id. None for a subagent's command.
    pub async fn reach_command(&self, command: &str) -> Option<String> {
        let find = |reply: &Reply| {
            let mut open = reply.calls.iter().filter(|it| reply.unasked.contains(&it.0));
            open.find(|it| it.2.as_deref() == Some(command)).map(|it| it.0.clone())
        };
        let id = find(
            &*timeout(PATIENCE, self.0.subscribe().wait_for(|it| find(it).is_some()))
                .await
                .ok()?
                .ok()?,
        )?;
        self.reach(&id).await;
        Some(id)
    }

    /// Whether another edit follows this call, with nothing but reads between them.
    pub fn has_edit_after(&self, id: &str) -> bool {
        let reply = self.0.borrow();
        let mut later =
            reply.calls.iter().skip_while(|it| it.0 != id).skip(1).map(|it| it.1.as_str());
        later.find(|it| !READING.contains(it)).is_some_and(|it| EDITING.contains(&it))
    }

    /// Returns a name for its reply.
    pub fn note_command(&self, id: &str) -> String {
        let is_known = self.0.borrow().calls.iter().any(|it| it.0 == id);
        self.0.send_modify(|it| it.commands.extend(is_known.then(|| id.to_owned())));
        if is_known { self.0.borrow().event.clone() } else { id.to_owned() }
    }

    pub fn has_command(&self) -> bool {
        !self.0.borrow().commands.is_empty()
    }

    pub async fn commands_ended(&self) {
        let _ = self.0.subscribe().wait_for(|it| it.commands.is_empty()).await;
    }
}
