//! Joins the session of a terminal's `copilot --ui-server`. The terminal keeps control of it, so we
//! send no tools, hooks, rules or settings.

use std::sync::Arc;

use copilot_sdk::{ResumeSessionConfig, SessionEvent};
use serde_json::json;

use super::error::Error;
use super::governance::Governance;
use super::history::History;
use super::link::{CopilotConnection, EVENT_BUFFER, SessionLink};
use super::process::Cli;
use super::{history, queries};
use crate::agent::SessionSpec;
use crate::domain::{Control, Event};

pub async fn attach(spec: &SessionSpec, port: u16) -> Result<CopilotConnection, Error> {
    let refuse = |problem: &str| {
        let fix = format!("Run `copilot --ui-server --host 127.0.0.1 --port {port}` in a terminal");
        Error::Settings(format!("Can't attach to port {port}: {problem}. {fix}"))
    };
    let cli = Cli::over_tcp(port, spec.settings().timeouts.request).await;
    let cli = Arc::new(cli.map_err(|error| refuse(&error.to_string()))?);
    let foreground = async {
        cli.client.verify_protocol_version().await?;
        cli.client.get_foreground_session_id().await
    };
    let id = match cli.request("name its session", foreground).await {
        Ok(Some(id)) if spec.resume && id != spec.id => {
            return Err(Error::Refused(format!(
                "The terminal has gone on to another session. `/attach {port}` joins that."
            )));
        }
        Ok(Some(id)) => id,
        Err(error @ Error::Protocol { .. }) => return Err(error),
        _ => return Err(refuse("what listens there shows no session")),
    };
    let mut config = ResumeSessionConfig::new(id.clone());
    config.suppress_resume_event = Some(true);
    config.event_buffer_capacity = Some(EVENT_BUFFER);
    let session =
        cli.request("share its session", Box::pin(cli.client.resume_session(config))).await?;
    let events = session.subscribe();
    let workspace = spec.root().to_owned();
    let governance = Governance::load(&cli, spec, true).await?;
    let link = SessionLink {
        cli,
        session,
        workspace,
        provider: None,
        custom_agents: Vec::new(),
        guard: None,
        _hooks: None,
        governance,
    };

    // A turn under way is played from its prompt, as if we had been there.
    let mut past =
        link.cli.request("read the session's history", link.session.get_events()).await?;
    let last_prompt = past.iter().rposition(|it| history::prompt(it).is_some());
    let is_busy = link.is_processing().await == Some(true);
    let mut backlog = past.split_off(last_prompt.filter(|_| is_busy).unwrap_or(past.len()));
    backlog.extend(open_forms(&link).await);

    let mut history = History::default();
    history.read(&past, &link.workspace);
    let mut news = vec![Event::Session(id.to_string()), Event::History(history.past)];
    news.extend(queries::plan(&link).await);
    news.extend(link.current_model().await.map(Event::Model));
    news.push(Event::Connected {
        instructions: Vec::new(),
        resumed: true,
        mode: spec.mode,
        control: Control::Attached,
    });
    Ok(CopilotConnection {
        link: link.share(),
        model_problem: None,
        turn: Default::default(),
        events,
        backlog: backlog.into(),
        news,
        ours: Vec::new(),
        fingerprint: Default::default(),
    })
}

/// They are not part of the stored history.
async fn open_forms(link: &SessionLink) -> Vec<SessionEvent> {
    let params = json!({"types": ["elicitation.requested", "elicitation.completed"], "max": 1000});
    let mut log =
        link.call("list open questions", "session.eventLog.read", params).await.unwrap_or_default();
    let mut events: Vec<SessionEvent> =
        serde_json::from_value(log["events"].take()).unwrap_or_default();
    let is_end = |event: &SessionEvent| event.event_type == "elicitation.completed";
    let ended: Vec<_> =
        events.iter().filter(|it| is_end(it)).map(|it| it.data["requestId"].clone()).collect();
    events.retain(|it| !ended.contains(&it.data["requestId"]));
    events
}
