//! The soak's model. A prompt is `[#NUMBER KIND]`, and says what the model does.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::prelude::*;

pub const SLEEP: &str = "sleep 1000";

pub fn script(request: &Value) -> Vec<Step> {
    let (messages, is_gemini) = (messages(request), request.get("contents").is_some());
    let prompts = prompts(request);
    let (number, kind) = marks(&prompts).last().unwrap_or(("0", "plain"));
    let (name, last) = (format!("effect-{number}"), messages.last().unwrap());
    let has_result = last["role"] == "tool"
        || last["parts"]
            .as_array()
            .is_some_and(|it| it.last().unwrap().get("functionResponse").is_some());
    let run = |command: String| match is_gemini {
        true => tool("run_shell_command", json!({"command": command})),
        false => bash(&command),
    };
    match kind {
        _ if has_result => vec![text(&format!("End {number}."))],
        "shell" => vec![run(format!("touch {name}"))],
        "slow" => vec![run(format!("touch {name}; sh -c 'echo > ../gate; exec {SLEEP}'"))],
        "edit" if is_gemini => vec![tool("write_file", json!({"file_path": name, "content": "x"}))],
        "edit" => vec![tool("create", json!({"path": name, "file_text": "x"}))],
        "read" => vec![tool("glob", json!({"pattern": "*.txt"}))],
        "stall" => vec![text(&format!("Part {number}.")), Step::Hold],
        _ => vec![
            text("Some **text**.\n\n```lua\nlocal x\n```\n\n"),
            text(&format!("End {number}.")),
        ],
    }
}

/// The user's messages in a request, as JSON text.
pub fn prompts(request: &Value) -> String {
    messages(request).iter().filter(|it| it["role"] == "user").map(Value::to_string).collect()
}

#[track_caller]
pub fn assert_each_prompt_once(text: &str) {
    let mut seen = BTreeSet::new();
    marks(text).for_each(|mark| assert!(seen.insert(mark), "{mark:?} is doubled in {text}"));
}

fn messages(request: &Value) -> &[Value] {
    request.get("contents").unwrap_or(&request["messages"]).as_array().unwrap()
}

fn marks(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("[#").skip(1).filter_map(|it| it.split_once(']')?.0.split_once(' '))
}
