//! Why a request to the model failed, as a cause and a fix.

use serde_json::Value;

use super::account::{GITHUB_STATUS, bad_variable};
use crate::agent::server_errors::plain;
use crate::domain::{Event, Remedy};

/// Whose credentials a request carries.
#[derive(Clone, Default)]
pub enum Credentials {
    #[default]
    Login,
    Variable(String),
    Provider,
}

/// `error` is a `session.error`. It calls every 401 and 403 an expired login, so `call` is the
/// `model.call_failure` before it, which has the server's own words.
pub fn explain(error: &Value, call: &Value, credentials: &Credentials) -> Event {
    let message = plain(error["message"].as_str().unwrap_or("The request failed"));
    let said = call["errorMessage"]
        .as_str()
        .map(plain)
        .filter(|it| !it.is_empty())
        .unwrap_or(message.clone());
    let link = error["url"].as_str().map_or(String::new(), |url| format!(". See {url}"));
    let status = error["statusCode"].as_u64();
    let (cause, remedy) = match (
        error["errorType"].as_str().unwrap_or_default(),
        status,
        credentials,
    ) {
        (_, Some(401 | 403), Credentials::Provider) => {
            (format!("The provider refused the request: {said}. Check its key"), Remedy::None)
        }
        (_, Some(401), Credentials::Variable(name)) => (bad_variable(name), Remedy::None),
        (_, Some(401), _) => {
            ("Your GitHub login has expired or was revoked".to_owned(), Remedy::SignIn)
        }
        (_, Some(403), _) | ("policy", ..) => (
            format!(
                "GitHub refused the request: {said}. Your organization's Copilot administrator sets its policy and seats{link}"
            ),
            Remedy::OtherModel,
        ),
        // The CLI's sentence has the time at which the limit lifts, and then advice for its terminal.
        ("rate_limit", ..) => (
            message.split(" or switch to").next().unwrap_or_default().to_owned(),
            Remedy::OtherModel,
        ),
        ("quota", _, Credentials::Login | Credentials::Variable(_)) => {
            (format!("Your Copilot quota is used up: {message}{link}"), Remedy::OtherModel)
        }
        (_, Some(status @ 500..), Credentials::Login | Credentials::Variable(_)) => (
            format!("GitHub is unavailable (HTTP {status}: {said}). {GITHUB_STATUS}"),
            Remedy::Retry,
        ),
        (.., Credentials::Login | Credentials::Variable(_))
            if call["failureKind"] == "transport" =>
        {
            (format!("GitHub can't be reached. {GITHUB_STATUS}"), Remedy::Retry)
        }
        _ if call["errorCode"] == "model_not_supported" => (said, Remedy::OtherModel),
        _ if error["remediation"] == "sign_in" => (message, Remedy::SignIn),
        ("context_limit", ..) => (message, Remedy::MakeRoom),
        _ => return Event::turn_failed(message + &link),
    };
    Event::TurnFailed(cause, remedy)
}

pub fn compaction_failure(message: &str) -> String {
    format!(
        "Compaction failed: {}. The context is as it was. /compact tries again, and /new starts afresh.",
        plain(message)
    )
}
