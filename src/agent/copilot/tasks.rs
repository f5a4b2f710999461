//! What runs beside the answer: commands in the background, subagents and MCP servers.

use std::time::SystemTime;

use serde_json::{Value, json};

use super::error::Error;
use super::link::SessionLink;
use crate::domain::{McpServer, Task};

/// Those that still run.
pub async fn list(link: &SessionLink) -> Result<Vec<Task>, Error> {
    let reply = link.call("list its tasks", "session.tasks.list", json!({})).await?;
    let task = |it: &Value| {
        Some(Task {
            id: it["id"].as_str()?.to_owned(),
            is_subagent: it["type"] == "agent",
            title: it["command"].as_str().or(it["description"].as_str())?.to_owned(),
            started: it["startedAt"].as_str().unwrap_or_default().to_owned(),
        })
    };
    Ok(reply["tasks"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|it| it["status"] == "running")
        .filter_map(task)
        .collect())
}

pub async fn stop(link: &SessionLink, id: &str) -> Result<bool, Error> {
    Ok(link.call("stop a task", "session.tasks.cancel", json!({"id": id})).await?["cancelled"]
        == true)
}

pub async fn has_subagent(link: &SessionLink) -> bool {
    list(link).await.is_ok_and(|all| all.iter().any(|it| it.is_subagent))
}

/// Ends the turn and what it has started. An abort would also end what earlier turns left running.
pub async fn stop_turn(link: &SessionLink, began: SystemTime) -> Result<(), Error> {
    let began = humantime::format_rfc3339_millis(began).to_string();
    let (own, earlier): (Vec<_>, Vec<_>) = list(link)
        .await
        .unwrap_or_default()
        .into_iter()
        .partition(|it| it.is_subagent || it.started >= began);
    if earlier.is_empty()
        || link.call("stop", "session.interruptMainTurn", json!({})).await.is_err()
    {
        return link.cli.request("stop", link.session.abort()).await;
    }
    for task in own {
        stop(link, &task.id).await?;
    }
    Ok(())
}

pub async fn servers(link: &SessionLink) -> Result<Vec<McpServer>, Error> {
    let reply = link.call("list its MCP servers", "session.mcp.list", json!({})).await?;
    let mut all = Vec::new();
    for it in reply["servers"].as_array().into_iter().flatten() {
        let text = |field: &str| it[field].as_str().map(String::from);
        let tools = match it["status"] == "connected" {
            true => {
                link.call(
                    "list a server's tools",
                    "session.mcp.listTools",
                    json!({"serverName": it["name"]}),
                )
                .await?
            }
            false => Value::Null,
        };
        let names =
            tools["tools"].as_array().into_iter().flatten().filter_map(|it| it["name"].as_str());
        all.push(McpServer {
            name: text("name").unwrap_or_default(),
            state: text("status").unwrap_or_default(),
            error: text("error"),
            tools: names.map(String::from).collect(),
        });
    }
    Ok(all)
}
