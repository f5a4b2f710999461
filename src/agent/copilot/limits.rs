//! The token limits of a provider's model. As a server the CLI takes each for one of 128,000 tokens.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::timeout;

use super::models::fetch;
use super::process::{Cli, command};
use crate::agent::SessionSpec;
use crate::config::Provider;
use crate::platform::files::{file_name, unfinished};
use crate::platform::http;
use crate::platform::processes::Processes;

const LOCAL_LIMIT: Duration = Duration::from_secs(2);

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Limits {
    max_prompt_tokens: Option<i64>,
    max_output_tokens: Option<i64>,
}

/// Fills in those that the user hasn't set.
pub async fn complete(
    provider: &mut Provider,
    model: &str,
    cli: &Cli,
    processes: &Processes,
    spec: &SessionSpec,
) {
    if provider.max_prompt_tokens.is_some() && provider.max_output_tokens.is_some() {
        return;
    }
    let limits = match local_context_size(provider, model).await {
        None => catalogued(provider.model_id.as_deref().unwrap_or(model), cli, processes, spec)
            .await
            .unwrap_or_default(),
        max_prompt_tokens => Limits { max_prompt_tokens, max_output_tokens: None },
    };
    provider.max_prompt_tokens = provider.max_prompt_tokens.or(limits.max_prompt_tokens);
    provider.max_output_tokens = provider.max_output_tokens.or(limits.max_output_tokens);
}

/// A server on this machine often has far less room than its model could, and is quick to ask.
async fn local_context_size(provider: &Provider, model: &str) -> Option<i64> {
    let is_worth_asking =
        provider.max_prompt_tokens.is_none() && provider.api_key_command.is_none();
    provider.base_url.parse().ok().filter(|it| is_worth_asking && http::is_loopback(it))?;
    let models = timeout(LOCAL_LIMIT, fetch(provider)).await.ok()?.ok()?;
    let model = models.iter().find(|it| it["id"] == model)?;
    model["meta"]["n_ctx"].as_i64().or(model["max_model_len"].as_i64()).filter(|it| *it > 0)
}

/// Finding them takes a second, so they are kept for each version of the CLI.
async fn catalogued(
    model: &str,
    cli: &Cli,
    processes: &Processes,
    spec: &SessionSpec,
) -> Option<Limits> {
    let catalog =
        cli.call("list the models it knows", "models.getBuiltInCatalog", json!({})).await.ok()?;
    // It also knows names with a date or a vendor added.
    catalog["models"]
        .as_array()?
        .iter()
        .find(|it| it["id"].as_str().is_some_and(|id| is_named(model, id)))?;
    let status = cli.call("name its version", "status.get", json!({})).await.ok()?;
    let folder = spec.state().join("limits");
    let path = folder.join(file_name(&format!("{}-{model}", status["version"].as_str()?), "json"));
    let _one_at_a_time = cli.looking_up_limits.lock().await;
    if let Some(limits) = std::fs::read(&path).ok().and_then(|it| serde_json::from_slice(&it).ok())
    {
        return Some(limits);
    }
    let home = tempfile::tempdir().ok()?;
    let limits =
        timeout(cli.limit, ask_terminal(model, home.path(), processes, spec)).await.ok()??;
    let _ = unfinished(&folder, json!(limits).to_string().as_bytes()).map(|it| it.persist(path));
    Some(limits)
}

fn is_named(model: &str, id: &str) -> bool {
    model.to_lowercase().replace('.', "-").contains(&id.replace('.', "-"))
}

/// No call gives them. `copilot -p` does, with the failure of a request to a port that can't be open.
async fn ask_terminal(
    model: &str,
    home: &Path,
    processes: &Processes,
    spec: &SessionSpec,
) -> Option<Limits> {
    let mut command = command(&spec.settings());
    for (name, _) in
        std::env::vars_os().filter(|it| it.0.to_string_lossy().starts_with("COPILOT_PROVIDER"))
    {
        command.env_remove(name);
    }
    command
        .args(["-p", "x", "--output-format", "json", "--available-tools=none"])
        .envs([("COPILOT_OFFLINE", "true"), ("COPILOT_MODEL", model)])
        .env("COPILOT_PROVIDER_BASE_URL", "http://127.0.0.1:0")
        .env("COPILOT_HOME", home)
        .current_dir(home);
    let (_, stdout, peer) = processes.spawn(command, false).ok()?;
    let mut lines = BufReader::new(stdout).lines();
    while let Some(line) = lines.next_line().await.ok()? {
        let mut event: Value = serde_json::from_str(&line).unwrap_or_default();
        if event["type"] == "model.call_failure" {
            peer.kill().await;
            return serde_json::from_value(event["data"].take()).ok();
        }
    }
    None
}
