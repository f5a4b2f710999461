//! Tells the model when a command in the background has ended. The CLI would do so itself, but it
//! hands the output over with no hook, and so past the gate.

use std::collections::HashSet;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::calls;
use super::error::Error;
use super::link::SessionLink;
use crate::domain::{Call, Event, Outcome};
use crate::platform::os::{SHELL, Shell};

/// Those that a session has by default, without `system-notifications`.
pub const CAPABILITIES: [&str; 3] = ["ask-user", "elicitation", "interactive-mode"];
const READER: &str = match SHELL {
    Shell::Bash => "read_bash",
    Shell::PowerShell => "read_powershell",
};

/// The ids of the commands whose end the model knows of.
#[derive(Default)]
pub struct Reported(Mutex<HashSet<String>>);

impl Reported {
    /// `result` is that of any tool.
    pub fn note(&self, result: &Value) {
        let exits = result["contents"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|it| it["type"] == "shell_exit");
        self.0
            .lock()
            .expect("no holder panics")
            .extend(exits.filter_map(|it| Some(it["shellId"].as_str()?.to_owned())));
    }
}

/// Starts a turn if any has ended, and returns what the chat should learn first.
pub async fn report(link: &SessionLink, reported: &Reported) -> Result<Vec<Event>, Error> {
    let tasks = link.call("list its commands", "session.tasks.list", json!({})).await?;
    let mut events = Vec::new();
    let mut message = String::new();
    for task in tasks["tasks"].as_array().into_iter().flatten() {
        let has_ended = task["type"] == "shell"
            && (task["status"] == "completed" || task["status"] == "failed");
        let Some(id) = task["id"].as_str().filter(|_| has_ended) else { continue };
        if !reported.0.lock().expect("no holder panics").insert(id.to_owned()) {
            continue;
        }
        let arguments = json!({"shellId": id, "delay": 0});
        let result = link
            .call(
                "read a command's output",
                "session.tools.execute",
                json!({"name": READER, "arguments": arguments}),
            )
            .await?;
        let output = result["textResultForLlm"].as_str().unwrap_or_default();
        message += &format!(
            "The command {} has ended in the background. It printed:\n{output}\n",
            task["command"]
        );
        let target = task["command"].as_str().unwrap_or(id).to_owned();
        let id = uuid::Uuid::new_v4().to_string();
        let call = Call { target, ..calls::describe(READER, &arguments, &link.workspace) };
        events.push(Event::Call { id: id.clone(), call, ours: true, parent: None, arguments });
        events.push(Event::CallEnded { id, outcome: Outcome::Ran(output.to_owned()) });
    }
    if !events.is_empty() {
        link.call("go on", "session.sendSystemNotification", json!({"message": message})).await?;
        events.insert(0, Event::Woke);
    }
    Ok(events)
}
