//! A WebSocket as an agent's lines: one JSON-RPC message in each text frame.

use std::time::Duration;

use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;
use tokio::time::{interval, timeout};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{WebSocketStream, tungstenite};
use tokio_util::sync::CancellationToken;

use super::Error;
use super::wire::{BACKLOG, Line, MAX_MESSAGE_BYTES, Wire};
use crate::platform::http;
use crate::platform::processes::Peer;

/// The bridge sends this header if it has bound its agent to our modes.
pub const BOUND_HEADER: &str = "x-copilot-ask-bound";
/// A secret of the client's, by which the bridge knows it again after a drop.
pub const CLIENT_HEADER: &str = "x-copilot-ask-client";
/// An extension of the protocol, which other clients ignore.
const STRAY_METHOD: &str = "_copilot-ask/stray";

const PING_EVERY: Duration = Duration::from_secs(5);
/// A peer that answers no ping for this long is gone, even if its socket seems open.
const SILENCE_LIMIT: Duration = Duration::from_secs(20);

pub fn limits() -> Option<WebSocketConfig> {
    Some(
        WebSocketConfig::default()
            .max_message_size(Some(MAX_MESSAGE_BYTES))
            .max_frame_size(Some(MAX_MESSAGE_BYTES)),
    )
}

/// Also returns why our modes don't bind the agent, if they don't.
pub async fn connect(
    url: &str,
    token: Option<&str>,
    client: &str,
    limit: Duration,
) -> Result<(Wire, Option<String>), Error> {
    let mut request = url
        .into_client_request()
        .map_err(|_| Error::Fatal("its `url` is not a ws:// or wss:// URL".to_owned()))?;
    let authorization = token.map(|token| ("authorization", format!("Bearer {token}")));
    for (name, value) in authorization.into_iter().chain([(CLIENT_HEADER, client.to_owned())]) {
        let value = value
            .parse()
            .map_err(|_| Error::Fatal("its `token` is not valid in HTTP".to_owned()))?;
        request.headers_mut().insert(name, value);
    }
    http::prepare_tls();
    let (socket, response) =
        match timeout(limit, tokio_tungstenite::connect_async_with_config(request, limits(), true))
            .await
        {
            Ok(Ok(connected)) => connected,
            Ok(Err(tungstenite::Error::Http(response))) if response.status().is_client_error() => {
                return Err(Error::Fatal(format!(
                    "the server replied {}. Check its `url` and `token`",
                    response.status()
                )));
            }
            Ok(Err(error @ tungstenite::Error::Url(_))) => {
                return Err(Error::Fatal(error.to_string()));
            }
            Ok(Err(error)) => return Err(Error::Lost(error.to_string())),
            Err(_) => return Err(Error::Lost(format!("no reply within {limit:?}"))),
        };
    let unbound = (!response.headers().contains_key(BOUND_HEADER))
        .then(|| "it can run tools without asking".to_owned());
    Ok((wire(socket), unbound))
}

pub fn wire(socket: WebSocketStream<impl AsyncRead + AsyncWrite + Unpin + Send + 'static>) -> Wire {
    let (outgoing, mut to_peer) = mpsc::unbounded_channel();
    let (to_us, incoming) = mpsc::channel(BACKLOG);
    let (mut sink, mut stream) = socket.split();
    let stop = CancellationToken::new();
    let reading = async move {
        loop {
            match timeout(SILENCE_LIMIT, stream.next()).await {
                Ok(Some(Ok(Message::Text(text)))) => drop(to_us.send(decode(&text)).await),
                Ok(Some(Ok(Message::Close(Some(frame))))) => return frame.reason.to_string(),
                Ok(Some(Ok(_))) => {}
                Ok(Some(Err(error))) => return error.to_string(),
                Ok(None) => return "the connection closed".to_owned(),
                Err(_) => return "the connection went silent".to_owned(),
            }
        }
    };
    let stopped = stop.clone();
    let ending = async move {
        let _stop_at_end = stopped.clone().drop_guard();
        let writing = async {
            let mut pings = interval(PING_EVERY);
            loop {
                let message = tokio::select! {
                    biased;
                    Some(line) = to_peer.recv() => Message::text(encode(line)),
                    () = stopped.cancelled() => return "we closed the connection".to_owned(),
                    _ = pings.tick() => Message::Ping(Default::default()),
                };
                if let Err(error) = sink.send(message).await {
                    return error.to_string();
                }
            }
        };
        tokio::select! {
            cause = reading => cause,
            cause = writing => cause,
        }
    };
    Wire { incoming, outgoing, peer: Peer::new(stop, ending) }
}

fn encode(line: Line) -> String {
    match line {
        Line::Message(text) => text,
        Line::Stray(text) => {
            json!({"jsonrpc": "2.0", "method": STRAY_METHOD, "params": {"text": text}}).to_string()
        }
    }
}

fn decode(text: &str) -> Line {
    match serde_json::from_str::<Value>(text) {
        Ok(it) if it["method"] == STRAY_METHOD => {
            Line::Stray(it["params"]["text"].as_str().unwrap_or_default().to_owned())
        }
        Ok(it) if it.is_object() => Line::Message(text.to_owned()),
        _ => Line::Stray(String::new()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn stray_text_never_crosses_as_a_message(text in r#"(\{\}|\{"jsonrpc":"2.0"\}|["\\\né]){0,3}"#) {
            assert_eq!(decode(&encode(Line::Stray(text.clone()))), Line::Stray(text));
        }
    }
}
