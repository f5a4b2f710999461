//! A model on loopback that answers from a script, in every wire format.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::server::{Request, response};
use super::wires::{Format, Wire};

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
    /// The same, with the error's code and message, and the seconds of `Retry-After`.
    Refuse(u16, &'static str, &'static str, Option<u32>),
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
    /// Every request of any kind. `requests` has only those that took a reply.
    pub log: Vec<Request>,
    /// The start of a path, and the status and body that it gets. The last one counts.
    routes: Vec<(String, u16, Value)>,
    /// With this, a proxy's tunnel ends here. Without, it is refused.
    pub tls: Option<Arc<rustls::ServerConfig>>,
    /// A request that holds this text gets this status, as from a server with a limit.
    pub refused: Option<(&'static str, u16)>,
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
                thread::spawn(move || server.accept(stream));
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

    pub fn route(&self, path: &str, status: u16, body: Value) {
        self.state().routes.push((path.to_owned(), status, body));
    }

    /// All that came in, as one text.
    pub fn everything(&self) -> String {
        self.state().log.iter().map(|it| format!("{}{}\n", it.head, it.text)).collect()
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
        let mut found = Vec::new();
        for message in body["messages"].as_array().or(body["input"].as_array()).unwrap() {
            let blocks = message["content"].as_array().into_iter().flatten();
            let results: Vec<_> =
                blocks.filter(|it| it["type"] == "tool_result").map(|it| &it["content"]).collect();
            match (role, message.get("output")) {
                ("tool", Some(output)) => found.push(text_of(output)),
                ("tool", None) if !results.is_empty() => {
                    found.extend(results.into_iter().map(text_of))
                }
                _ if message["role"] == role && results.is_empty() => {
                    found.push(text_of(&message["content"]))
                }
                _ => {}
            }
        }
        found
    }

    pub fn last_prompt(&self) -> String {
        self.messages("user").pop().unwrap()
    }

    fn accept(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let request = Request::read(&stream)?;
        let tls = self.state().tls.clone();
        let Some(tls) = tls.filter(|_| request.head.starts_with("CONNECT")) else {
            return self.serve(request, &mut stream);
        };
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let mut tunnel =
            rustls::StreamOwned::new(rustls::ServerConnection::new(tls).unwrap(), stream);
        self.serve(Request::read(&mut tunnel)?, &mut tunnel)?;
        tunnel.conn.send_close_notify();
        tunnel.flush()
    }

    fn serve(&self, request: Request, stream: &mut impl Write) -> io::Result<()> {
        let path = request.path().to_owned();
        let mut state = self.state();
        let format = Format::of(&path);
        let model = request.body["model"].clone();
        state.log.push(request.clone());
        let is_for_model = request.head.starts_with("POST")
            && (format != Format::Chat || path.ends_with("/completions"));
        if let Some((_, status, body)) = state.routes.iter().rfind(|it| path.starts_with(&it.0)) {
            return respond(stream, &status.to_string(), body);
        } else if path.starts_with("/v1/models") && !is_for_model {
            let models = json!({"data": [{"id": "scripted"}, {"id": "scripted-large"}, {"id": "tiny", "meta": {"n_ctx": 8192}}]});
            return respond(stream, "200", &models);
        } else if !is_for_model {
            return respond(stream, if state.tls.is_some() { "404" } else { "403" }, &json!({}));
        } else if request.body["stream"] != true && !path.contains(":streamGenerateContent") {
            // Titles and summaries take no scripted reply.
            return respond(stream, "200", &format.whole(&model));
        }
        let refusal =
            state.refused.filter(|it| request.text.contains(it.0)).map(|it| vec![Step::Fail(it.1)]);
        let steps = refusal
            .or_else(|| state.replies.pop_front())
            .unwrap_or_else(|| (self.fallback)(&request.body));
        state.requests.push(request);
        let wire = Wire::new(format, state.requests.len(), &model);
        drop(state);
        match steps[..] {
            [Step::Fail(status)] => {
                let message =
                    if status == 422 { "It exceeds the context size" } else { "scripted failure" };
                respond(stream, &status.to_string(), &json!({"error": {"message": message}}))
            }
            [Step::Refuse(status, code, message, wait)] => {
                let head =
                    wait.map_or(status.to_string(), |it| format!("{status} No\nRetry-After: {it}"));
                respond(stream, &head, &json!({"error": {"message": message, "code": code}}))
            }
            _ => self.stream(stream, steps, wire),
        }
    }

    fn stream(&self, stream: &mut impl Write, steps: Vec<Step>, mut wire: Wire) -> io::Result<()> {
        let mut send = |events: String| stream.write_all(events.as_bytes());
        send(format!(
            "HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n{}",
            wire.start()
        ))?;
        let mut clock = Instant::now();
        for step in steps {
            match step {
                Step::Text(text) => {
                    self.state().sent.push(Instant::now());
                    send(wire.text(&text, false))?;
                }
                Step::Reasoning(text) => send(wire.text(&text, true))?,
                Step::Tool(name, arguments) => send(wire.call(&name, &arguments))?,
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
                Step::Fail(_) | Step::Refuse(..) => return Ok(()),
            }
        }
        send(wire.end())
    }
}

/// A message's content is a text, or a list of blocks.
fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => {
            blocks.iter().map(|it| text_of(it.get("text").unwrap_or(it))).collect()
        }
        other => other.to_string(),
    }
}

fn respond(stream: &mut impl Write, head: &str, body: &Value) -> io::Result<()> {
    stream.write_all(&response(
        &if head.len() == 3 { format!("{head} Scripted") } else { head.to_owned() },
        body,
    ))
}
