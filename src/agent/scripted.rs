//! An agent for tests, which plays a script in this process and calls our real tools.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use serde_json::Value;
use tokio::task::JoinHandle;

use super::copilot::calls::describe;
use super::driver::{Agent, Failure, Next, PROCESS_RESTARTS, Progress};
use super::{Agents, SessionSpec};
use crate::domain::{Control, Event, Message, Mode, Query, Reply, ReplySender, Stream, TextChunk};

#[derive(Clone, Debug)]
pub enum Act {
    Say(&'static str),
    /// One of our tools, with its arguments.
    Call(&'static str, Value),
    /// It says nothing more, until it is stopped.
    Hang,
    /// It says nothing more, and won't stop.
    Freeze,
    /// It is done, and fails to say so.
    LoseEnd,
    Die,
}

/// Its clones share the turns, and what the agent has got.
#[derive(Clone, Default)]
pub struct Script(Arc<Mutex<Lines>>);

#[derive(Default)]
pub struct Lines {
    /// One for each prompt to come.
    pub turns: VecDeque<Vec<Act>>,
    pub prompts: Vec<String>,
    /// How many connections fail before the next that works.
    pub failed_starts: u32,
}

impl Script {
    pub fn agents(&self) -> Agents {
        Agents { script: Some(self.clone()), ..Agents::default() }
    }

    pub fn lines(&self) -> MutexGuard<'_, Lines> {
        self.0.lock().unwrap()
    }
}

pub struct Scripted {
    script: Script,
    spec: SessionSpec,
}

#[derive(Default)]
pub struct Stage {
    /// What is left of the turn under way.
    acts: Option<VecDeque<Act>>,
    call: Option<JoinHandle<()>>,
}

impl Scripted {
    pub fn new(script: Script, spec: SessionSpec) -> Self {
        Scripted { script, spec }
    }
}

#[async_trait]
impl Agent for Scripted {
    type Connection = Stage;
    /// None ends the turn.
    type Incoming = Option<Act>;
    type Error = &'static str;

    async fn connect(&mut self) -> Result<Stage, &'static str> {
        let mut lines = self.script.lines();
        let Some(left) = lines.failed_starts.checked_sub(1) else { return Ok(Stage::default()) };
        lines.failed_starts = left;
        Err("It won't start.")
    }

    fn announce(&mut self, _: &mut Stage) {
        self.spec.events.emit(Event::Connected {
            instructions: Vec::new(),
            resumed: true,
            mode: self.spec.mode,
            control: Control::Modes,
        });
    }

    async fn send(
        &mut self,
        stage: &mut Stage,
        message: Message,
    ) -> Result<Progress, &'static str> {
        let mut lines = self.script.lines();
        lines.prompts.push(message.body);
        stage.acts = Some(lines.turns.pop_front().unwrap_or(vec![Act::Say("ok")]).into());
        Ok(Progress::Alive)
    }

    async fn stop(&mut self, stage: &mut Stage) {
        stage.acts.iter_mut().for_each(|acts| acts.retain(|it| matches!(it, Act::Freeze)));
    }

    async fn set_mode(&mut self, _: &mut Stage, mode: Mode) -> Result<Next, &'static str> {
        self.spec.mode = mode;
        Ok(Next::Announce)
    }

    async fn query(
        &mut self,
        _: &mut Stage,
        _: Query,
        reply: ReplySender,
        _: bool,
    ) -> Result<Next, &'static str> {
        let _ = reply.send(Ok(Reply::Done(true)));
        Ok(Next::Continue)
    }

    async fn receive(stage: &mut Stage) -> Result<Option<Act>, &'static str> {
        if let Some(call) = &mut stage.call {
            call.await.unwrap();
            stage.call = None;
        }
        let Some(acts) = &mut stage.acts else { return std::future::pending().await };
        match acts.front() {
            Some(Act::Hang | Act::Freeze | Act::LoseEnd) => std::future::pending().await,
            Some(Act::Die) => Err("It died."),
            _ => Ok(acts.pop_front()),
        }
    }

    async fn handle(&mut self, stage: &mut Stage, act: Option<Act>) -> Progress {
        let spec = self.spec.clone();
        let id = uuid::Uuid::new_v4().to_string();
        match act {
            Some(Act::Say(text)) => spec.events.emit(Event::Whole(TextChunk {
                stream: Stream::Text,
                id,
                text: text.to_owned(),
            })),
            Some(Act::Call(tool, arguments)) => {
                let call = describe(tool, &arguments, spec.root());
                let attempt = spec.attempt(id.clone(), call.clone());
                spec.events.emit(Event::Call {
                    id: id.clone(),
                    call,
                    ours: true,
                    parent: None,
                    arguments: arguments.clone(),
                });
                stage.call = Some(tokio::spawn(async move {
                    let outcome = spec.toolbox.call(attempt, arguments).await;
                    spec.end_call(id, outcome).await;
                }));
            }
            _ => return Progress::TurnEnded,
        }
        Progress::Alive
    }

    async fn end_turn(&mut self, stage: &mut Stage) {
        stage.acts = None;
    }

    async fn is_working(stage: &mut Stage) -> Option<bool> {
        Some(!matches!(stage.acts.as_ref()?.front(), Some(Act::LoseEnd)))
    }

    async fn kill(_: &mut Stage) -> &'static str {
        "It was frozen."
    }

    fn explain(&self, error: &'static str) -> Failure {
        Failure::Lost { message: error.to_owned(), restarts: PROCESS_RESTARTS }
    }
}
