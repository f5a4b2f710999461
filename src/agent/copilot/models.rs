//! The models on offer: the account's, or the provider's, which the CLI doesn't list.

use serde_json::{Value, json};

use super::error::Error;
use super::link::SessionLink;
use super::process::Cli;
use crate::config::Provider;
use crate::domain::{ModelChoice, ModelInfo};
use crate::platform::http::cause;
use crate::platform::{http, subprocess};

/// A provider doesn't say which it takes.
const COMMON_EFFORTS: [&str; 3] = ["low", "medium", "high"];
const ALL_EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
const MAX_PAGES: usize = 100;
const MAX_LIST_BYTES: usize = 8 << 20;
const MAX_KEY_BYTES: usize = 64 << 10;

pub async fn list(link: &SessionLink) -> Result<Vec<ModelInfo>, Error> {
    let Some(provider) = &link.provider else {
        return Ok(all_of_account(&link.cli)
            .await?
            .iter()
            .filter(|it| objection(it).is_none())
            .filter_map(describe)
            .collect());
    };
    let list = tokio::time::timeout(link.cli.limit, fetch(provider)).await;
    let list = list.unwrap_or(Err("it took too long".to_owned())).map_err(|cause| {
        Error::Refused(format!("The provider did not list its models: {cause}. Use /model NAME."))
    })?;
    let describe = |model: &Value| {
        let id = model["id"].as_str()?.to_owned();
        let efforts = COMMON_EFFORTS.map(String::from).into();
        Some(ModelInfo { id, efforts, ..ModelInfo::default() })
    };
    Ok(list.iter().filter_map(describe).collect())
}

/// None if the account lacks it. Refuses one that it may not use, which the CLI would take.
pub async fn of_account(cli: &Cli, id: &str) -> Result<Option<ModelInfo>, Error> {
    let all = all_of_account(cli).await?;
    let model = all.iter().find(|it| it["id"] == id);
    model.and_then(objection).map_or(Ok(model.and_then(describe)), |it| Err(Error::Refused(it)))
}

pub fn missing(id: &str) -> String {
    format!("Your account has no model {id}.")
}

async fn all_of_account(cli: &Cli) -> Result<Vec<Value>, Error> {
    let mut list = cli.call("list models", "models.list", json!({})).await?;
    Ok(serde_json::from_value(list["models"].take()).unwrap_or_default())
}

fn objection(model: &Value) -> Option<String> {
    let id = model["id"].as_str()?;
    match model["policy"]["state"].as_str()? {
        "disabled" => Some(format!("Your organization's policy disables the model {id}.")),
        "unconfigured" => Some(format!(
            "The model {id} has to be enabled first, with /model in the terminal's `copilot`."
        )),
        _ => None,
    }
}

fn describe(model: &Value) -> Option<ModelInfo> {
    let text = |value: &Value| value.as_str().map(String::from);
    Some(ModelInfo {
        id: text(&model["id"])?,
        name: text(&model["name"]),
        efforts: model["supportedReasoningEfforts"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(text)
            .collect(),
        takes_images: model["capabilities"]["supports"]["vision"].as_bool(),
        multiplier: model["billing"]["multiplier"].as_f64(),
    })
}

/// The CLI accepts any name, and fails only at the next prompt.
pub async fn check(
    link: &SessionLink,
    ModelChoice { id, effort }: &ModelChoice,
) -> Result<(), Error> {
    let efforts = match &link.provider {
        Some(Provider { wire_model: Some(fixed), .. }) => {
            return Err(Error::Refused(format!(
                "The provider's wire model is fixed as {fixed}. Unset it to switch."
            )));
        }
        // It may serve models that it doesn't list.
        Some(_) => ALL_EFFORTS.map(String::from).into(),
        None => match of_account(&link.cli, id)
            .await
            .and_then(|it| it.ok_or(Error::Refused(missing(id))))
        {
            Err(Error::Refused(problem)) => {
                return Err(Error::Refused(format!("{problem} /model lists the others.")));
            }
            model => model?.efforts,
        },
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
pub async fn takes_images(link: &SessionLink) -> bool {
    if link.provider.is_some() {
        return true;
    }
    let Some(current) = link.current_model().await else { return true };
    let models = list(link).await.unwrap_or_default();
    !models.iter().any(|model| model.id == current.id && model.takes_images == Some(false))
}

pub async fn fetch(provider: &Provider) -> Result<Vec<Value>, String> {
    let client = http::client_for(&provider.base_url).build().map_err(cause)?;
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
    let request = request.build().map_err(cause)?;
    let mut models = Vec::new();
    let mut after = None::<String>;
    for _ in 0..MAX_PAGES {
        let mut request = request.try_clone().ok_or("the request can't be repeated")?;
        if let Some(id) = &after {
            let name =
                if provider.kind.as_deref() == Some("anthropic") { "after_id" } else { "after" };
            request.url_mut().query_pairs_mut().append_pair(name, id);
        }
        let response =
            client.execute(request).await.and_then(|it| it.error_for_status()).map_err(cause)?;
        let body = http::body(response, MAX_LIST_BYTES).await?;
        let page: Value = serde_json::from_slice(&body).map_err(|_| "its reply is not JSON")?;
        let listed = page["data"].as_array().map_or(&[][..], Vec::as_slice);
        let last = listed.last().and_then(|it| it["id"].as_str()).map(String::from);
        // A server that ignores the cursor gives the same page again.
        if last == after {
            return Ok(models);
        }
        models.extend_from_slice(listed);
        after = last;
        if page["has_more"] != true {
            return Ok(models);
        }
    }
    Err(format!("its list has over {MAX_PAGES} pages"))
}

async fn key(provider: &Provider) -> Result<Option<String>, String> {
    let Some(command) = &provider.api_key_command else { return Ok(provider.api_key.clone()) };
    match subprocess::output(&mut subprocess::shell(command), MAX_KEY_BYTES).await {
        Ok(Some(it)) if it.status.success() => {
            Ok(Some(String::from_utf8_lossy(&it.stdout).trim().to_owned()))
        }
        Ok(None) => Err(format!("its key command printed over {} KiB", MAX_KEY_BYTES >> 10)),
        _ => Err("its key command failed".to_owned()),
    }
}
