//! The GitHub account that the CLI is signed in to, and why it isn't if it isn't.

use std::time::Duration;

use reqwest::{Certificate, Client, Proxy, StatusCode};
use serde_json::{Value, json};

use super::error::Error;
use super::process::Cli;
use super::provider::variable;
use crate::agent::server_errors::plain;
use crate::platform::http;
use crate::platform::http::cause;

/// In the CLI's order. Any of them comes before a stored login.
const TOKEN_VARIABLES: [&str; 3] = ["COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"];
const REQUEST_LIMIT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 8 << 20;
pub const GITHUB_STATUS: &str = "Check your network and https://www.githubstatus.com";
const GET_A_SEAT: &str =
    "Ask your organization for one, or see https://github.com/settings/copilot";

/// The CLI's `authInfo`.
#[derive(Clone)]
pub struct Account(Value);

/// For the two policies that the CLI fetches in a terminal and doesn't tell a client of.
pub struct Api {
    pub client: Client,
    base: String,
    token: String,
}

impl Account {
    pub async fn current(cli: &Cli) -> Result<Self, Error> {
        let mut auth = cli.call("check the login", "account.getCurrentAuth", json!({})).await?;
        let account = Account(auth["authInfo"].take());
        if account.0.is_null() {
            let variable = TOKEN_VARIABLES.into_iter().find(|it| variable(it).is_some());
            return Err(why_signed_out(auth["authErrors"][0].as_str(), variable));
        } else if account.0["copilotUser"]["access_type_sku"] == "no_access" {
            let login = account.0["login"].as_str().unwrap_or_default();
            return Err(Error::Settings(format!(
                "The account {login} has no Copilot seat. {GET_A_SEAT}"
            )));
        }
        Ok(account)
    }

    pub fn token_variable(&self) -> Option<String> {
        self.0["envVar"].as_str().map(String::from)
    }

    pub fn may_have_exclusions(&self) -> bool {
        self.0["copilotUser"]["copilotignore_enabled"] == true
    }

    pub fn is_an_organizations(&self) -> bool {
        matches!(self.0["copilotUser"]["copilot_plan"].as_str(), Some("business" | "enterprise"))
    }

    /// It takes the CLI's token, proxy and certificates. Fails with the reason.
    pub async fn api(&self, cli: &Cli, proxy: Option<&str>) -> Result<Api, String> {
        let users = cli.call("name its token", "account.getAllUsers", json!({})).await;
        let users = users.map_err(|error| error.to_string())?;
        let is_current = |user: &&Value| {
            ["type", "host", "login"].iter().all(|it| user["authInfo"][it] == self.0[it])
        };
        let user = users.as_array().into_iter().flatten().find(is_current);
        let token = user.and_then(|it| it["token"].as_str()).ok_or("the CLI shares no token")?;

        let mut client = http::client().timeout(REQUEST_LIMIT).user_agent("copilot-ask.nvim");
        if let Some(url) =
            proxy.filter(|_| variable("HTTPS_PROXY").or(variable("https_proxy")).is_none())
        {
            client = client
                .proxy(Proxy::all(url).map_err(cause)?.no_proxy(reqwest::NoProxy::from_env()));
        }
        if let Some(Ok(bundle)) = variable("NODE_EXTRA_CA_CERTS").map(std::fs::read) {
            client =
                client.tls_certs_merge(Certificate::from_pem_bundle(&bundle).unwrap_or_default());
        }
        // Reading the system's certificates takes a while.
        let client = tokio::task::spawn_blocking(|| client.build().map_err(cause)).await;
        let base = api_address(self.0["host"].as_str().unwrap_or_default());
        Ok(Api {
            client: client.map_err(|error| error.to_string())??,
            base,
            token: token.to_owned(),
        })
    }
}

impl Api {
    pub async fn get(&self, path: &str, query: &[(&str, &str)]) -> Result<Value, String> {
        let url = reqwest::Url::parse_with_params(&format!("{}{path}", self.base), query);
        json_of(self.client.get(url.map_err(|error| error.to_string())?).bearer_auth(&self.token))
            .await
    }
}

/// Null if there is no such thing. Fails with the reason.
pub async fn json_of(request: reqwest::RequestBuilder) -> Result<Value, String> {
    let response = request.header("accept", "application/json").send().await.map_err(cause)?;
    match response.status() {
        StatusCode::NOT_FOUND => Ok(Value::Null),
        status if status.is_success() => {
            serde_json::from_slice(&http::body(response, MAX_REPLY_BYTES).await?)
                .map_err(|_| "the reply is not JSON".to_owned())
        }
        status => Err(format!("HTTP {status}")),
    }
}

fn api_address(host: &str) -> String {
    let name = host.trim_start_matches("https://").trim_end_matches('/');
    match name == "github.com" || name.ends_with(".ghe.com") {
        true => format!("https://api.{name}"),
        false => format!("https://{name}/api/v3"),
    }
}

/// What to do about a token that comes from the environment.
pub fn bad_variable(name: &str) -> String {
    let is_classic = variable(name).is_some_and(|it| it.starts_with("ghp_"));
    let fix = if is_classic {
        "Copilot takes no classic token: use a fine-grained one"
    } else {
        "Replace"
    };
    format!(
        "GitHub does not take the token in ${name}, which overrules any login. {fix} or unset it, and start again"
    )
}

/// The CLI gives the status only inside a sentence, as `(401)`.
fn why_signed_out(error: Option<&str>, variable: Option<&str>) -> Error {
    let status = |text: &str| text.split(['(', ')']).find_map(|it| it.parse::<u16>().ok());
    let said = |text: &str| plain(text.rsplit(": ").next().unwrap_or(text));
    match (error.map(|it| (status(it), said(it))), variable) {
        (None | Some((Some(401), _)), Some(name)) => Error::Refused(bad_variable(name) + "."),
        (None, None) => Error::SignedOut("Not signed in to GitHub Copilot"),
        (Some((Some(401), _)), None) => {
            Error::SignedOut("Your GitHub login has expired or was revoked")
        }
        (Some((Some(403 | 429), said)), _) if said.contains("rate limit") => Error::Settings(
            "GitHub's API is rate limited for your account. Wait a few minutes".to_owned(),
        ),
        (Some((Some(403 | 404), said)), variable) => {
            let whose =
                variable.map_or("your account".to_owned(), |it| format!("the token in ${it}"));
            Error::Settings(format!(
                "GitHub gives {whose} no access to Copilot ({said}). It needs a seat. {GET_A_SEAT}"
            ))
        }
        (Some((Some(status), _)), _) => {
            Error::Settings(format!("GitHub is unavailable (HTTP {status}). {GITHUB_STATUS}"))
        }
        (Some((None, _)), _) => {
            Error::Settings(format!("GitHub can't be reached. {GITHUB_STATUS}"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_goes_only_to_its_own_host() {
        for (host, api) in [
            ("https://github.com", "https://api.github.com"),
            ("https://acme.ghe.com/", "https://api.acme.ghe.com"),
            ("https://git.acme.test", "https://git.acme.test/api/v3"),
        ] {
            assert_eq!(api_address(host), api);
        }
    }
}
