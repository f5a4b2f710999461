//! The formats in which models stream: Chat Completions, Responses, Anthropic's Messages and Gemini's.

use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Chat,
    Responses,
    Messages,
    Gemini,
}

/// Turns one reply into events.
pub struct Wire {
    format: Format,
    /// Of the request, to make ids from.
    number: usize,
    model: Value,
    calls: usize,
    /// The finished blocks, in the two formats that have blocks.
    blocks: Vec<Value>,
    /// Whether the open block is reasoning, and its text so far.
    open: Option<(bool, String)>,
}

impl Format {
    pub fn of(path: &str) -> Self {
        match path {
            _ if path.contains("/models/") => Format::Gemini,
            _ if path.ends_with("/responses") => Format::Responses,
            _ if path.contains("/messages") => Format::Messages,
            _ => Format::Chat,
        }
    }

    /// The reply to a request that doesn't stream, such as that for a summary.
    pub fn whole(self, model: &Value) -> Value {
        let text = "A scripted summary";
        let usage = json!({"input_tokens": 100, "output_tokens": 7, "total_tokens": 107});
        match self {
            Format::Chat => {
                json!({"id": "side", "choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}]})
            }
            Format::Responses => {
                json!({"id": "side", "object": "response", "model": model, "status": "completed", "output": [message("side", text)], "usage": usage})
            }
            Format::Messages => {
                json!({"id": "side", "type": "message", "role": "assistant", "model": model, "content": [{"type": "text", "text": text}], "stop_reason": "end_turn", "usage": usage})
            }
            Format::Gemini => {
                json!({"candidates": [{"content": {"role": "model", "parts": [{"text": "{}"}]}, "finishReason": "STOP"}], "totalTokens": 1})
            }
        }
    }
}

impl Wire {
    pub fn new(format: Format, number: usize, model: &Value) -> Self {
        Wire { format, number, model: model.clone(), calls: 0, blocks: Vec::new(), open: None }
    }

    pub fn start(&self) -> String {
        let Wire { number, model, .. } = self;
        match self.format {
            Format::Chat => self.chunk(json!({"role": "assistant", "content": ""}), None),
            Format::Gemini => gemini(json!({"text": ""}), false),
            Format::Responses => {
                typed("response.created", json!({"response": self.response("in_progress")}))
            }
            Format::Messages => {
                let usage = json!({"input_tokens": 100, "output_tokens": 0});
                let message = json!({"id": format!("reply{number}"), "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage});
                typed("message_start", json!({"message": message}))
            }
        }
    }

    pub fn text(&mut self, text: &str, is_reasoning: bool) -> String {
        match (self.format, is_reasoning) {
            (Format::Chat, false) => return self.chunk(json!({"content": text}), None),
            (Format::Chat, true) => return self.chunk(json!({"reasoning_content": text}), None),
            (Format::Gemini, false) => return gemini(json!({"text": text}), false),
            (Format::Gemini, true) => return gemini(json!({"text": text, "thought": true}), false),
            _ => {}
        }
        let mut events = String::new();
        if self.open.as_ref().is_none_or(|it| it.0 != is_reasoning) {
            events = self.close();
            events += &self.begin(self.text_block(is_reasoning, ""));
        }
        self.open.get_or_insert((is_reasoning, String::new())).1 += text;
        let place = json!({"item_id": self.id(), "output_index": self.blocks.len(), "content_index": 0, "summary_index": 0, "delta": text});
        events
            + &match (self.format, is_reasoning) {
                (Format::Responses, false) => typed("response.output_text.delta", place),
                (Format::Responses, true) => typed("response.reasoning_summary_text.delta", place),
                (_, false) => self.delta(json!({"type": "text_delta", "text": text})),
                (_, true) => self.delta(json!({"type": "thinking_delta", "thinking": text})),
            }
    }

    /// A string is the input of a free-form tool, such as `apply_patch`.
    pub fn call(&mut self, name: &str, arguments: &Value) -> String {
        let index = self.calls;
        let id = format!("call_{}_{}", self.number, self.calls);
        self.calls += 1;
        let mut events = self.close();
        let block = match (self.format, arguments.as_str()) {
            (Format::Gemini, _) => {
                return gemini(json!({"functionCall": {"name": name, "args": arguments}}), false);
            }
            (Format::Chat, input) => {
                let call = match input {
                    Some(input) => {
                        json!({"index": index, "id": id, "type": "custom", "custom": {"name": name, "input": input}})
                    }
                    None => {
                        json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": arguments.to_string()}})
                    }
                };
                return self.chunk(json!({"tool_calls": [call]}), None);
            }
            (Format::Messages, _) => {
                json!({"type": "tool_use", "id": id, "name": name, "input": {}})
            }
            (_, Some(input)) => {
                json!({"type": "custom_tool_call", "id": self.id(), "call_id": id, "name": name, "input": input})
            }
            (_, None) => {
                // Codex has a namespace for each MCP server.
                let (namespace, name) =
                    name.split_once('/').map_or((None, name), |it| (Some(it.0), it.1));
                json!({"type": "function_call", "id": self.id(), "call_id": id, "namespace": namespace, "name": name, "arguments": arguments.to_string()})
            }
        };
        events += &self.begin(block.clone());
        if self.format == Format::Messages {
            events += &self
                .delta(json!({"type": "input_json_delta", "partial_json": arguments.to_string()}));
        }
        events + &self.finish(block)
    }

    pub fn end(&mut self) -> String {
        let events = self.close();
        let has_calls = self.calls > 0;
        events
            + &match self.format {
                Format::Chat => {
                    self.chunk(json!({}), Some(if has_calls { "tool_calls" } else { "stop" }))
                        + "data: [DONE]\n\n"
                }
                Format::Gemini => gemini(json!({"text": ""}), true),
                Format::Responses => {
                    typed("response.completed", json!({"response": self.response("completed")}))
                }
                Format::Messages => {
                    let delta =
                        json!({"stop_reason": if has_calls { "tool_use" } else { "end_turn" }});
                    typed("message_delta", json!({"delta": delta, "usage": {"output_tokens": 7}}))
                        + &typed("message_stop", json!({}))
                }
            }
    }

    fn id(&self) -> String {
        format!("item_{}_{}", self.number, self.blocks.len())
    }

    fn text_block(&self, is_reasoning: bool, text: &str) -> Value {
        match (self.format, is_reasoning) {
            (Format::Responses, false) => message(&self.id(), text),
            (Format::Responses, true) => {
                json!({"type": "reasoning", "id": self.id(), "summary": [{"type": "summary_text", "text": text}], "encrypted_content": "opaque"})
            }
            (_, false) => json!({"type": "text", "text": text}),
            (_, true) => json!({"type": "thinking", "thinking": text, "signature": "signed"}),
        }
    }

    fn begin(&self, block: Value) -> String {
        match self.format {
            Format::Responses => typed(
                "response.output_item.added",
                json!({"output_index": self.blocks.len(), "item": block}),
            ),
            _ => typed(
                "content_block_start",
                json!({"index": self.blocks.len(), "content_block": block}),
            ),
        }
    }

    fn delta(&self, delta: Value) -> String {
        typed("content_block_delta", json!({"index": self.blocks.len(), "delta": delta}))
    }

    fn close(&mut self) -> String {
        let block =
            self.open.take().map(|(is_reasoning, text)| self.text_block(is_reasoning, &text));
        block.map(|it| self.finish(it)).unwrap_or_default()
    }

    fn finish(&mut self, block: Value) -> String {
        let index = self.blocks.len();
        self.blocks.push(block.clone());
        match self.format {
            Format::Responses => {
                typed("response.output_item.done", json!({"output_index": index, "item": block}))
            }
            _ => typed("content_block_stop", json!({"index": index})),
        }
    }

    fn response(&self, status: &str) -> Value {
        let usage = json!({"input_tokens": 100, "output_tokens": 7, "total_tokens": 107});
        json!({"id": format!("reply{}", self.number), "object": "response", "created_at": 1, "model": self.model, "status": status, "output": self.blocks, "usage": usage})
    }

    fn chunk(&self, delta: Value, finish: Option<&str>) -> String {
        let chunk = json!({
            "id": format!("reply{}", self.number), "object": "chat.completion.chunk",
            "usage": finish.map(|_| json!({"prompt_tokens": 100, "completion_tokens": 7})),
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish}],
        });
        format!("data: {chunk}\n\n")
    }
}

fn message(id: &str, text: &str) -> Value {
    let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
    json!({"type": "message", "id": id, "role": "assistant", "status": "completed", "content": content})
}

fn typed(kind: &str, mut event: Value) -> String {
    event["type"] = kind.into();
    format!("event: {kind}\ndata: {event}\n\n")
}

fn gemini(part: Value, is_last: bool) -> String {
    let mut chunk = json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]});
    if is_last {
        chunk["candidates"][0]["finishReason"] = json!("STOP");
        chunk["usageMetadata"] = json!({"promptTokenCount": 100, "candidatesTokenCount": 7});
    }
    format!("data: {chunk}\n\n")
}
