//! Which MCP servers a session must not start. The CLI applies the managed allow and deny lists
//! itself, but an organization's registry only in a terminal.

use futures::future::join_all;
use serde_json::{Value, json};

use super::account::{Api, json_of};
use super::error::Error;
use super::extensions::Extensions;
use super::governance::Governance;
use super::process::Cli;
use crate::agent::SessionSpec;

/// The CLI has no switch for all, so each is named. Those that it blocks get a warning.
pub async fn disabled(
    cli: &Cli,
    spec: &SessionSpec,
    governance: &Governance,
    extensions: &mut Extensions,
) -> Result<Vec<String>, Error> {
    let (found, built_in) = tokio::join!(
        cli.call("list its MCP servers", "mcp.discover", json!({"workingDirectory": spec.root()})),
        cli.call_if_known("list its MCP servers", "mcp.listBuiltinServerNames", json!({})),
    );
    let found = found?;
    let built_in = built_in?;
    let names = items(&built_in["names"]).filter_map(Value::as_str).chain(["github-mcp-server"]);
    let mut disabled: Vec<_> =
        names.chain(governance.preferences.list("disabledMcpServers")).map(String::from).collect();
    let mut wanted = Vec::new();
    for server in items(&found["servers"]) {
        let name = server["name"].as_str().unwrap_or_default().to_owned();
        if !spec.is_in_agent_mode() || !governance.allows_our_hook() {
            disabled.push(name);
        } else if server["enabled"] != false && server["source"] != "workspace" {
            wanted.push((name, Value::Null));
        }
    }
    let of_agents = extensions.agents.iter().flat_map(|it| it.mcp_servers.iter().flatten());
    wanted.extend(
        extensions.servers.iter().chain(of_agents).map(|(name, it)| (name.clone(), json!(it))),
    );
    wanted.retain(|it| !disabled.contains(&it.0));

    for (name, reason) in outside_registry(cli, spec, governance, wanted).await {
        extensions.warnings.push(format!("The MCP server {name} is off: {reason}."));
        extensions.servers.shift_remove(&name);
        for servers in extensions.agents.iter_mut().flat_map(|it| &mut it.mcp_servers) {
            servers.shift_remove(&name);
        }
        disabled.push(name);
    }
    Ok(disabled)
}

/// Each server that we can't show to be allowed, and why. A null configuration is the user's own.
async fn outside_registry(
    cli: &Cli,
    spec: &SessionSpec,
    governance: &Governance,
    servers: Vec<(String, Value)>,
) -> Vec<(String, String)> {
    let Some(account) =
        governance.account.as_ref().filter(|it| it.is_an_organizations() && !servers.is_empty())
    else {
        return Vec::new();
    };
    let policy = async {
        let api = account.api(cli, governance.preferences.text("proxyUrl").as_deref()).await?;
        let here = cli
            .call("name the repository", "gitHubRepository.atPath", json!({"path": spec.root()}))
            .await;
        let name = |it: &Value| Some(format!("{}/{}", it["owner"].as_str()?, it["name"].as_str()?));
        let repository = here.ok().and_then(|it| name(&it["repository"]));
        let query = Vec::from_iter(repository.as_deref().map(|it| ("repo", it)));
        Ok::<_, String>((api.get("/copilot/mcp_registry", &query).await?, api))
    };
    let (policy, api) = match policy.await {
        Ok(found) => found,
        Err(cause) => {
            let reason = format!(
                "your organization's MCP policy can't be fetched ({cause}). A /new chat tries again"
            );
            return servers.into_iter().map(|it| (it.0, reason.clone())).collect();
        }
    };
    let registries: Vec<_> = items(&policy["mcp_registries"])
        .filter(|it| it["registry_access"] != "allow_all")
        .collect();
    let Some(first) = registries.first() else { return Vec::new() };
    let owner = first["owner"]["login"].as_str().unwrap_or("your organization");
    let own =
        cli.call("list its MCP servers", "mcp.config.list", json!({})).await.unwrap_or_default();
    let check = async |(name, config): (String, Value)| {
        let config = if config.is_null() { &own["servers"][&name] } else { &config };
        let entries = join_all(registries.iter().map(|it| entry(&api, it, &name))).await;
        let is_listed = entries.iter().flatten().any(|it| describes(it, &name, config));
        let reason = match entries.into_iter().find_map(Result::err) {
            Some(cause) => format!(
                "the registry of {owner} can't be reached ({cause}). A /new chat tries again"
            ),
            None => format!("the policy of {owner} allows only the servers in its registry"),
        };
        (!is_listed).then_some((name, reason))
    };
    join_all(servers.into_iter().map(check)).await.into_iter().flatten().collect()
}

/// Null if it has none. A registry gets no token.
async fn entry(api: &Api, registry: &Value, name: &str) -> Result<Value, String> {
    const BAD_ADDRESS: &str = "its address is malformed";
    let base = registry["url"].as_str().unwrap_or_default().trim_end_matches('/');
    let mut url =
        reqwest::Url::parse(base.strip_suffix("/v0.1").unwrap_or(base)).or(Err(BAD_ADDRESS))?;
    url.path_segments_mut()
        .or(Err(BAD_ADDRESS))?
        .pop_if_empty()
        .extend(["v0.1", "servers", name, "versions", "latest"]);
    Ok(json_of(api.client.get(url)).await?["server"].clone())
}

/// Anyone can give a server a listed name, so its address or package must be the listed one too.
fn describes(entry: &Value, name: &str, config: &Value) -> bool {
    let (remotes, packages): (Vec<_>, Vec<_>) =
        (items(&entry["remotes"]).collect(), items(&entry["packages"]).collect());
    let is_same_url = |it: &&Value| {
        it["url"]
            .as_str()
            .zip(config["url"].as_str())
            .is_some_and(|(a, b)| a.trim_end_matches('/') == b.trim_end_matches('/'))
    };
    let is_run = |package: &&Value| {
        let Some(id) = package["identifier"].as_str() else { return false };
        let mut words =
            items(&config["args"]).chain([&config["command"]]).filter_map(Value::as_str);
        // A version may follow, and a registry may leave out npm's `@`.
        words.any(|word| {
            let rest = word.trim_start_matches('@').strip_prefix(id.trim_start_matches('@'));
            rest.is_some_and(|it| it.is_empty() || it.starts_with(['@', ':', '=']))
        })
    };
    entry["name"] == name
        && (remotes.is_empty() && packages.is_empty()
            || remotes.iter().any(is_same_url)
            || packages.iter().any(is_run))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listed_name_is_not_enough() {
        let entry = json!({"name": "a", "remotes": [{"url": "https://a.test/mcp"}], "packages": [{"identifier": "acme/a"}]});
        for (config, is_listed) in [
            (json!({"url": "https://a.test/mcp/"}), true),
            (json!({"url": "https://b.test/mcp"}), false),
            (json!({"command": "npx", "args": ["-y", "@acme/a@1.2"]}), true),
            (json!({"command": "npx", "args": ["-y", "@acme/another"]}), false),
            (Value::Null, false),
        ] {
            assert_eq!(describes(&entry, "a", &config), is_listed, "{config}");
        }
    }
}
