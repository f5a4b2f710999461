//! The models on offer: the account's, or the provider's, which the CLI doesn't list.

use serde_json::{Value, json};

use super::error::Error;
use super::link::Link;
use crate::agent::{ModelChoice, ModelInfo};
use crate::http::{self, cause};
use crate::settings::Provider;
use crate::subprocess::{output, shell};

/// A provider doesn't say which it takes.
const COMMON_EFFORTS: [&str; 3] = ["low", "medium", "high"];
const ALL_EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
const LOCAL_LIMIT: std::time::Duration = std::time::Duration::from_secs(2);
const MAX_LIST_BYTES: usize = 8 << 20;
const MAX_KEY_BYTES: usize = 64 << 10;

pub async fn list(link: &Link) -> Result<Vec<ModelInfo>, Error> {
    let text = |value: &Value| value.as_str().map(String::from);
    let Some(provider) = &link.provider else {
        let list = link.call("list models", "models.list", json!({})).await?;
        let enabled = |model: &&Value| model["policy"]["state"] != "disabled";
        let describe = |model: &Value| {
            let efforts = model["supportedReasoningEfforts"].as_array().into_iter().flatten();
            Some(ModelInfo {
                id: text(&model["id"])?,
                name: text(&model["name"]),
                efforts: efforts.filter_map(text).collect(),
                takes_images: model["capabilities"]["supports"]["vision"].as_bool(),
            })
        };
        return Ok(list["models"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(enabled)
            .filter_map(describe)
            .collect());
    };
    let list = tokio::time::timeout(link.cli.limit, fetch(provider)).await;
    let list = list.unwrap_or(Err("it took too long".to_owned())).map_err(|cause| {
        Error::Refused(format!("The provider did not list its models: {cause}. Use /model NAME."))
    })?;
    let describe = |model: &Value| {
        let efforts = COMMON_EFFORTS.map(String::from).into();
        Some(ModelInfo { id: text(&model["id"])?, name: None, efforts, takes_images: None })
    };
    Ok(list["data"].as_array().into_iter().flatten().filter_map(describe).collect())
}

/// The CLI takes a model that it doesn't know for one of 128,000 tokens. A server on this machine
/// often has far less, and is quick to ask.
pub async fn local_context_size(provider: &Provider, model: &str) -> Option<i64> {
    provider.base_url.parse().ok().filter(http::is_loopback)?;
    let list = tokio::time::timeout(LOCAL_LIMIT, fetch(provider)).await.ok()?.ok()?;
    let model = list["data"].as_array()?.iter().find(|it| it["id"] == model)?;
    model["meta"]["n_ctx"].as_i64().or(model["max_model_len"].as_i64()).filter(|it| *it > 0)
}

/// The CLI accepts any name, and fails only at the next prompt.
pub async fn check(link: &Link, ModelChoice { id, effort }: &ModelChoice) -> Result<(), Error> {
    let efforts = match &link.provider {
        Some(Provider { wire_model: Some(fixed), .. }) => {
            return Err(Error::Refused(format!(
                "The provider's wire model is fixed as {fixed}. Unset it to switch."
            )));
        }
        // It may serve models that it doesn't list.
        Some(_) => ALL_EFFORTS.map(String::from).into(),
        None => {
            let model = list(link).await?.into_iter().find(|model| model.id == *id);
            model
                .ok_or(Error::Refused(format!(
                    "Your account has no model {id}. /model lists them."
                )))?
                .efforts
        }
    };
    match effort {
        Some(effort) if !efforts.contains(effort) => {
            let known = if efforts.is_empty() { "none".to_owned() } else { efforts.join(", ") };
            Err(Error::Refused(format!("{id} has no reasoning effort {effort}. It has: {known}.")))
        }
        _ => Ok(()),
    }
}

/// True unless the account's list says otherwise.
pub async fn takes_images(link: &Link) -> bool {
    if link.provider.is_some() {
        return true;
    }
    let Some(current) = link.current_model().await else { return true };
    let models = list(link).await.unwrap_or_default();
    !models.iter().any(|model| model.id == current.id && model.takes_images == Some(false))
}

async fn fetch(provider: &Provider) -> Result<Value, String> {
    let client = http::client().build().map_err(cause)?;
    let base = provider.base_url.trim_end_matches('/');
    let (mut request, key_header) = match provider.kind.as_deref() {
        Some("anthropic") => {
            let url = format!("{}/v1/models", base.trim_end_matches("/v1"));
            (client.get(url).header("anthropic-version", "2023-06-01"), Some("x-api-key"))
        }
        Some("azure") => (client.get(format!("{base}/openai/v1/models")), Some("api-key")),
        _ => (client.get(format!("{base}/models")), None),
    };
    request = match (&provider.bearer_token, key(provider).await?, key_header) {
        (Some(token), ..) => request.bearer_auth(token),
        (None, Some(key), Some(header)) => request.header(header, key),
        (None, Some(key), None) => request.bearer_auth(key),
        (None, None, _) => request,
    };
    for (name, value) in provider.headers.iter().flatten() {
        request = request.header(name, value);
    }
    let response = request.send().await.and_then(|it| it.error_for_status()).map_err(cause)?;
    let body = http::body(response, MAX_LIST_BYTES).await?;
    serde_json::from_slice(&body).map_err(|_| "its reply is not JSON".to_owned())
}

async fn key(provider: &Provider) -> Result<Option<String>, String> {
    let Some(command) = &provider.api_key_command else { return Ok(provider.api_key.clone()) };
    match output(&mut shell(command), MAX_KEY_BYTES).await {
        Ok(Some(it)) if it.status.success() => {
            Ok(Some(String::from_utf8_lossy(&it.stdout).trim().to_owned()))
        }
        Ok(None) => Err(format!("its key command printed over {} KiB", MAX_KEY_BYTES >> 10)),
        _ => Err("its key command failed".to_owned()),
    }
}
