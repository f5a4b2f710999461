//! A model on loopback that answers from a script, in OpenAI's and Gemini's wire formats.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::server::{Request, response};

#[derive(Clone)]
pub enum Step {
    Text(String),
    Reasoning(String),
    Tool(String, Value),
    /// Waits until this long after the previous pause ended.
    Pause(Duration),
    /// Waits for `Model::release`.
    Hold,
    /// Refuses the request with this HTTP status.
    Fail(u16),
}

pub fn text(text: &str) -> Step {
    Step::Text(text.to_owned())
}

pub fn tool(name: &str, arguments: Value) -> Step {
    Step::Tool(name.to_owned(), arguments)
}

#[derive(Default)]
pub struct State {
    pub replies: VecDeque<Vec<Step>>,
    pub requests: Vec<Request>,
    /// When each `Step::Text` was sent.
    pub sent: Vec<Instant>,
    releases: usize,
}

#[derive(Clone)]
pub struct Model {
    pub url: String,
    shared: Arc<(Mutex<State>, Condvar)>,
    /// Answers when no reply is queued.
    fallback: fn(&Value) -> Vec<Step>,
}

impl Model {
    pub fn start(fallback: fn(&Value) -> Vec<Step>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let model = Model { url, shared: Arc::default(), fallback };
        let server = model.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                thread::spawn(move || server.serve(stream));
            }
        });
        model
    }

    /// Makes the CLIs use this model, and no network.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        vec![
            ("COPILOT_OFFLINE", "true".to_owned()),
            ("COPILOT_PROVIDER_BASE_URL", format!("{}/v1", self.url)),
            ("COPILOT_MODEL", "scripted".to_owned()),
            ("GOOGLE_GEMINI_BASE_URL", self.url.clone()),
            ("GEMINI_API_KEY", "scripted".to_owned()),
            ("GEMINI_MODEL", "gemini-2.5-flash".to_owned()),
            ("HTTPS_PROXY", self.url.clone()),
            ("NO_PROXY", "127.0.0.1".to_owned()),
        ]
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.0.lock().unwrap()
    }

    pub fn reply(&self, steps: impl IntoIterator<Item = Step>) {
        self.state().replies.push_back(steps.into_iter().collect());
    }

    pub fn release(&self) {
        self.state().releases += 1;
        self.shared.1.notify_all();
    }

    pub fn request_count(&self) -> usize {
        self.state().requests.len()
    }

    /// The whole of the last request, as JSON text.
    pub fn last_request(&self) -> String {
        self.state().requests.last().expect("no request came").body.to_string()
    }

    /// The messages of one role in the last request.
    pub fn messages(&self, role: &str) -> Vec<String> {
        let state = self.state();
        let body = &state.requests.last().expect("no request came").body;
        if let Some(contents) = body["contents"].as_array() {
            let parts = contents
                .iter()
                .filter(|it| it["role"] == "user")
                .flat_map(|it| it["parts"].as_array().unwrap());
            let text = |part: &Value| match role {
                "tool" => part.get("functionResponse").map(|it| it["response"].to_string()),
                _ => part["text"].as_str().map(String::from),
            };
            return parts.filter_map(text).collect();
        }
        let messages = body["messages"].as_array();
        let content = |it: &Value| it.as_str().map_or(it.to_string(), String::from);
        let of_role = messages.unwrap().iter().filter(|message| message["role"] == role);
        of_role.map(|message| content(&message["content"])).collect()
    }

    pub fn last_prompt(&self) -> String {
        self.messages("user").pop().unwrap()
    }

    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let Request { head, body } = Request::read(&stream)?;
        let is_gemini = head.contains(":streamGenerateContent");
        if head.starts_with("GET /v1/models") {
            let models = json!({"data": [{"id": "scripted"}, {"id": "scripted-large"}, {"id": "tiny", "meta": {"n_ctx": 8192}}]});
            return respond(&mut stream, 200, models);
        } else if !head.starts_with("POST") {
            return respond(&mut stream, 403, json!({}));
        } else if head.contains(":generateContent") || head.contains(":countTokens") {
            let part = json!({"content": {"role": "model", "parts": [{"text": "{}"}]}, "finishReason": "STOP"});
            return respond(&mut stream, 200, json!({"candidates": [part], "totalTokens": 1}));
        } else if body["stream"] != true && !is_gemini {
            // Titles and summaries take no scripted reply.
            let message = json!({"role": "assistant", "content": "A scripted summary"});
            let choice = json!({"index": 0, "message": message, "finish_reason": "stop"});
            return respond(&mut stream, 200, json!({"id": "side", "choices": [choice]}));
        }
        let mut state = self.state();
        let steps = state.replies.pop_front().unwrap_or_else(|| (self.fallback)(&body));
        state.requests.push(Request { head, body });
        let number = state.requests.len();
        drop(state);
        self.stream(stream, steps, number, is_gemini)
    }

    fn stream(
        &self,
        mut stream: TcpStream,
        steps: Vec<Step>,
        number: usize,
        is_gemini: bool,
    ) -> io::Result<()> {
        if let [Step::Fail(status)] = steps[..] {
            let message =
                if status == 422 { "It exceeds the context size" } else { "scripted failure" };
            return respond(&mut stream, status, json!({"error": {"message": message}}));
        }
        stream.write_all(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")?;
        let mut send = |delta: Value, finish: Option<&str>| {
            let usage = finish.map(|_| json!({"prompt_tokens": 100, "completion_tokens": 7}));
            let chunk = json!({
                "id": format!("reply{number}"), "object": "chat.completion.chunk", "usage": usage,
                "choices": [{"index": 0, "delta": delta, "finish_reason": finish}],
            });
            let chunk = if is_gemini { for_gemini(&chunk["choices"][0]) } else { chunk };
            stream.write_all(format!("data: {chunk}\n\n").as_bytes())
        };
        send(json!({"role": "assistant", "content": ""}), None)?;
        let (mut calls, mut clock) = (0, Instant::now());
        for step in steps {
            match step {
                Step::Text(text) => {
                    self.state().sent.push(Instant::now());
                    send(json!({"content": text}), None)?;
                }
                Step::Reasoning(text) => send(json!({"reasoning_content": text}), None)?,
                Step::Tool(name, arguments) => {
                    let mut call = json!({"index": calls, "id": format!("call_{number}_{calls}")});
                    // A string is the input of a free-form tool, such as `apply_patch`.
                    let (kind, details) = match arguments {
                        Value::String(input) => ("custom", json!({"name": name, "input": input})),
                        _ => {
                            ("function", json!({"name": name, "arguments": arguments.to_string()}))
                        }
                    };
                    (call["type"], call[kind]) = (kind.into(), details);
                    send(json!({"tool_calls": [call]}), None)?;
                    calls += 1;
                }
                Step::Pause(gap) => {
                    clock += gap;
                    thread::sleep(clock.saturating_duration_since(Instant::now()));
                }
                Step::Hold => {
                    self.shared
                        .1
                        .wait_while(self.state(), |it| it.releases == 0)
                        .unwrap()
                        .releases -= 1;
                }
                Step::Fail(_) => return Ok(()),
            }
        }
        send(json!({}), Some(if calls > 0 { "tool_calls" } else { "stop" }))?;
        stream.write_all(if is_gemini { b"" } else { b"data: [DONE]\n\n" })
    }
}

fn for_gemini(choice: &Value) -> Value {
    let (delta, call) = (&choice["delta"], &choice["delta"]["tool_calls"][0]["function"]);
    let part = match (call["arguments"].as_str(), delta.get("reasoning_content")) {
        (Some(arguments), _) => {
            json!({"functionCall": {"name": call["name"], "args": serde_json::from_str::<Value>(arguments).unwrap()}})
        }
        (_, Some(thought)) => json!({"text": thought, "thought": true}),
        _ => json!({"text": delta["content"].as_str().unwrap_or_default()}),
    };
    let mut chunk = json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]});
    if !choice["finish_reason"].is_null() {
        chunk["candidates"][0]["finishReason"] = json!("STOP");
        chunk["usageMetadata"] = json!({"promptTokenCount": 100, "candidatesTokenCount": 7});
    }
    chunk
}

fn respond(stream: &mut TcpStream, status: u16, body: Value) -> io::Result<()> {
    stream.write_all(&response(&format!("{status} Scripted"), body))
}
