//! Requests that wait for a person. The first answer wins, and no answer means no.

use super::{Activity, Chat, Level};
use crate::domain::{Answer, Denial, Lifetime, Outcome, Pending, Request, RequestKind, visible};

impl Chat {
    pub fn pending(&self) -> impl Iterator<Item = &Request> {
        self.pending.iter().map(|pending| &pending.request)
    }

    /// The parts of the calls that wait for an answer.
    pub fn waiting_calls(&self) -> Vec<usize> {
        let Activity::Answering(turn) = &self.activity else { return Vec::new() };
        let ids = self
            .pending()
            .filter_map(|it| Some(&it.call.as_ref()?.0))
            .chain(&turn.waiting_elsewhere);
        let mut parts: Vec<_> = ids.filter_map(|it| turn.part_of(it)).collect();
        // An agent starts no call of a reply until all are decided.
        if !parts.is_empty() {
            parts.extend(turn.unstarted(&self.transcript));
        }
        parts.sort();
        parts.dedup();
        parts
    }

    /// Here, or in the terminal that the chat has joined.
    pub fn is_waiting(&self) -> bool {
        !self.pending.is_empty()
            || matches!(&self.activity, Activity::Answering(turn) if !turn.waiting_elsewhere.is_empty())
    }

    pub(super) fn receive(&mut self, pending: Pending) {
        let Request { kind, call, scope, wider_scopes, lifetime, is_reserved, .. } =
            &pending.request;
        let is_late = match lifetime {
            Lifetime::Turn => {
                !matches!(self.activity, Activity::Answering(_))
                    || self.settled_scope.as_ref() == Some(scope)
            }
            Lifetime::AgentMode => !self.mode.acts(),
            Lifetime::Connection => false,
        };

        let is_repeat = matches!((&self.activity, call), (Activity::Answering(turn), Some((id, _)))
            if turn.approved.contains(&(id.clone(), scope.clone())));

        if is_late {
            self.settle(pending, Err(Denial::TurnEnded));
        } else if *kind == RequestKind::Approval
            && (is_repeat
                || !is_reserved
                    && (wider_scopes.iter().chain([scope]).any(|it| self.always.contains(it))
                        || call.as_ref().is_some_and(|(_, call)| self.use_retry(call))))
        {
            self.settle(pending, Ok("once".to_owned()));
        } else if *kind == RequestKind::Edit && self.always.contains(scope) {
            self.settle(pending, Ok("accept".to_owned()));
        } else {
            self.pending.push(pending);
        }
    }

    /// The user's answer. No `choice` refuses. One that comes too late, or doesn't fit, does nothing.
    pub fn answer(&mut self, id: &str, choice: Option<&str>, reason: Option<&str>) {
        let fits = |Pending { request, .. }: &Pending| {
            request.id == id && choice.is_none_or(|it| request.takes(it, &request.choices))
        };
        let Some(index) = self.pending.iter().position(fits) else { return };
        let pending = self.pending.remove(index);
        let reason = reason.map(str::trim).filter(|it| !it.is_empty()).map(String::from);
        let answer = match (pending.request.kind, choice) {
            (RequestKind::Question, Some(text)) => {
                self.transcript.notice(
                    Level::Info,
                    if pending.request.is_private {
                        "Answered in Neovim.".to_owned()
                    } else {
                        format!("Answered in Neovim: {text}")
                    },
                );
                Ok(text.to_owned())
            }
            (_, None | Some("deny" | "reject")) => Err(Denial::User(reason.clone())),
            (_, Some(choice)) => Ok(choice.to_owned()),
        };
        if let (Activity::Answering(turn), Some((call, _)), Ok(_)) =
            (&mut self.activity, &pending.request.call, &answer)
        {
            turn.approved.insert((call.clone(), pending.request.scope.clone()));
        }
        if pending.request.kind != RequestKind::Question && choice == Some("always") {
            self.always.insert(pending.request.scope.clone());
            std::mem::take(&mut self.pending).into_iter().for_each(|other| self.receive(other));
        } else if pending.request.kind == RequestKind::Approval && choice == Some("remember") {
            let rules = &pending.request.rules;
            self.transcript.notice(
                Level::Info,
                visible(&format!("Saved for this workspace: {}. See /rules.", rules.join(", "))),
            );
            let is_covered = |it: &mut Pending| {
                !it.request.rules.is_empty() && it.request.rules.iter().all(|it| rules.contains(it))
            };
            let covered: Vec<_> = self.pending.extract_if(.., is_covered).collect();
            covered.into_iter().for_each(|it| self.settle(it, Ok("once".to_owned())));
        } else if pending.request.kind == RequestKind::Trust && answer.is_err() {
            self.transcript
                .notice(Level::Info, "Not trusted. The chat goes on without those files.");
        }
        let reason = reason.filter(|_| pending.request.is_proposal && answer.is_err());
        self.settle(pending, answer);
        reason.into_iter().for_each(|it| self.refine(&it));
    }

    /// For a front end with nobody to ask.
    pub fn refuse_request(&mut self, id: &str, reason: &str) {
        self.refuse_pending(Denial::other(reason), |it| it.id == id);
    }

    pub(super) fn answer_from_channel(&mut self, id: &str, answer: String, channel: &str) {
        let Some(index) = self.pending.iter().position(|it| it.request.id == id) else { return };
        let request = &self.pending[index].request;
        if !request.takes(&answer, &request.remote_choices()) {
            let text =
                format!("The channel {channel} gave an answer that is not among the choices.");
            return self.transcript.notice(Level::Warning, text);
        }
        let (notice, answer) = match (request.kind, answer.as_str()) {
            (RequestKind::Question, _) => {
                (format!("Answered by {channel}: {}", visible(&answer)), Ok(answer))
            }
            (_, "once") => (format!("Allowed once by {channel}."), Ok(answer)),
            _ => (format!("Denied by {channel}."), Err(Denial::Channel(channel.to_owned()))),
        };
        self.transcript.notice(Level::Info, notice);
        let pending = self.pending.remove(index);
        self.settle(pending, answer);
    }

    pub(super) fn withdraw_requests(&mut self, scope: String, answerer: &str) {
        if self.pending().any(|it| it.scope == scope) {
            self.transcript.notice(Level::Info, format!("Answered or dismissed in {answerer}."));
        }
        self.refuse_pending(Denial::other("it has an answer"), |it| it.scope == scope);
        self.settled_scope = Some(scope);
    }

    pub(super) fn refuse_pending(&mut self, denial: Denial, which: impl Fn(&Request) -> bool) {
        let refused: Vec<_> = self.pending.extract_if(.., |it| which(&it.request)).collect();
        refused.into_iter().for_each(|pending| self.settle(pending, Err(denial.clone())));
    }

    fn settle(&mut self, Pending { request, reply }: Pending, answer: Answer) {
        // A stopped agent would not report it.
        if let (Activity::Answering(turn), Some((id, _)), Err(reason)) =
            (&mut self.activity, request.call, &answer)
            && request.kind != RequestKind::Question
        {
            turn.end_call(&mut self.transcript, &id, Outcome::Denied(reason.clone()));
        }
        let _ = reply.send(answer);
    }
}
