//! Keeps one session connected, whatever its agent. It restarts an agent that dies, reports one that
//! stalls, and ends one that won't stop.

use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep, sleep_until};

use super::driver::{Agent, Failure, Next, Progress};
use crate::config::Settings;
use crate::domain::{Command, Event, EventBus};
use crate::platform::shared::Shared;
use crate::platform::tasks::noting_sleep;

/// A frozen agent takes longer than this to stop a turn.
pub const STOP_LIMIT: Duration = Duration::from_secs(5);
/// How long an agent that has finished its answer gets to say that the turn is over.
const FINISHING_LIMIT: Duration = Duration::from_millis(500);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// An agent that lived this long starts the count of its deaths again.
const STEADY: Duration = Duration::from_secs(60);
const TRIES_AFTER_SLEEP: u32 = 5;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Idle,
    Answering,
    /// The answer is whole, but the agent may stay busy with a command in the background.
    Finishing,
    Stopping,
    /// The answer has stopped, and the same may keep the agent busy.
    Stopped,
}

pub struct Supervisor<A> {
    agent: A,
    commands: UnboundedReceiver<Command>,
    events: EventBus,
    settings: Shared<Settings>,
    phase: Phase,
    /// When the agent's silence has to be looked into, unless it is idle.
    deadline: Instant,
    /// Until the chat knows of the connection, a prompt is one that it has marked as interrupted.
    is_announced: bool,
    /// In a row.
    deaths: u32,
}

impl<A: Agent> Supervisor<A> {
    pub fn new(
        agent: A,
        commands: UnboundedReceiver<Command>,
        events: EventBus,
        settings: Shared<Settings>,
    ) -> Self {
        Supervisor {
            agent,
            commands,
            events,
            settings,
            phase: Phase::Idle,
            deadline: Instant::now(),
            is_announced: false,
            deaths: 0,
        }
    }

    /// Runs until the agent fails for good, or the sender of the commands is dropped.
    pub async fn run(mut self) {
        loop {
            self.events.emit(Event::Connecting);
            let started = Instant::now();
            let failure = match self.run_connection().await {
                Ok(Next::Close) => return,
                Ok(_) => continue,
                Err(error) => self.agent.explain(error),
            };
            if started.elapsed() > STEADY {
                self.deaths = 0;
            }
            match failure {
                Failure::Lost { restarts, .. } if self.deaths < restarts => {
                    self.events.emit(Event::Disconnected);
                    sleep(FIRST_PAUSE * 2u32.pow(self.deaths)).await;
                    self.deaths += 1;
                }
                failure => {
                    tracing::debug!(%failure, "the cause");
                    tracing::warn!("gave up connecting");
                    return self.events.emit(Event::ConnectFailed(failure.to_string()));
                }
            }
        }
    }

    /// A time limit may run out while the machine sleeps, and the network takes a while to return after it.
    async fn connect(&mut self) -> Result<A::Connection, A::Error> {
        let mut tries_left = 0;
        loop {
            let (result, has_slept) = noting_sleep(self.agent.connect()).await;
            tries_left = if has_slept { TRIES_AFTER_SLEEP } else { tries_left };
            if result.is_ok() || tries_left == 0 {
                return result;
            }
            drop(result);
            sleep(FIRST_PAUSE * 2u32.pow(TRIES_AFTER_SLEEP - tries_left)).await;
            tries_left -= 1;
        }
    }

    async fn run_connection(&mut self) -> Result<Next, A::Error> {
        let connection = &mut self.connect().await?;
        self.phase = Phase::Idle;
        self.is_announced = false;
        loop {
            if self.phase == Phase::Idle && self.commands.is_empty() {
                self.use_pause(connection).await;
            }
            let is_in_turn = self.phase != Phase::Idle;
            tokio::select! {
                biased;
                command = self.commands.recv() => match self.obey(connection, command).await? {
                    Next::Continue => {}
                    Next::Announce => self.is_announced = false,
                    end => return Ok(end),
                },
                incoming = A::receive(connection), if self.is_announced || is_in_turn => {
                    let progress = self.agent.handle(connection, incoming?).await;
                    self.advance(connection, progress).await;
                }
                () = sleep_until(self.deadline), if is_in_turn => self.check_silence(connection).await?,
            }
        }
    }

    async fn use_pause(&mut self, connection: &mut A::Connection) {
        if !self.is_announced {
            self.agent.announce(connection);
            self.is_announced = true;
        }
        let progress = self.agent.between_turns(connection).await;
        self.advance(connection, progress).await;
    }

    async fn obey(
        &mut self,
        connection: &mut A::Connection,
        command: Option<Command>,
    ) -> Result<Next, A::Error> {
        match command {
            None => {
                self.agent.close(connection).await;
                return Ok(Next::Close);
            }
            Some(Command::SetMode(mode)) => return self.agent.set_mode(connection, mode).await,
            Some(Command::Query(query, reply)) => {
                let is_busy = self.phase != Phase::Idle;
                return self.agent.query(connection, query, reply, is_busy).await;
            }
            Some(Command::Send(message)) if self.is_announced => {
                if message.steers && self.phase == Phase::Idle {
                    self.events.emit(Event::Resumed);
                }
                self.enter(Phase::Answering);
                let progress = self.agent.send(connection, message).await?;
                self.advance(connection, progress).await;
            }
            Some(Command::Stop(_guard))
                if matches!(self.phase, Phase::Answering | Phase::Finishing) =>
            {
                self.enter(Phase::Stopping);
                self.agent.stop(connection).await;
            }
            Some(Command::Send(_) | Command::Stop(_)) => {}
        }
        Ok(Next::Continue)
    }

    async fn advance(&mut self, connection: &mut A::Connection, progress: Progress) {
        match (progress, self.phase) {
            (Progress::TurnEnded, _) => {
                self.agent.end_turn(connection).await;
                self.phase = Phase::Idle;
                self.deaths = 0;
                self.events.emit(Event::Idle);
            }
            (Progress::AnswerEnded, Phase::Stopping) => self.enter(Phase::Stopped),
            (_, Phase::Stopping | Phase::Stopped) => {}
            (Progress::TurnBegan, _) => self.enter(Phase::Answering),
            (_, Phase::Idle) => {}
            (Progress::AnswerEnded, _) => self.enter(Phase::Finishing),
            (Progress::Alive, phase) => self.enter(phase),
        }
    }

    async fn check_silence(&mut self, connection: &mut A::Connection) -> Result<(), A::Error> {
        match (A::is_working(connection).await, self.phase) {
            (Some(false), _) => self.advance(connection, Progress::TurnEnded).await,
            (_, Phase::Stopping) => return Err(A::kill(connection).await),
            (_, Phase::Stopped) => self.enter(Phase::Stopping),
            (_, Phase::Finishing) => self.enter(Phase::Answering),
            _ => {
                self.events.emit(Event::Stalled);
                self.enter(Phase::Answering);
            }
        }
        Ok(())
    }

    fn enter(&mut self, phase: Phase) {
        let limit = match phase {
            Phase::Idle | Phase::Answering => self.settings.get().timeouts.stall,
            Phase::Finishing | Phase::Stopped => FINISHING_LIMIT,
            Phase::Stopping => STOP_LIMIT,
        };
        self.phase = phase;
        self.deadline = Instant::now() + limit;
    }
}

#[cfg(test)]
mod tests;
