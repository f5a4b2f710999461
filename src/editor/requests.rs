//! Carries out Lua's requests. Whatever takes time runs as a task, and comes back as an input.

use std::sync::Arc;

use serde_json::json;

use super::messages::{ChatId, Request, Update};
use super::needs::EditorSources;
use super::pane::Pane;
use super::{Backend, Input, Tasks};
use crate::agent::{self, Query, Reply, RequestKind, SessionSpec};
use crate::chat::{Connection, Level, Ticket};
use crate::consent::Consent;
use crate::context::{Draft, Prompt, Proposal, gather, resolve};
use crate::journal;
use crate::policy::Mode;
use crate::settings::Settings;
use crate::tools::Toolbox;

impl Backend {
    pub fn handle(&mut self, id: ChatId, request: Result<Request, String>) {
        let request = match request {
            Ok(Request::Connect {
                workspace,
                directory,
                session,
                model,
                custom_agent,
                attach,
                settings,
            }) => {
                let (workspace, settings) = (resolve(&workspace), Arc::<Settings>::from(settings));
                let sources = Box::new(self.sources(id, None));
                let inputs = self.inputs.clone();
                let post = move |pending| drop(inputs.send(Input::Pending(id, pending)));
                let consent = Consent::new(workspace.clone(), &self.state, settings.clone(), post);
                let spec = SessionSpec {
                    custom_agent,
                    attach,
                    mode: attach.map_or(settings.mode, |_| Mode::Attached),
                    toolbox: Arc::new(Toolbox::new(consent, sources)),
                    resume: session.is_some(),
                    id: session.unwrap_or_else(|| uuid::Uuid::new_v4().to_string()),
                    workspace,
                    directory: resolve(&directory),
                    model,
                    settings,
                };
                let pane = self.panes.entry(id).or_insert_with(|| {
                    Pane::new(spec.clone(), &self.journals, Tasks(id, self.inputs.clone()))
                });
                let emit = pane.tasks.emitter();
                return pane.connect(spec, |spec| self.copilot.open(spec, emit));
            }
            Ok(request) => request,
            Err(error) => {
                return self.editor.send(&Update {
                    chat: id,
                    refusal: Some(error),
                    ..Update::default()
                });
            }
        };
        // Without a pane the chat's `Connect` was refused, and Lua knows.
        let Some(pane) = self.panes.get_mut(&id) else { return };
        match request {
            Request::Ask { ticket, draft, settings } => {
                pane.spec.toolbox.consent.update(Arc::from(settings.clone()));
                pane.change(|chat| chat.enqueue(ticket, &draft.text));
                self.panes[&id].tasks.spawn(
                    self.gather(id, ticket, draft, settings),
                    move |pane, prompt| {
                        pane.change(|chat| chat.prepared(ticket, prompt));
                    },
                );
            }
            Request::Preview { ticket, draft, settings } => {
                // The instruction files are known only once the session is connected.
                let ready = agent::ask(pane.agent.as_ref(), Query::Ready);
                let prompt = self.gather(id, ticket, draft, settings);
                self.panes[&id].tasks.spawn(
                    async { tokio::join!(prompt, ready).0 },
                    move |pane, prompt| {
                        let preview = prompt.map(|prompt| pane.chat().preview(prompt));
                        pane.reply(ticket, preview);
                    },
                );
            }
            Request::Supply { id, excerpts, problem } => {
                self.needs.supply(id, problem.map_or(Ok(excerpts), Err));
            }
            Request::Query { ticket, query } => self.query(id, ticket, query),
            Request::Export { ticket } => pane.reply(ticket, Ok(pane.chat().export())),
            Request::Retry { ticket } => pane.change(|chat| chat.retry(ticket)),
            Request::SetMode { mode } => pane.change(|chat| chat.set_mode(mode)),
            Request::Answer { id, choice, reason } => {
                pane.change(|chat| chat.answer(&id, choice.as_deref(), reason.as_deref()))
            }
            Request::AllowAndRetry { ticket, part } => {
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
            Request::Undo => pane.offer(Proposal::Undo),
            Request::Stop => pane.change(|chat| chat.stop()),
            Request::Withdraw => pane.change(|chat| chat.withdraw()),
            Request::Redraw => pane.redraw(),
            Request::Close => {
                pane.change(|chat| chat.close());
                pane.save();
                self.panes.remove(&id);
            }
            Request::Connect { .. } => {}
        }
    }

    fn sources(&self, chat: ChatId, ticket: Option<Ticket>) -> EditorSources {
        // A tool must not keep its own session open.
        let agent = ticket.and_then(|_| self.panes.get(&chat)?.agent.clone());
        EditorSources {
            editor: self.editor.clone(),
            needs: self.needs.clone(),
            agent,
            chat,
            ticket,
        }
    }

    fn gather(
        &self,
        chat: ChatId,
        ticket: Ticket,
        draft: Draft,
        settings: Box<Settings>,
    ) -> impl Future<Output = Result<Prompt, String>> + use<> {
        let (sources, workspace) =
            (self.sources(chat, Some(ticket)), self.panes[&chat].spec.workspace.clone());
        async move { gather(draft, &workspace, &settings, &sources).await }
    }

    fn query(&mut self, id: ChatId, ticket: Ticket, query: Query) {
        let Some(pane) = self.panes.get_mut(&id) else { return };
        if let Connection::Error(reason) = pane.chat().connection() {
            return pane.reply::<()>(ticket, Err(format!("No active session. {reason}")));
        } else if matches!(query, Query::Compact) && pane.chat().is_working() {
            return pane
                .reply::<()>(ticket, Err("Wait for the answer, or /stop it, first.".to_owned()));
        }
        let (reply, journals) =
            (agent::ask(pane.agent.as_ref(), query.clone()), self.journals.clone());
        pane.tasks.spawn(reply, move |pane, reply| {
            // The connection failed meanwhile, and that has been reported.
            let Ok(reply) = reply else { return pane.reply(ticket, Ok(json!(null))) };
            match (query, &reply) {
                (Query::Delete { id }, Ok(_)) => journal::delete(&journals, &id),
                (Query::Fork { id }, Ok(Reply::Forked { id: fork })) => {
                    journal::copy(&journals, &id, fork)
                }
                (Query::Compact, Ok(Reply::Compacted { tokens_removed, .. })) => {
                    pane.change(|chat| {
                        let text = format!(
                            "Compacted: the model's context is {tokens_removed} tokens smaller."
                        );
                        chat.transcript.notice(Level::Info, text);
                    })
                }
                _ => {}
            }
            pane.reply(ticket, reply);
        });
    }
}
