//! Lends an agent the editor's diagnostics and language servers, as an MCP server on loopback.

use std::io;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::link::Incoming;
use crate::config::Settings;
use crate::domain::{Mode, Outcome, digest};
use crate::tools::offered;

const NAME: &str = "neovim";
const TOOLS: [&str; 4] = ["diagnostics", "lsp_definition", "lsp_references", "lsp_symbols"];
const MAX_REQUEST_BYTES: u64 = 64 << 10;
const REQUEST_LIMIT: Duration = Duration::from_secs(10);

/// Serves until `stop`. Returns its entry for `mcpServers`.
pub async fn serve(calls: UnboundedSender<Incoming>, stop: CancellationToken) -> io::Result<Value> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/mcp", listener.local_addr()?);
    let token = format!("Bearer {}", uuid::Uuid::new_v4().simple());
    let key = digest(token.as_bytes());
    tokio::spawn(stop.run_until_cancelled_owned(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(answer(stream, key.clone(), calls.clone()));
        }
    }));
    let headers = json!([{"name": "Authorization", "value": token}]);
    Ok(json!({"type": "http", "name": NAME, "url": url, "headers": headers}))
}

/// Which of these tools a call is for. Each agent has its own way to join the two names.
pub fn called_by(call: &Value) -> Option<&'static str> {
    let title =
        call["title"].as_str().filter(|_| call["kind"].as_str().is_none_or(|it| it == "other"))?;
    let forms = |tool: &str| {
        [format!("mcp__{NAME}__{tool}"), format!("{NAME}_{tool}"), format!("Tool: {NAME}/{tool}")]
    };
    TOOLS.into_iter().find(|tool| forms(tool).iter().any(|it| it == title))
}

async fn answer(
    mut stream: TcpStream,
    key: String,
    calls: UnboundedSender<Incoming>,
) -> io::Result<()> {
    let (status, body) = match timeout(REQUEST_LIMIT, read(&mut stream, &key)).await?? {
        Err(status) => (status, String::new()),
        Ok(message) if message["id"].is_null() => ("202 Accepted", String::new()),
        Ok(message) => {
            let reply = match result(&message, calls).await {
                Some(result) => json!({"jsonrpc": "2.0", "id": message["id"], "result": result}),
                None => {
                    let error = json!({"code": -32601, "message": "Not available"});
                    json!({"jsonrpc": "2.0", "id": message["id"], "error": error})
                }
            };
            ("200 OK", reply.to_string())
        }
    };
    let headers = format!(
        "Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close",
        body.len()
    );
    stream.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").as_bytes()).await
}

/// The request's message, or the status that refuses it.
async fn read(stream: &mut TcpStream, key: &str) -> io::Result<Result<Value, &'static str>> {
    let mut stream = stream.take(MAX_REQUEST_BYTES);
    let mut bytes = Vec::new();
    while stream.read_buf(&mut bytes).await? > 0 {
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(start) = request.parse(&bytes).map_err(io::Error::other)?
        else {
            continue;
        };
        let token = request.headers.iter().find(|it| it.name.eq_ignore_ascii_case("authorization"));
        if token.is_none_or(|it| digest(it.value) != key) {
            return Ok(Err("401 Unauthorized"));
        } else if request.method != Some("POST") {
            return Ok(Err("405 Method Not Allowed"));
        }
        match serde_json::from_slice(&bytes[start..]) {
            Err(error) if error.is_eof() => {}
            message => return Ok(message.map_err(|_| "400 Bad Request")),
        }
    }
    Ok(Err("400 Bad Request"))
}

async fn result(message: &Value, calls: UnboundedSender<Incoming>) -> Option<Value> {
    let params = &message["params"];
    Some(match message["method"].as_str()? {
        "initialize" => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": NAME, "version": env!("CARGO_PKG_VERSION")},
        }),
        "ping" => json!({}),
        "tools/list" => {
            let tools = offered(Mode::Read, &Settings::default())
                .into_iter()
                .filter(|it| TOOLS.contains(&&*it.name));
            let tools = tools.map(|it| {
                json!({"name": it.name, "description": it.description, "inputSchema": it.parameters, "annotations": {"readOnlyHint": true}})
            });
            json!({"tools": tools.collect::<Vec<_>>()})
        }
        "tools/call" => {
            let tool = TOOLS.into_iter().find(|it| params["name"] == *it)?;
            let (reply, outcome) = oneshot::channel();
            calls
                .send(Incoming::Tool(
                    tool,
                    params.get("arguments").cloned().unwrap_or(json!({})),
                    reply,
                ))
                .ok()?;
            let (text, is_error) = match outcome.await.ok()? {
                Outcome::Ran(text) => (text, false),
                Outcome::Denied(reason) => (format!("Denied: {reason}"), true),
                other => (other.text()?, true),
            };
            json!({"content": [{"type": "text", "text": text}], "isError": is_error})
        }
        _ => return None,
    })
}
