//! msgpack-rpc on stdin and stdout. Both sides only notify, so neither ever waits for the other.

use async_trait::async_trait;
use nvim_rs::rpc::model::{RpcMessage, encode_sync};
use nvim_rs::{Handler, Neovim};
use rmpv::Value;
use serde_json::Value as Json;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_util::compat::{Compat, TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

use super::LoopInput;
use super::messages::{EditorRequest, EditorUpdate};

const RECEIVE: &str = "require('copilot-ask.backend').receive(...)";

/// Writes whole messages to Neovim, in order.
#[derive(Clone)]
pub struct Editor(UnboundedSender<Vec<u8>>);

impl Editor {
    /// Starts reading requests into `inputs`. The last input is `Input::EditorGone`.
    pub fn connect(inputs: UnboundedSender<LoopInput>) -> Self {
        let (sender, mut outbox) = unbounded_channel::<Vec<u8>>();
        tokio::spawn(async move {
            let mut stdout = tokio::io::stdout();
            while let Some(message) = outbox.recv().await {
                if stdout.write_all(&message).await.and(stdout.flush().await).is_err() {
                    break;
                }
            }
        });

        // nvim-rs can't send notifications, and writes only its short refusals of requests.
        // They join the same queue, so that they never land inside one of our messages.
        let (writer, mut refusals) = tokio::io::duplex(1 << 16);
        let editor = Editor(sender.clone());
        tokio::spawn(async move {
            let mut bytes = Vec::with_capacity(1 << 16);
            while refusals.read_buf(&mut bytes).await.is_ok_and(|count| count > 0) {
                let _ = sender.send(bytes.split_off(0));
            }
        });
        let stdin = tokio::io::stdin().compat();
        let (_, reading) = Neovim::new(stdin, writer.compat_write(), Inbox(inputs.clone()));
        tokio::spawn(async move {
            if reading.await.is_err_and(|error| !error.is_channel_closed()) {
                tracing::error!("Neovim sent malformed msgpack");
            }
            let _ = inputs.send(LoopInput::EditorGone);
        });
        editor
    }

    pub fn send(&self, update: &EditorUpdate) {
        let update = to_msgpack(serde_json::to_value(update).unwrap_or_default());
        let params = vec![RECEIVE.into(), Value::Array(vec![update])];
        let message = RpcMessage::RpcNotification { method: "nvim_exec_lua".to_owned(), params };
        let mut bytes = Vec::new();
        if encode_sync(&mut bytes, message).is_ok() {
            let _ = self.0.send(bytes);
        }
    }
}

#[derive(Clone)]
struct Inbox(UnboundedSender<LoopInput>);

#[async_trait]
impl Handler for Inbox {
    type Writer = Compat<DuplexStream>;

    /// Each notification carries a chat's number and a table of arguments.
    async fn handle_notify(&self, method: String, params: Vec<Value>, _: Neovim<Self::Writer>) {
        let mut params = params.into_iter().map(to_json);
        let Some(chat) = params.next().and_then(|chat| chat.as_u64()) else {
            return tracing::warn!(method, "ignored a notification that names no chat");
        };
        let request = serde_json::json!({ method: params.next() });
        let request =
            serde_json::from_value::<EditorRequest>(request).map_err(|error| error.to_string());
        let _ = self.0.send(LoopInput::Editor(chat, Box::new(request)));
    }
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
