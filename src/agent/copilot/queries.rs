//! Answers queries about sessions, models and usage. Replies are read field by field, since the
//! user's CLI may be older or newer than the SDK.

use std::time::{Duration, UNIX_EPOCH};

use copilot_sdk::{SessionId, SessionListFilter};
use serde_json::json;

use super::error::Error;
use super::failures::compaction_failure;
use super::link::SessionLink;
use super::{models, skills, tasks};
use crate::agent::server_errors::plain;
use crate::domain::{
    ContextUsage, Event, ModelChoice, ModelUsage, PlanStep, Query, Quota, Reply, SessionInfo,
    StepState, Usage, find_session,
};

/// Compacting waits for the model, so it gets this many times the usual limit.
const COMPACT_PATIENCE: u32 = 5;

/// Fails with a message for the user.
pub async fn answer(link: &SessionLink, query: Query) -> Result<Reply, String> {
    run(link, query).await.map_err(|error| match error {
        Error::Request { action, .. } if error.is_unknown_method() => {
            format!(
                "Your Copilot CLI can't {action}. Update it with `npm install -g @github/copilot`."
            )
        }
        Error::Request { action, source } => {
            format!("The Copilot CLI could not {action}: {}.", plain(&source.to_string()))
        }
        error => error.to_string(),
    })
}

async fn run(link: &SessionLink, query: Query) -> Result<Reply, Error> {
    let SessionLink { cli, session, .. } = link;
    match query {
        Query::Ready => link.governance.exclusion.iter().for_each(|it| it.forget_failures()),
        Query::Login => {
            return Err(Error::Refused("Run `copilot login` in a terminal.".to_owned()));
        }
        Query::OwnModes | Query::SetOwnMode { .. } => {
            return Err(Error::Refused("Copilot has only our modes.".to_owned()));
        }
        Query::Sessions => return Ok(Reply::Sessions(sessions(link).await?)),
        Query::FindSession { id } => return locate_session(link, id).await,
        Query::Rename { name } => {
            link.call("rename a session", "session.name.set", json!({"name": name})).await?;
        }
        Query::Delete { id } => {
            cli.request("delete a session", cli.client.delete_session(&SessionId::new(id))).await?;
        }
        Query::Fork { id } => {
            let fork =
                link.call("fork a session", "sessions.fork", json!({"sessionId": id})).await?;
            let id = fork["sessionId"]
                .as_str()
                .ok_or(Error::Refused("The CLI named no fork.".into()))?;
            return Ok(Reply::Forked { id: id.to_owned() });
        }
        Query::Compact => {
            let history = session.rpc().history();
            let limit = cli.limit * COMPACT_PATIENCE;
            let result =
                match cli.request_within(limit, "compact a session", history.compact()).await {
                    Err(error @ Error::Request { .. }) if error.is_unknown_method() => {
                        return Err(error);
                    }
                    Err(Error::Request { source, .. }) => {
                        return Err(Error::Refused(compaction_failure(&source.to_string())));
                    }
                    result => result?,
                };
            if !result.success {
                return Err(Error::Refused("The CLI found nothing to compact.".to_owned()));
            }
            let count = |tokens: i64| tokens.max(0) as u64;
            let context = result.context_window.map(|it| ContextUsage {
                used: count(it.current_tokens),
                limit: count(it.token_limit),
            });
            return Ok(Reply::Compacted { tokens_removed: count(result.tokens_removed), context });
        }
        Query::Models => return Ok(Reply::Models(models::list(link).await?)),
        Query::SetModel(choice) => {
            models::check(link, &choice).await?;
            switch_model(link, &choice).await?;
        }
        Query::CustomAgents => return Ok(Reply::CustomAgents(link.custom_agents.clone())),
        Query::SetCustomAgent { name } => set_custom_agent(link, name.as_deref()).await?,
        Query::Forget(cut) => super::rollback::forget(link, &cut).await?,
        Query::Usage => return Ok(Reply::Usage(usage(link).await?)),
        Query::Tasks => return Ok(Reply::Tasks(tasks::list(link).await?)),
        Query::StopTask { id } => return Ok(Reply::Done(tasks::stop(link, &id).await?)),
        Query::McpServers => return Ok(Reply::McpServers(tasks::servers(link).await?)),
        Query::Expand { name, input } => {
            return Ok(Reply::Prompt(skills::expand(link, &name, &input).await?));
        }
        Query::TakesImages => return Ok(Reply::Done(models::takes_images(link).await)),
    }
    Ok(Reply::Done(true))
}

pub async fn switch_model(link: &SessionLink, choice: &ModelChoice) -> Result<(), Error> {
    // The SDK's own call leaves out a null effort, and then the old one stays.
    let params = json!({"modelId": choice.id, "reasoningEffort": choice.effort});
    link.call("switch models", "session.model.switchTo", params).await.map(drop)
}

pub async fn set_custom_agent(link: &SessionLink, name: Option<&str>) -> Result<(), Error> {
    let (method, params) = match name {
        None => ("session.agent.deselect", json!({})),
        Some(name) if link.custom_agents.iter().any(|it| it.name == name) => {
            ("session.agent.select", json!({"name": name}))
        }
        Some(name) => {
            let names: Vec<_> = link.custom_agents.iter().map(|it| it.name.as_str()).collect();
            let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            return Err(Error::Refused(format!(
                "There is no custom agent {name}. There are: {known}."
            )));
        }
    };
    link.call("switch custom agents", method, params).await?;
    link.guard.iter().for_each(|it| {
        it.has_custom_agent.store(name.is_some(), std::sync::atomic::Ordering::Relaxed)
    });
    Ok(())
}

pub async fn plan(link: &SessionLink) -> Option<Event> {
    let todos = link.call("read the plan", "session.plan.readSqlTodos", json!({})).await.ok()?;
    let steps = todos["rows"].as_array()?.iter().map(|row| PlanStep {
        title: row["title"].as_str().unwrap_or_default().to_owned(),
        state: match row["status"].as_str() {
            Some("done") => StepState::Done,
            Some("in_progress") => StepState::Active,
            Some("blocked") => StepState::Blocked,
            _ => StepState::Open,
        },
    });
    Some(Event::Plan(steps.collect()))
}

async fn sessions(link: &SessionLink) -> Result<Vec<SessionInfo>, Error> {
    let mut filter = SessionListFilter::default();
    let workspace = &link.workspace;
    let folder = Some(workspace.to_string_lossy().into_owned());
    // A terminal may have been in any folder of the repository.
    *(if workspace.join(".git").exists() {
        &mut filter.git_root
    } else {
        &mut filter.working_directory
    }) = folder;
    let found =
        link.cli.request("list sessions", link.cli.client.list_sessions(Some(filter))).await?;
    let mut sessions: Vec<_> = (found.into_iter().filter(|it| !it.is_remote))
        .map(|it| SessionInfo {
            id: it.session_id.to_string(),
            title: it.summary,
            modified: it.modified_time,
            prompts: None,
        })
        .collect();
    sessions.sort_by(|a, b| b.modified.cmp(&a.modified));
    Ok(sessions)
}

async fn locate_session(link: &SessionLink, start: String) -> Result<Reply, Error> {
    let id = find_session(sessions(link).await?, &start).map_err(Error::Refused)?;
    let used = link
        .call("see who uses a session", "sessions.checkInUse", json!({"sessionIds": [id]}))
        .await;
    Ok(Reply::Found { in_use: used.is_ok_and(|used| used["inUse"][0] == id), id })
}

async fn usage(link: &SessionLink) -> Result<Usage, Error> {
    let metrics = link.call("report usage", "session.usage.getMetrics", json!({})).await?;
    let models =
        metrics["modelMetrics"].as_object().into_iter().flatten().map(|(model, it)| ModelUsage {
            model: model.clone(),
            requests: it["requests"]["count"].as_u64(),
            input_tokens: it["usage"]["inputTokens"].as_u64(),
            output_tokens: it["usage"]["outputTokens"].as_u64(),
        });
    let quotas = if link.provider.is_some() { Vec::new() } else { quotas(link).await };
    Ok(Usage { models: models.collect(), quotas })
}

/// `account.getQuota` gives a cached figure, with its own time as the date of the reset.
async fn quotas(link: &SessionLink) -> Vec<Quota> {
    let call =
        async |method| link.call("report the quota", method, json!({})).await.unwrap_or_default();
    let account = call("session.gitHubAuth.refreshCopilotUser").await;
    let user = &account["copilotUser"];
    let quota = call("session.quota.get").await;
    let dates = ["quota_reset_date_utc", "quota_reset_date", "limited_user_reset_date"];
    let usual_date = dates.iter().find_map(|it| user[it].as_str());
    let mut quotas: Vec<_> = (quota["snapshots"].as_object().into_iter().flatten())
        .map(|(name, it)| {
            let own_date = it["resetDateEpochMs"]
                .as_f64()
                .filter(|ms| it["resetDateEstimated"] != true && *ms < 1e14);
            let own_date = own_date.map(|ms| {
                humantime::format_rfc3339(UNIX_EPOCH + Duration::from_millis(ms as u64)).to_string()
            });
            Quota {
                name: name.replace('_', " "),
                used: it["usedRequests"].as_f64(),
                limit: it["entitlementRequests"]
                    .as_f64()
                    .filter(|_| it["isUnlimitedEntitlement"] != true),
                resets: own_date.or(usual_date.map(String::from)),
            }
        })
        .collect();
    quotas.sort_by_key(|it| (it.limit.is_none(), it.name.clone()));
    quotas
}
