//! Plays prompts through one session with nobody to ask. `run` and `eval` both do only this.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::recorder::Recorder;
use super::report::Report;
use crate::agent::Agents;
use crate::chat::{Change, Level, News, Part};
use crate::conversation::{ConnectionStatus, Input, Setup};
use crate::domain::{Event, Query, RequestKind};
use crate::headless::{Session, Update};

const NO_RULE: &str = "no rule allows it, and nobody is here to ask";
const NO_PERSON: &str = "only a person can allow it, and nobody is here to ask";

#[derive(Clone, Default)]
pub struct Job {
    pub setup: Setup,
    pub custom_agent: Option<String>,
    pub prompts: Vec<String>,
    /// These go with the first prompt.
    pub files: Vec<PathBuf>,
    pub piped: Option<String>,
    pub timeout: Option<Duration>,
    /// The most replies of the model for each prompt.
    pub max_turns: Option<u32>,
    /// Deletes the agent's copy of the session afterwards.
    pub is_disposable: bool,
}

pub struct Finished {
    pub report: Report,
    /// No prompt got as far as the model.
    pub is_bad_setup: bool,
    pub has_connected: bool,
}

/// What the caller sees as it happens.
pub enum Seen<'a> {
    Raw(&'a serde_json::Value),
    /// A change, and the transcript as it is by now.
    Change(&'a Change, &'a [Part]),
}

struct Player<'a> {
    job: &'a Job,
    session: Session,
    recorder: Recorder,
    watch: &'a mut dyn FnMut(Seen),
    /// What comes before is history.
    has_begun: bool,
    has_sent: bool,
    is_resumed: bool,
    rounds: u32,
    round_has_calls: bool,
}

impl Job {
    pub async fn play(
        &self,
        agents: &Agents,
        state: &Path,
        cancel: &CancellationToken,
        watch: &mut dyn FnMut(Seen),
    ) -> Finished {
        let recorder = Recorder::start();
        let session = Session::open(agents, self.setup.clone(), state);
        let mut player = Player {
            job: self,
            session,
            recorder,
            watch,
            has_begun: false,
            has_sent: false,
            is_resumed: false,
            rounds: 0,
            round_has_calls: false,
        };
        let (result, was_cut) = tokio::select! {
            result = player.play() => (result, false),
            () = cancel.cancelled() => (Err("It was interrupted.".to_owned()), true),
            Some(limit) = async { tokio::time::sleep(self.timeout?).await; self.timeout } => (Err(format!("It took over {limit:?}.")), true),
        };
        player.session.stop();
        while let Some(update) = futures::FutureExt::now_or_never(player.session.next()) {
            player.take(&update);
        }
        let Player { session, recorder, has_sent, has_begun, .. } = player;
        let mut report = recorder.finish(session.chat().transcript.parts());
        let status = session.status();
        if let (true, Some(id), ConnectionStatus::Connected) =
            (self.is_disposable, status.session.clone(), status.connection)
        {
            cancel.run_until_cancelled(session.query(Query::Delete { id })).await;
        }
        report.success = result.is_ok();
        report.error = result.err();
        report.agent = status.agent;
        report.mode = status.mode.to_owned();
        report.model = status.answered_by.or(status.model);
        report.session = status.session.filter(|_| has_sent);
        Finished { report, is_bad_setup: !has_sent && !was_cut, has_connected: has_begun }
    }
}

pub fn unknown_session(id: &str) -> String {
    format!("There is no session {id}. Give the whole id.")
}

impl Player<'_> {
    async fn play(&mut self) -> Result<(), String> {
        while !self.has_begun {
            self.session.status().error.map_or(Ok(()), Err)?;
            self.step().await?;
        }
        if let Some(id) = self.job.setup.session.as_ref().filter(|_| !self.is_resumed) {
            return Err(unknown_session(id));
        } else if self.job.custom_agent.is_some() {
            self.session
                .query(Query::SetCustomAgent { name: self.job.custom_agent.clone() })
                .await?;
        }
        self.recorder.restart_clock();
        for (index, prompt) in self.job.prompts.iter().enumerate() {
            let (files, piped) = if index == 0 {
                (self.job.files.clone(), self.job.piped.clone())
            } else {
                Default::default()
            };
            self.session.send_with(prompt, files, piped);
            self.rounds = 0;
            let mut is_returned = false;
            loop {
                match self.step().await? {
                    Update::News(News::TurnEnded) => break,
                    Update::News(News::Returned { .. }) => is_returned = true,
                    // The reason follows.
                    Update::News(News::Message { level: Level::Error, text }) if is_returned => {
                        return Err(text);
                    }
                    _ => {}
                }
            }
            self.session.chat().failure.clone().map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    async fn step(&mut self) -> Result<Update, String> {
        let update = (self.session)
            .next_watching(|input| {
                self.recorder.watch(input);
                match input {
                    Input::Agent(Event::Raw(event)) => (self.watch)(Seen::Raw(event)),
                    Input::Agent(Event::Connected { resumed, .. }) => self.is_resumed = *resumed,
                    Input::Agent(Event::Call { .. }) => self.round_has_calls = true,
                    Input::Agent(Event::RoundEnded) => {
                        self.rounds += u32::from(std::mem::take(&mut self.round_has_calls))
                    }
                    _ => {}
                }
                self.job.max_turns.is_some_and(|limit| self.rounds >= limit)
            })
            .await;
        let update =
            update.ok_or_else(|| format!("The model was not done after turn {}.", self.rounds))?;
        self.take(&update);
        Ok(update)
    }

    fn take(&mut self, update: &Update) {
        match update {
            Update::Change(change) if self.has_begun => {
                if let Change::Push(part) = change {
                    self.recorder.note_part(part);
                }
                (self.watch)(Seen::Change(change, self.session.chat().transcript.parts()));
            }
            // What went wrong on connecting.
            Update::Change(change @ Change::Push(Part::Notice { .. }))
                if self.job.setup.session.is_none() =>
            {
                (self.watch)(Seen::Change(change, &[]))
            }
            Update::Status(status) => {
                self.has_begun |= status.connection == ConnectionStatus::Connected
            }
            Update::Request(request) if request.kind != RequestKind::Question => {
                let reason = match request.uncovered.join("`, `") {
                    _ if request.is_reserved => NO_PERSON.to_owned(),
                    parts if parts.is_empty() || parts == request.body => NO_RULE.to_owned(),
                    parts => format!("{NO_RULE}. Not covered: `{parts}`"),
                };
                self.session.answer(&request.id, Err(&reason))
            }
            Update::Unanswered(id) => self.session.answer(id, Err("nobody is here to ask")),
            Update::News(News::Sent { .. }) => self.has_sent = true,
            _ => {}
        }
    }
}
