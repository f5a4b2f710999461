//! The lines to and from an agent, and an agent's process as such lines.

use std::path::Path;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio::sync::mpsc::{Receiver, UnboundedSender};

use super::filter::Filter;
use super::profiles;
use crate::platform::processes::{Peer, Processes};
use crate::platform::subprocess;

pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// The sender waits once this many lines are unread.
pub const BACKLOG: usize = 256;

#[derive(Debug, PartialEq)]
pub enum Line {
    Message(String),
    /// A login's URL or code, or noise. The protocol's library must not see it, or it would reply.
    Stray(String),
}

pub struct Wire {
    pub incoming: Receiver<Line>,
    pub outgoing: UnboundedSender<Line>,
    pub peer: Peer,
}

/// Starts an agent. Also returns why our modes don't bind it, if they don't.
pub fn spawn(
    processes: &Processes,
    words: &[String],
    directory: &Path,
    filter: Option<&Filter>,
) -> Result<(Wire, Option<String>), String> {
    let (program, arguments) = words.split_first().ok_or("it has neither a `cmd` nor a `url`")?;
    let mut command = subprocess::command(program);
    command.args(arguments).current_dir(directory).env_remove(super::bridge::TOKEN_VARIABLE);
    command.envs(filter.map(|it| it.hook.variable.clone()));
    let policy = (profiles::by_command(words).bind)(&mut command);
    let unbound = policy.as_ref().err().cloned();
    let (mut stdin, stdout, peer) = processes
        .spawn(command, false)
        .map_err(|error| format!("`{program}` can't start ({error})"))?;

    let (outgoing, mut to_agent) = mpsc::unbounded_channel();
    let (to_us, incoming) = mpsc::channel(BACKLOG);
    let last_sent = Arc::new(Mutex::new(String::new()));
    let stop = peer.stop.clone();
    let sent = last_sent.clone();
    tokio::spawn(async move {
        let writing = async {
            while let Some(Line::Message(text) | Line::Stray(text)) = to_agent.recv().await {
                let line = text.replace(['\r', '\n'], " ") + "\n";
                *sent.lock().expect("no holder panics") = text;
                let _ = stdin.write_all(line.as_bytes()).await;
            }
        };
        stop.run_until_cancelled(writing).await;
        drop(policy);
    });
    let stop_at_end = peer.stop.clone().drop_guard();
    tokio::spawn(async move {
        let mut stdout = BufReader::new(stdout);
        let mut bytes = Vec::new();
        let limit = MAX_MESSAGE_BYTES as u64;
        while (&mut stdout)
            .take(limit)
            .read_until(b'\n', &mut bytes)
            .await
            .is_ok_and(|count| (1..MAX_MESSAGE_BYTES).contains(&count))
        {
            let lines = read(
                &String::from_utf8_lossy(&bytes),
                &last_sent.lock().expect("no holder panics"),
            );
            bytes.clear();
            for line in lines {
                let _ = to_us.send(line).await;
            }
        }
        drop(stop_at_end);
    });
    Ok((Wire { incoming, outgoing, peer }, unbound))
}

/// A prompt or a colour code with no newline may stand before a message, and a prompt echoes its input.
fn read(line: &str, last_sent: &str) -> Vec<Line> {
    let line = line.trim();
    let is_message = |text: &str| {
        serde_json::from_str::<serde_json::Value>(text).is_ok_and(|it| it["jsonrpc"] == "2.0")
    };
    let start =
        line.match_indices('{').take(20).map(|it| it.0).find(|start| is_message(&line[*start..]));
    let (noise, message) = line.split_at(start.unwrap_or(line.len()));
    let noise = (!noise.is_empty()).then(|| Line::Stray(noise.to_owned()));
    let message =
        (!message.is_empty() && message != last_sent).then(|| Line::Message(message.to_owned()));
    noise.into_iter().chain(message).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn noise_hides_no_message_and_an_echo_is_none(noise in "[^\n]{0,15}", text in ".{0,20}") {
            let message = serde_json::json!({"jsonrpc": "2.0", "params": {"text": text}}).to_string();
            let line = format!("{noise}{message}\r\n");
            prop_assert_eq!(read(&line, "").pop(), Some(Line::Message(message.clone())));
            prop_assert!(read(&line, &message).iter().chain(&read(&noise, "")).all(|it| matches!(it, Line::Stray(_))));
        }
    }
}
