//! The protocol's connection over a wire. All that the agent sends arrives in one queue, in order.

use std::io;

use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    CancelNotification, ReadTextFileRequest, ReadTextFileResponse, RequestPermissionRequest,
    RequestPermissionResponse, WriteTextFileRequest, WriteTextFileResponse,
};
use agent_client_protocol::{
    Agent, Client, Lines, Responder, UntypedMessage, V1, on_receive_notification,
    on_receive_request,
};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use super::Error;
use super::wire::{Line, Wire};
use crate::domain::Outcome;
use crate::platform::processes::Peer;

pub enum Incoming {
    /// The `update` of a `session/update`. It is read field by field, so that no addition voids it.
    Update(Value),
    Permission(Box<RequestPermissionRequest>, Responder<RequestPermissionResponse, V1>),
    Read(ReadTextFileRequest, Responder<ReadTextFileResponse, V1>),
    Write(WriteTextFileRequest, Responder<WriteTextFileResponse, V1>),
    /// A call of one of the editor's tools, with its arguments.
    Tool(&'static str, Value, oneshot::Sender<Outcome>),
    Stray(String),
    /// The agent has gone quiet after saying something between turns.
    Pause,
    /// To the request of this number.
    Reply(u64, Result<Value, agent_client_protocol::Error>),
}

pub struct RpcLink {
    connection: ConnectionTo<Agent>,
    inbox: UnboundedReceiver<Incoming>,
    pub post: UnboundedSender<Incoming>,
    outgoing: UnboundedSender<Line>,
    requests: u64,
    pub peer: Peer,
}

impl RpcLink {
    pub async fn open(Wire { incoming, outgoing, peer }: Wire) -> Result<Self, Error> {
        let (post, inbox) = unbounded_channel();
        let (hand_over, connection) = oneshot::channel();
        let sink = futures::sink::unfold(outgoing.clone(), async |outgoing, text| {
            outgoing.send(Line::Message(text)).map(|()| outgoing).map_err(io::Error::other)
        });
        let stream =
            futures::stream::unfold((incoming, post.clone()), async |(mut incoming, post)| {
                loop {
                    match incoming.recv().await? {
                        Line::Message(text) => return Some((Ok(text), (incoming, post))),
                        Line::Stray(text) => drop(post.send(Incoming::Stray(text))),
                    }
                }
            });
        let poster = || {
            let post = post.clone();
            move |incoming| {
                let _ = post.send(incoming);
                Ok(())
            }
        };
        let update = poster();
        let permission = poster();
        let read = poster();
        let write = poster();
        let client = Client
            .v1()
            .on_receive_notification(
                async move |mut it: UntypedMessage, _| {
                    update(Incoming::Update(
                        it.params.get_mut("update").map(Value::take).unwrap_or_default(),
                    ))
                },
                on_receive_notification!(),
            )
            .on_receive_request(
                async move |it: RequestPermissionRequest, reply, _| {
                    permission(Incoming::Permission(Box::new(it), reply))
                },
                on_receive_request!(),
            )
            .on_receive_request(
                async move |it: ReadTextFileRequest, reply, _| read(Incoming::Read(it, reply)),
                on_receive_request!(),
            )
            .on_receive_request(
                async move |it: WriteTextFileRequest, reply, _| write(Incoming::Write(it, reply)),
                on_receive_request!(),
            );
        let stop = peer.stop.clone();
        tokio::spawn(async move {
            let hold = async |connection: ConnectionTo<Agent>| {
                let _ = hand_over.send(connection.clone());
                stop.run_until_cancelled(connection.incoming_closed()).await;
                Ok(())
            };
            let _ = client.connect_with(Lines::new(sink, stream), hold).await;
            stop.cancel();
        });
        match connection.await {
            Ok(connection) => Ok(RpcLink { connection, inbox, post, outgoing, requests: 0, peer }),
            Err(_) => Err(Error::Lost(peer.end().await)),
        }
    }

    pub async fn next(&mut self) -> Result<Incoming, Error> {
        tokio::select! {
            biased;
            Some(incoming) = self.inbox.recv() => Ok(incoming),
            cause = self.peer.ended() => Err(Error::Lost(cause)),
        }
    }

    /// Returns the number that its `Incoming::Reply` will have.
    pub fn request(&mut self, method: &str, params: impl Serialize) -> u64 {
        self.requests += 1;
        let sent = UntypedMessage::new(method, params)
            .map(|it| self.connection.send_request(it).block_task());
        let number = self.requests;
        let replies = self.post.clone();
        let stop = self.peer.stop.clone();
        // In a task, since a request that is dropped sends a cancellation, which a login would read.
        tokio::spawn(async move {
            let reply = async { sent?.await }.await;
            // The library fails a request when its connection ends, and `next` reports that better.
            if reply.is_ok() || !stop.is_cancelled() {
                let _ = replies.send(Incoming::Reply(number, reply));
            }
        });
        number
    }

    /// What asks the agent to end this session's turn.
    pub fn canceller(&self, session: &str) -> impl Fn() + Send + Sync + use<> {
        let (connection, session) = (self.connection.clone(), session.to_owned());
        move || drop(connection.send_notification(CancelNotification::new(session.clone())))
    }

    pub fn type_line(&self, text: String) {
        let _ = self.outgoing.send(Line::Stray(text));
    }
}
