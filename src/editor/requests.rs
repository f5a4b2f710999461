//! Carries out Lua's requests. Whatever takes time runs as a task, and comes back as an input.

use std::sync::Arc;

use super::denied::DeniedList;
use super::messages::{Blocks, ChatId, EditorRequest, EditorUpdate, Replied};
use super::needs::{EditorHost, Needs};
use super::pane::Pane;
use super::{Backend, LoopInput, TaskResult, search};
use crate::chat::{Chat, ConnectionState, Level, Part, Ticket};
use crate::conversation::{Conversation, Setup};
use crate::domain::{AnswerCode, Choice, FileEdit, Proposal, Query, Reply, WAIT_FOR_ANSWER};
use crate::platform::tasks::blocking;
use crate::store;
use crate::store::journal;

impl Backend {
    pub fn handle(&mut self, id: ChatId, request: Result<EditorRequest, String>) {
        match (request, self.opening.get_mut(&id)) {
            (Err(error), _) => self.editor.send(&EditorUpdate {
                chat: id,
                refusal: Some(error),
                ..EditorUpdate::default()
            }),
            (Ok(EditorRequest::SignedIn), _) => self.agents.signed_in_again(),
            (Ok(EditorRequest::FindFiles { ticket, search }), _) => {
                let (names, editor, state) =
                    (self.file_names.clone(), self.editor.clone(), self.state.clone());
                tokio::task::spawn_blocking(move || {
                    let replies = vec![Replied::new(ticket, Ok(names.find(search, &state)))];
                    editor.send(&EditorUpdate { chat: id, replies, ..EditorUpdate::default() });
                });
            }
            (Ok(request), Some(waiting)) => waiting.push(request),
            (Ok(EditorRequest::Connect(setup)), None) => self.connect(id, *setup),
            (Ok(EditorRequest::Close), None) => self.panes.remove(&id).map_or((), Pane::close),
            (Ok(EditorRequest::Discard), None) => {
                self.panes.remove(&id).map_or((), |it| it.discard(self.state.clone()))
            }
            (Ok(request), None) => self.handle_for_pane(id, request),
        }
    }

    pub fn finish(&mut self, id: ChatId, result: TaskResult) {
        match (result, self.panes.get_mut(&id)) {
            (TaskResult::Opened(pane, setup), _) => {
                self.panes.insert(id, *pane);
                self.connect(id, *setup);
                for request in self.opening.remove(&id).unwrap_or_default() {
                    self.handle(id, Ok(request));
                }
            }
            (_, None) => {}
            // The user's keys may be waiting for it, so it waits for no frame.
            (TaskResult::HunksPlaced(ticket, hunks), _) => {
                let replies = vec![Replied::new(ticket, Ok(hunks))];
                self.editor.send(&EditorUpdate { chat: id, replies, ..EditorUpdate::default() });
            }
            (TaskResult::BlocksLocated(sent, places), Some(pane)) => {
                if sent == pane.chat().transcript.prompts_sent() {
                    pane.show_places(places);
                }
            }
            (TaskResult::Searched(ticket, hits), Some(pane)) => pane.reply(ticket, hits),
            (TaskResult::Forgot(ticket, part, reply), Some(pane)) => {
                let mut prompt = None;
                pane.change(|chat| prompt = reply.as_ref().ok().and_then(|_| chat.rewind(part)));
                pane.change_denied(|it| it.forget_from(part));
                pane.reply(ticket, reply.map(|_| prompt));
            }
            (TaskResult::DeniedLocated(lines), Some(pane)) => {
                pane.change_denied(|it| it.note_located(lines))
            }
            (TaskResult::Previewed(ticket, prompt), Some(pane)) => {
                pane.reply(ticket, prompt.map(|prompt| pane.chat().preview(prompt)));
            }
            (TaskResult::Queried(ticket, reply), Some(pane)) => {
                if let Some(Ok(Reply::Compacted { tokens_removed, .. })) = &reply {
                    let text = format!(
                        "Compacted: the model's context is {tokens_removed} tokens smaller."
                    );
                    pane.change(|chat| chat.transcript.notice(Level::Info, text));
                }
                pane.reply(ticket, reply.transpose());
            }
        }
    }

    pub fn locate(&self, id: ChatId, edits: Vec<(usize, FileEdit)>) {
        let toolbox = self.panes[&id].conversation.spec.toolbox.clone();
        let (parts, edits): (Vec<_>, Vec<_>) = edits.into_iter().unzip();
        self.spawn(id, async move {
            let lines = toolbox.editing.locate(edits).await;
            TaskResult::DeniedLocated(parts.into_iter().zip(lines).collect())
        });
    }

    fn handle_for_pane(&mut self, id: ChatId, request: EditorRequest) {
        // Without a pane the chat's `Connect` was refused, and Lua knows.
        let Some(pane) = self.panes.get_mut(&id) else { return };
        match request {
            EditorRequest::Ask { ticket, draft, settings } => {
                pane.conversation.update_settings(*settings);
                let host = pane.host.for_prompt(ticket);
                pane.drive(|it| it.ask(ticket, draft, host));
            }
            EditorRequest::Preview { ticket, draft, settings } => {
                pane.conversation.update_settings(*settings);
                let prompt = pane.conversation.gather(draft, pane.host.for_prompt(ticket));
                self.spawn(id, async move { TaskResult::Previewed(ticket, prompt.await) });
            }
            EditorRequest::Retry { ticket, settings } => {
                pane.conversation.update_settings(*settings);
                pane.drive(|it| it.retry(ticket));
            }
            EditorRequest::AllowAndRetry { ticket, part, settings } => {
                pane.conversation.update_settings(*settings);
                pane.change(|chat| chat.allow_and_retry(ticket, part))
            }
            EditorRequest::Supply { id, result, problem } => {
                pane.host.needs.supply(id, problem.map_or(Ok(result), Err))
            }
            EditorRequest::Query { ticket, query } => self.query(id, ticket, query),
            EditorRequest::Export { ticket } => pane.reply(ticket, Ok(pane.chat().export())),
            EditorRequest::SetMode { mode } => pane.change(|chat| chat.set_mode(mode)),
            EditorRequest::Answer { id, choice, reason } => {
                pane.change(|chat| chat.answer(&id, choice.as_deref(), reason.as_deref()))
            }
            EditorRequest::ApplyBlock { review, row, which, editor, previews } => {
                let line = pane.view.text_line_at(row).unwrap_or_default();
                let answer =
                    AnswerCode { editor, ..pane.chat().answer_code(line.0).unwrap_or_default() };
                let choice = match which {
                    Blocks::This => Choice::At(line),
                    Blocks::Last => Choice::Last(line),
                    Blocks::All => Choice::All,
                };
                pane.conversation.apply_unsaved(
                    review,
                    Proposal::Code(Box::new(answer), choice),
                    previews,
                )
            }
            EditorRequest::LocateBlocks { editor } => {
                let transcript = &pane.chat().transcript;
                let sent = transcript.prompts_sent();
                let answer = pane.chat().answer_code(transcript.parts().len().saturating_sub(1));
                let answer = AnswerCode { editor, ..answer.unwrap_or_default() };
                let toolbox = pane.conversation.spec.toolbox.clone();
                self.spawn(id, async move {
                    TaskResult::BlocksLocated(sent, toolbox.editing.describe_places(answer).await)
                });
            }
            EditorRequest::ListPrompts { ticket } => {
                pane.reply(ticket, Ok(pane.chat().rewind_points()))
            }
            EditorRequest::Rewind { ticket, part } => match pane.chat().cut_for_rewind(part) {
                Ok(cut) => {
                    let reply = pane.conversation.query_or_fail(Query::Forget(cut));
                    self.spawn(id, async move { TaskResult::Forgot(ticket, part, reply.await) });
                }
                Err(problem) => pane.reply::<()>(ticket, Err(problem)),
            },
            EditorRequest::ApplyDenied { review, part, previews } => {
                let edits = match pane.chat().transcript.parts().get(part) {
                    Some(Part::Call { call, .. }) => call.edits.clone(),
                    _ => Vec::new(),
                };
                pane.conversation.apply_unsaved(review, Proposal::Edits(edits), previews)
            }
            EditorRequest::PlaceHunks { ticket, proposed, text } => self.spawn(
                id,
                blocking(move || TaskResult::HunksPlaced(ticket, proposed.place(&text))),
            ),
            EditorRequest::LocateDenied => pane.change_denied(DeniedList::mark_stale),
            EditorRequest::Undo => pane.change(Chat::undo),
            EditorRequest::Diff { is_whole_chat } => {
                pane.change(|chat| chat.review_changes(Proposal::Diff { is_whole_chat }))
            }
            EditorRequest::Rules { ticket, without } => {
                let (editor, gate) = (self.editor.clone(), pane.conversation.spec.gate.clone());
                tokio::task::spawn_blocking(move || {
                    let (state, root) = (&gate.workspace.state, &gate.workspace.root);
                    let remove = |rule: String| {
                        store::rules::change(state, root, |all| all.retain(|it| *it != rule))
                    };
                    let all = without.map_or(Ok(()), remove).map(|()| {
                        serde_json::json!({"own": store::rules::load(state, root), "terminals": gate.restrictions.get().saved_rules})
                    });
                    editor.send(&EditorUpdate {
                        chat: id,
                        replies: vec![Replied::new(ticket, all)],
                        ..EditorUpdate::default()
                    });
                });
            }
            EditorRequest::Stop => pane.change(Chat::stop),
            EditorRequest::Withdraw => pane.change(Chat::withdraw),
            EditorRequest::Fit { width, allow_key } => pane.fit(width, allow_key),
            EditorRequest::Search { ticket, text } => {
                let reply = pane.conversation.query_or_fail(Query::Sessions);
                let state = self.state.clone();
                self.spawn(id, async move {
                    let hits = match reply.await {
                        Ok(Reply::Sessions(all)) => {
                            Ok(blocking(move || search::find(&state, all, &text)).await)
                        }
                        other => other.map(|_| Vec::new()),
                    };
                    TaskResult::Searched(ticket, hits)
                });
            }
            EditorRequest::Redraw => pane.redraw(),
            EditorRequest::Connect(_)
            | EditorRequest::SignedIn
            | EditorRequest::FindFiles { .. }
            | EditorRequest::Close
            | EditorRequest::Discard => {}
        }
    }

    fn connect(&mut self, id: ChatId, setup: Setup) {
        if let Some(pane) = self.panes.get_mut(&id) {
            pane.status = None;
            return pane.drive(|conversation| conversation.connect(&self.agents, setup));
        }
        self.opening.insert(id, Vec::new());
        let host =
            EditorHost { editor: self.editor.clone(), needs: Needs::new(), chat: id, ticket: None };
        let inputs = self.inputs.clone();
        let post = move |input| drop(inputs.send(LoopInput::Conversation(id, Box::new(input))));
        let state = self.state.clone();
        self.spawn(
            id,
            blocking(move || {
                let conversation =
                    Conversation::open(setup.clone(), &state, Arc::new(host.clone()), post);
                TaskResult::Opened(Box::new(Pane::new(conversation, host)), Box::new(setup))
            }),
        );
    }

    fn query(&mut self, id: ChatId, ticket: Ticket, query: Query) {
        let Some(pane) = self.panes.get_mut(&id) else { return };
        if let ConnectionState::Error(reason) = pane.chat().connection() {
            return pane.reply::<()>(ticket, Err(format!("No active session. {reason}")));
        } else if matches!(query, Query::Compact | Query::Login) && pane.chat().is_working() {
            return pane.reply::<()>(ticket, Err(WAIT_FOR_ANSWER.to_owned()));
        }
        let reply = pane.conversation.query(query.clone());
        let state = self.state.clone();
        self.spawn(id, async move {
            let mut reply = reply.await.ok();
            match (query, &mut reply) {
                (_, Some(Ok(Reply::Sessions(sessions)))) => {
                    let mut all = std::mem::take(sessions);
                    *sessions = blocking(move || {
                        search::describe(&state, &mut all);
                        all
                    })
                    .await
                }
                (Query::Delete { id }, Some(Ok(_))) => {
                    blocking(move || store::delete_session(&state, &id)).await
                }
                (Query::Fork { id }, Some(Ok(Reply::Forked { id: fork }))) => {
                    let fork = fork.clone();
                    blocking(move || journal::copy(&state, &id, &fork)).await
                }
                _ => {}
            }
            TaskResult::Queried(ticket, reply)
        });
    }
}
