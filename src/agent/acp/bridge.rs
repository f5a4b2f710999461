//! `copilot-ask bridge`: serves an agent over WebSocket, with a process of its own for each client.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::handshake::server::{ErrorResponse, Request, Response};
use tokio_tungstenite::tungstenite::http::StatusCode;
use tokio_util::sync::CancellationToken;

use super::socket::{BOUND_HEADER, CLIENT_HEADER};
use super::wire::{Line, Wire};
use super::{socket, wire};
use crate::platform::processes::Processes;

pub const TOKEN_VARIABLE: &str = "COPILOT_ASK_BRIDGE_TOKEN";
const MAX_AGENTS: usize = 32;
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
/// An agent may also load "latest", or a session by its number.
const SHORTEST_UNGUESSABLE_ID: usize = 32;

/// Serve an ACP agent over WebSocket.
///
/// Clients need the bearer token in $COPILOT_ASK_BRIDGE_TOKEN. Without it, one is made and printed.
#[derive(clap::Args)]
pub struct BridgeOptions {
    /// There is no TLS, so reach another machine through a tunnel or a proxy
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8741")]
    listen: SocketAddr,
    /// A browser origin that may connect, such as https://app.example.com
    #[arg(long = "origin", value_name = "ORIGIN")]
    origins: Vec<String>,
    /// The agent's command, such as: gemini --acp
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

struct Bridge {
    options: BridgeOptions,
    token: String,
    processes: Processes,
    places: Semaphore,
    owners: Mutex<HashMap<String, Client>>,
}

#[derive(Clone, Default)]
struct Client {
    key: Option<String>,
    /// Cancelled when its connection is over, and to end that.
    gone: CancellationToken,
}

/// Serves until `interrupted`.
pub async fn serve(
    options: BridgeOptions,
    interrupted: impl Future<Output = ()>,
) -> Result<(), String> {
    let listen = async |address| {
        let listener = TcpListener::bind(address).await?;
        std::io::Result::Ok((listener.local_addr()?, listener))
    };
    let (address, listener) = listen(options.listen).await.map_err(|error| {
        format!("Can't listen on {}: {error}. Give another --listen.", options.listen)
    })?;
    println!("Listening on ws://{address}/acp");
    let token =
        std::env::var(TOKEN_VARIABLE).ok().filter(|it| !it.is_empty()).unwrap_or_else(|| {
            let token = uuid::Uuid::new_v4().simple().to_string();
            println!("Token: {token}");
            token
        });
    let processes = Processes::default();
    let places = Semaphore::new(MAX_AGENTS);
    let bridge = Arc::new(Bridge { options, token, processes, places, owners: Mutex::default() });
    let accepting = async {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(tokio::spawn(bridge.clone().welcome(stream))),
                // We may be out of file descriptors for now.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    };
    tokio::select! { () = accepting => {}, () = interrupted => {} }
    bridge.processes.shut_down().await;
    Ok(())
}

impl Bridge {
    async fn welcome(self: Arc<Self>, stream: TcpStream) {
        let mut admitted = None;
        let mut client = Client::default();
        #[allow(clippy::result_large_err, reason = "the library's signature")]
        let check = |request: &Request, mut response: Response| {
            let refuse = |status| {
                let mut response = ErrorResponse::new(None);
                *response.status_mut() = status;
                response
            };
            self.check(request).map_err(refuse)?;
            let place =
                self.places.try_acquire().map_err(|_| refuse(StatusCode::SERVICE_UNAVAILABLE))?;
            let (agent, unbound) =
                wire::spawn(&self.processes, &self.options.command, ".".as_ref(), None).map_err(
                    |problem| {
                        eprintln!("The agent {problem}.");
                        refuse(StatusCode::FAILED_DEPENDENCY)
                    },
                )?;
            if unbound.is_none() {
                response.headers_mut().insert(BOUND_HEADER, 1.into());
            }
            client.key = request
                .headers()
                .get(CLIENT_HEADER)
                .and_then(|it| Some(it.to_str().ok()?.to_owned()));
            admitted = Some((place, agent));
            Ok(response)
        };
        let _ = stream.set_nodelay(true);
        let socket = timeout(
            HANDSHAKE_LIMIT,
            tokio_tungstenite::accept_hdr_async_with_config(stream, check, socket::limits()),
        )
        .await;
        if let (Ok(Ok(socket)), Some((_place, mut agent))) = (socket, admitted) {
            client
                .gone
                .run_until_cancelled(self.relay(&client, &mut socket::wire(socket), &mut agent))
                .await;
            client.gone.cancel();
            eprintln!("An agent ended: {}", agent.peer.end().await);
        }
    }

    fn check(&self, request: &Request) -> Result<(), StatusCode> {
        let header = |name| request.headers().get(name).map(|it| it.as_bytes());
        // Comparing hashes takes no longer for a guess that is nearly right.
        let hash = |bytes: &[u8]| digest(&SHA256, bytes).as_ref().to_vec();
        if header("origin")
            .is_some_and(|origin| self.options.origins.iter().all(|it| it.as_bytes() != origin))
        {
            Err(StatusCode::FORBIDDEN)
        } else if header("authorization").map(hash)
            != Some(hash(format!("Bearer {}", self.token).as_bytes()))
        {
            Err(StatusCode::UNAUTHORIZED)
        } else {
            Ok(())
        }
    }

    async fn relay(&self, client: &Client, socket: &mut Wire, agent: &mut Wire) -> Option<()> {
        let parse = |line: &Line| match line {
            Line::Message(text) => serde_json::from_str(text).unwrap_or_default(),
            Line::Stray(_) => Value::Null,
        };
        loop {
            tokio::select! {
                line = agent.incoming.recv() => {
                    if let Some(id) = parse(line.as_ref()?)["result"]["sessionId"].as_str() {
                        self.claim(id, client);
                    }
                    socket.outgoing.send(line?).ok()?;
                }
                line = socket.incoming.recv() => {
                    // Text for a login prompt could be a message in disguise.
                    let message = match line.as_ref()? {
                        Line::Stray(text) if text.is_empty() || text.contains('{') => continue,
                        line => parse(line),
                    };
                    let id = message["params"]["sessionId"].as_str();
                    if message["method"] != "session/list" && id.is_none_or(|id| self.may_use(id, client)) {
                        agent.outgoing.send(line?).ok()?;
                    } else if !message["id"].is_null() {
                        let error = json!({"code": -32602, "message": "The bridge shows a client only its own sessions"});
                        let reply = json!({"jsonrpc": "2.0", "id": message["id"], "error": error});
                        socket.outgoing.send(Line::Message(reply.to_string())).ok()?;
                    }
                }
            }
        }
    }

    fn may_use(&self, session: &str, client: &Client) -> bool {
        let owner = self.owners.lock().expect("no holder panics").get(session).cloned();
        let may = match &owner {
            Some(owner) if owner.gone == client.gone => return true,
            // Without a key, only a client that has left can be the one that comes back.
            Some(owner) => {
                owner.key == client.key && (client.key.is_some() || owner.gone.is_cancelled())
            }
            // From before the bridge started.
            None => session.len() >= SHORTEST_UNGUESSABLE_ID,
        };
        if may {
            // Its old socket may not have been noticed to be dead yet.
            owner.inspect(|owner| owner.gone.cancel());
            self.claim(session, client);
        }
        may
    }

    fn claim(&self, session: &str, client: &Client) {
        self.owners.lock().expect("no holder panics").insert(session.to_owned(), client.clone());
    }
}
