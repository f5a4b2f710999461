//! Carries out Lua's requests. Whatever takes time runs as a task, and comes back as an input.

use std::sync::Arc;

use serde_json::json;

use super::messages::{ChatId, Request, Update};
use super::needs::EditorSources;
use super::pane::Pane;
use super::{Backend, Input};
use crate::agent::{self, Query, Reply, RequestKind, WAIT_FOR_ANSWER};
use crate::chat::{Connection, Level, Ticket};
use crate::context::{Proposal, gather};
use crate::conversation::{Conversation, Setup};
use crate::journal;

impl Backend {
    pub fn handle(&mut self, id: ChatId, request: Result<Request, String>) {
        let request = match request {
            Ok(Request::Connect(setup)) => return self.connect(id, *setup),
            Ok(Request::SignedIn) => return self.agents.signed_in_again(),
            Ok(request) => request,
            Err(error) => {
                return self.editor.send(&Update {
                    chat: id,
                    refusal: Some(error),
                    ..Update::default()
                });
            }
        };
        let sources = self.sources(id);
        // Without a pane the chat's `Connect` was refused, and Lua knows.
        let Some(pane) = self.panes.get_mut(&id) else { return };
        let agent = pane.conversation.agent.clone();
        match request {
            Request::Ask { ticket, draft, settings } => {
                pane.conversation.spec.toolbox.consent.update(Arc::from(settings));
                pane.drive(|it| {
                    it.ask(ticket, draft, EditorSources { agent, ticket: Some(ticket), ..sources })
                });
            }
            Request::Preview { ticket, draft, settings } => {
                pane.conversation.spec.toolbox.consent.update(Arc::from(settings));
                let (gate, sources) = (
                    pane.conversation.gate(),
                    EditorSources { agent, ticket: Some(ticket), ..sources },
                );
                let prompt = async move { gather(draft, &gate.await?, &sources).await };
                self.spawn(id, prompt, move |pane, prompt| {
                    pane.reply(ticket, prompt.map(|prompt| pane.chat().preview(prompt)));
                });
            }
            Request::Supply { id, excerpts, problem } => {
                self.needs.supply(id, problem.map_or(Ok(excerpts), Err))
            }
            Request::Query { ticket, query } => self.query(id, ticket, query),
            Request::Export { ticket } => pane.reply(ticket, Ok(pane.chat().export())),
            Request::Retry { ticket, settings } => {
                pane.conversation.spec.toolbox.consent.update(Arc::from(settings));
                pane.drive(|it| it.retry(ticket));
            }
            Request::SetMode { mode } => pane.change(|chat| chat.set_mode(mode)),
            Request::Answer { id, choice, reason } => {
                pane.change(|chat| chat.answer(&id, choice.as_deref(), reason.as_deref()))
            }
            Request::AllowAndRetry { ticket, part, settings } => {
                pane.conversation.spec.toolbox.consent.update(Arc::from(settings));
                pane.change(|chat| chat.allow_and_retry(ticket, part))
            }
            Request::Undo
                if pane.chat().is_working()
                    || pane.chat().pending().any(|it| it.kind == RequestKind::Edit) =>
            {
                pane.change(|chat| {
                    chat.say(Level::Error, "Finish or /stop what is under way first.")
                });
            }
            Request::Undo => pane.conversation.offer(Proposal::Undo),
            Request::Stop => pane.change(|chat| chat.stop()),
            Request::Withdraw => pane.change(|chat| chat.withdraw()),
            Request::Redraw => pane.redraw(),
            Request::Close => {
                pane.change(|chat| chat.close());
                pane.conversation.leave();
                self.panes.remove(&id);
            }
            Request::Connect(_) | Request::SignedIn => {}
        }
    }

    fn connect(&mut self, id: ChatId, setup: Setup) {
        let (sources, inputs) = (Box::new(self.sources(id)), self.inputs.clone());
        let post = move |input| drop(inputs.send(Input::Conversation(id, Box::new(input))));
        let pane = (self.panes.entry(id)).or_insert_with(|| {
            Pane::new(Conversation::new(setup.clone(), &self.state, sources, post))
        });
        pane.status = None;
        pane.drive(|conversation| conversation.connect(&self.agents, setup));
    }

    /// It has no way to the agent, since a tool must not keep its own session open.
    fn sources(&self, chat: ChatId) -> EditorSources {
        EditorSources {
            editor: self.editor.clone(),
            needs: self.needs.clone(),
            agent: None,
            chat,
            ticket: None,
        }
    }

    fn query(&mut self, id: ChatId, ticket: Ticket, query: Query) {
        let Some(pane) = self.panes.get_mut(&id) else { return };
        if let Connection::Error(reason) = pane.chat().connection() {
            return pane.reply::<()>(ticket, Err(format!("No active session. {reason}")));
        } else if matches!(query, Query::Compact | Query::Login) && pane.chat().is_working() {
            return pane.reply::<()>(ticket, Err(WAIT_FOR_ANSWER.to_owned()));
        }
        let (reply, state) =
            (agent::ask(pane.conversation.agent.as_ref(), query.clone()), self.state.clone());
        self.spawn(id, reply, move |pane, reply| {
            // The connection failed meanwhile, and that has been reported.
            let Ok(reply) = reply else { return pane.reply(ticket, Ok(json!(null))) };
            match (query, &reply) {
                (Query::Delete { id }, Ok(_)) => journal::delete(&state, &id),
                (Query::Fork { id }, Ok(Reply::Forked { id: fork })) => {
                    journal::copy(&state, &id, fork)
                }
                (Query::Compact, Ok(Reply::Compacted { tokens_removed, .. })) => {
                    let text = format!(
                        "Compacted: the model's context is {tokens_removed} tokens smaller."
                    );
                    pane.change(|chat| chat.transcript.notice(Level::Info, text));
                }
                _ => {}
            }
            pane.reply(ticket, reply);
        });
    }

    fn spawn<T: Send + 'static>(
        &self,
        id: ChatId,
        task: impl Future<Output = T> + Send + 'static,
        then: impl FnOnce(&mut Pane, T) + Send + 'static,
    ) {
        let inputs = self.inputs.clone();
        tokio::spawn(async move {
            let result = task.await;
            let _ = inputs.send(Input::TaskDone(id, Box::new(move |pane| then(pane, result))));
        });
    }
}
