//! msgpack-rpc on stdin and stdout. Both sides only notify, so neither ever waits for the other.

use std::io::{self, Write};
use std::sync::mpsc::{Sender, channel};
use std::thread;

use nvim_rs::rpc::model::{RpcMessage, encode_sync};
use rmpv::Value;
use serde_json::Value as Json;
use tokio::sync::mpsc::UnboundedSender;

use super::LoopInput;
use super::messages::{EditorRequest, EditorUpdate};
use crate::platform::os;

const MAX_DEPTH: usize = 256;
const REQUEST: u64 = 0;
const NOTIFICATION: u64 = 2;
const RECEIVE: &str = "require('copilot-ask.backend').receive(...)";

/// Writes whole messages to Neovim, in order.
#[derive(Clone)]
pub struct Editor(Sender<RpcMessage>);

impl Editor {
    /// Starts reading requests into `inputs`. The last input is `Input::EditorGone`.
    pub fn connect(inputs: UnboundedSender<LoopInput>) -> Self {
        let (sender, outbox) = channel();
        thread::spawn(move || -> io::Result<()> {
            let mut stdout = os::unbuffered_stdout()?;
            outbox.into_iter().try_for_each(|message| {
                let mut bytes = Vec::new();
                encode_sync(&mut bytes, message).map_err(io::Error::other)?;
                stdout.write_all(&bytes)
            })
        });
        let editor = Editor(sender);
        let reader = editor.clone();
        thread::spawn(move || {
            reader.read(&inputs);
            let _ = inputs.send(LoopInput::EditorGone);
        });
        editor
    }

    pub fn send(&self, update: &EditorUpdate) {
        let update = to_msgpack(serde_json::to_value(update).unwrap_or_default());
        let params = vec![RECEIVE.into(), Value::Array(vec![update])];
        let _ =
            self.0.send(RpcMessage::RpcNotification { method: "nvim_exec_lua".to_owned(), params });
    }

    /// nvim-rs would decode a long message again from its start after each read. It blocks.
    fn read(&self, inputs: &UnboundedSender<LoopInput>) {
        let mut stdin = io::stdin().lock();
        loop {
            let message = match rmpv::decode::read_value_with_max_depth(&mut stdin, MAX_DEPTH) {
                Ok(Value::Array(message)) => message,
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return,
                _ => return tracing::error!("Neovim sent malformed msgpack"),
            };
            let mut fields = message.into_iter().map(to_json);
            match (fields.next().and_then(|it| it.as_u64()), fields.next(), fields.next()) {
                (Some(NOTIFICATION), Some(Json::String(method)), Some(Json::Array(params))) => {
                    input(method, params).into_iter().for_each(|it| _ = inputs.send(it))
                }
                (Some(REQUEST), Some(id), _) => {
                    let (msgid, error) = (id.as_u64().unwrap_or(0), "Only notify".into());
                    let _ =
                        self.0.send(RpcMessage::RpcResponse { msgid, error, result: Value::Nil });
                }
                _ => {}
            }
        }
    }
}

/// Each notification carries a chat's number and a table of arguments.
fn input(method: String, params: Vec<Json>) -> Option<LoopInput> {
    let mut params = params.into_iter();
    let Some(chat) = params.next().and_then(|chat| chat.as_u64()) else {
        tracing::warn!(method, "ignored a notification that names no chat");
        return None;
    };
    let request = Json::Object([(method, params.next().unwrap_or_default())].into_iter().collect());
    let request = serde_json::from_value::<EditorRequest>(request).map_err(|it| it.to_string());
    Some(LoopInput::Editor(chat, Box::new(request)))
}

/// Buffers may hold bytes that are not UTF-8. Those become U+FFFD.
fn to_json(value: Value) -> Json {
    let text = |value: &Value| String::from_utf8_lossy(value.as_slice().unwrap_or_default()).into();
    match value {
        Value::Boolean(flag) => flag.into(),
        Value::Integer(number) => number.as_i64().into(),
        Value::F64(number) => number.into(),
        Value::String(_) | Value::Binary(_) => Json::String(text(&value)),
        Value::Array(items) => items.into_iter().map(to_json).collect(),
        Value::Map(fields) => Json::Object(
            fields.into_iter().map(|(key, value)| (text(&key), to_json(value))).collect(),
        ),
        _ => Json::Null,
    }
}

/// Null fields are left out, since Lua would see them as the truthy `vim.NIL`.
fn to_msgpack(value: Json) -> Value {
    match value {
        Json::Null => Value::Nil,
        Json::Bool(flag) => flag.into(),
        Json::Number(number) => number
            .as_i64()
            .map(Value::from)
            .or(number.as_f64().map(Value::from))
            .unwrap_or(Value::Nil),
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(to_msgpack).collect(),
        Json::Object(fields) => Value::Map(
            (fields.into_iter().filter(|(_, value)| !value.is_null()))
                .map(|(key, value)| (key.into(), to_msgpack(value)))
                .collect(),
        ),
    }
}
