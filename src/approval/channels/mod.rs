//! Input channels: HTTP services that get the agent's questions too.

mod exchange;

use std::sync::Arc;

use exchange::Question;
use futures::future::join_all;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::ask_for_trust;
use crate::config::ChannelConfig;
use crate::config::channels::{Channel, parse_file};
use crate::context::Gate;
use crate::domain::{Event, EventBus, Lifetime, Request, RequestKind, visible};
use crate::store::trust::FilesToTrust;

const FILE: &str = ".github/copilot-input-channels.json";
const MAX_FILE_BYTES: usize = 64 << 10;

pub struct Channels {
    gate: Gate,
    events: EventBus,
    /// The text of the repository's file when the user last turned it down.
    declined: Mutex<Option<String>>,
}

/// The channels of a file that the user named. They get no approvals. Fails with the reason.
pub fn for_questions(text: &str) -> Result<Vec<ChannelConfig>, String> {
    let mut configs = parse_file(text)?;
    configs.iter_mut().try_for_each(|config| {
        config.approvals = false;
        config.resolve().map(drop)
    })?;
    Ok(configs)
}

impl Channels {
    /// Answers and problems come back as events.
    pub fn new(gate: Gate, events: EventBus) -> Arc<Self> {
        Arc::new(Channels { gate, events, declined: Mutex::default() })
    }

    /// Reports mistakes and asks for trust now, while the user is still at the keyboard.
    pub fn check(self: &Arc<Self>) {
        self.resolve(&self.gate.settings.get().channels);
        let channels = self.clone();
        // While one check waits for the user, another would only ask again.
        if self.declined.try_lock().is_ok() {
            tokio::spawn(async move { channels.of_repository().await });
        }
    }

    /// Sends the request to each channel that may have it, until `settled`.
    pub fn broadcast(self: &Arc<Self>, request: &Request, settled: CancellationToken) {
        let is_question = request.kind == RequestKind::Question;
        let is_sendable =
            request.lifetime == Lifetime::Turn && !request.is_private && !request.is_reserved;
        let details = request
            .body
            .split('\n')
            .map(|line| line.split('\t').map(visible).collect::<Vec<_>>().join("\t"));
        let question = Question {
            request_id: request.id.clone(),
            question: match is_question {
                true => request.heading.clone(),
                false => [visible(&request.heading) + ":"]
                    .into_iter()
                    .chain(details)
                    .collect::<Vec<_>>()
                    .join("\n"),
            },
            choices: request.remote_choices(),
            allow_freeform: request.allows_free_text,
        };
        let own = self.resolve(&self.gate.settings.get().channels);
        let channels = self.clone();
        tokio::spawn(async move {
            let ask_all = |all: Vec<Channel>| {
                join_all(all.into_iter().map(|it| channels.ask(it, &question, &settled)))
            };
            let own =
                own.into_iter().filter(|it| is_sendable && (is_question || it.approvals)).collect();
            let theirs = async {
                if is_sendable && is_question {
                    ask_all(channels.of_repository().await).await;
                }
            };
            tokio::join!(ask_all(own), theirs);
            channels.events.emit(Event::ChannelsDone { id: question.request_id.clone() });
        });
    }

    async fn ask(&self, channel: Channel, question: &Question, settled: &CancellationToken) {
        let id = question.request_id.clone();
        let by = visible(&channel.name);
        match exchange::ask(&channel, question, settled).await {
            Ok(Some(answer)) => self.events.emit(Event::Answered { id, answer, by }),
            Ok(None) => {}
            Err(problem) => {
                self.events.emit(Event::Warning(format!("The channel {by} failed: {problem}.")))
            }
        }
    }

    fn resolve(&self, configs: &[ChannelConfig]) -> Vec<Channel> {
        let resolve = |config: &ChannelConfig| {
            let warn = |problem| {
                self.events
                    .warn_once(&format!("The channel {} is left out: {problem}.", config.name))
            };
            config.resolve().map_err(warn).ok()
        };
        configs.iter().filter_map(resolve).collect()
    }

    /// The file is read anew each time, so that a change is never used untrusted.
    async fn of_repository(&self) -> Vec<Channel> {
        let mut declined = self.declined.lock().await;
        let workspace = &self.gate.workspace;
        let path = workspace.root.join(FILE);
        if self.gate.settings.get().is_unattended || !path.is_file() {
            return Vec::new();
        }
        let text = self.gate.read_repository_file(&path, &workspace.root, MAX_FILE_BYTES).await;
        let (configs, text) = match text.and_then(|text| Ok((parse_file(&text)?, text))) {
            Ok((configs, text)) if !configs.is_empty() && declined.as_ref() != Some(&text) => {
                (configs, text)
            }
            Ok(_) => return Vec::new(),
            Err(problem) => {
                self.events.warn_once(&format!("{FILE} is not used: {problem}."));
                return Vec::new();
            }
        };
        if configs.iter().any(|it| it.approvals) {
            self.events.warn_once(&format!(
                "{FILE} can't turn `approvals` on. Only the `channels` option can."
            ));
        }
        let to_trust = FilesToTrust {
            files: vec![(FILE.to_owned(), text.clone().into_bytes())],
            summary: configs.iter().map(ChannelConfig::describe).collect(),
        };
        let heading = format!("Trust {FILE}, and send the agent's questions to");
        match ask_for_trust(&heading, &to_trust, Lifetime::Connection, workspace, &self.events)
            .await
        {
            Ok(()) => return self.resolve(&configs),
            Err(denial) if denial.is_users() => *declined = Some(text),
            Err(_) => {}
        }
        Vec::new()
    }
}
