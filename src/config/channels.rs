//! A channel as it is written in the options or in a repository's file, and as it is used.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Seconds, expand_environment, expand_variables};
use crate::domain::visible;
use crate::platform::http::is_loopback;

const MAX_CHANNELS: usize = 20;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ChannelConfig {
    pub name: String,
    #[cfg_attr(test, schemars(with = "String"))]
    endpoint: Endpoint,
    #[cfg_attr(test, schemars(with = "Option<f64>"))]
    timeout_sec: Option<Seconds>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    pub approvals: bool,
}

/// Checked as it is read, so that a mistake comes with its line.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
struct Endpoint(String);

#[derive(Deserialize)]
#[serde(try_from = "u64")]
struct VersionOne;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ChannelsFile {
    #[serde(rename = "version")]
    _version: VersionOne,
    input_channels: Vec<ChannelConfig>,
    #[serde(default, rename = "$schema")]
    _schema: IgnoredAny,
}

#[derive(Clone)]
pub struct Channel {
    pub name: String,
    pub endpoint: Url,
    pub headers: HeaderMap,
    pub timeout: Duration,
    pub approvals: bool,
}

pub fn parse_file(text: &str) -> Result<Vec<ChannelConfig>, String> {
    let file: ChannelsFile = serde_json::from_str(text).map_err(|error| {
        // A text in the wrong place may be a key.
        let message = error.to_string();
        message
            .split_once('"')
            .zip(message.rsplit_once('"'))
            .map_or(message.clone(), |(before, after)| before.0.trim_end().to_owned() + after.1)
    })?;
    if file.input_channels.len() > MAX_CHANNELS {
        return Err(format!("it has over {MAX_CHANNELS} channels"));
    }
    Ok(file.input_channels)
}

impl ChannelConfig {
    /// Fails with the reason, which holds no variable's value.
    pub fn resolve(&self) -> Result<Channel, String> {
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            let invalid = || format!("its header {name} is not valid in HTTP");
            let value = expand_environment(value)?;
            let mut value = HeaderValue::try_from(value).map_err(|_| invalid())?;
            value.set_sensitive(true);
            headers.insert(HeaderName::try_from(name).map_err(|_| invalid())?, value);
        }
        Ok(Channel {
            name: self.name.clone(),
            endpoint: safe_url(&expand_environment(&self.endpoint.0)?)?,
            headers,
            timeout: self.timeout_sec.as_ref().map_or(DEFAULT_TIMEOUT, |it| it.0),
            approvals: self.approvals,
        })
    }

    /// Where it would send what, with no variable's value.
    pub fn describe(&self) -> String {
        let mut variables = Vec::new();
        let mut blank = |text: &str, filler: &str| {
            let fill = |name: &str| {
                variables.push(format!("${name}"));
                Some(filler.to_owned())
            };
            expand_variables(text, fill)
                .ok()
                .and_then(|it| Url::parse(&it).ok())
                .map(|it| it.origin())
        };
        let origins = ["1", "2"].map(|filler| blank(&self.endpoint.0, filler));
        for value in self.headers.values() {
            blank(value, "");
        }
        variables.sort();
        variables.dedup();
        let place = match &origins {
            [Some(first), Some(second)] if first == second => first.ascii_serialization(),
            _ => self.endpoint.0.clone(),
        };
        let with =
            if variables.is_empty() { "no variables".to_owned() } else { variables.join(", ") };
        visible(&format!("{}: {place}, with {with}", self.name))
    }
}

fn safe_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).map_err(|error| format!("its endpoint is not a URL ({error})"))?;
    match url.scheme() {
        "https" => Ok(url),
        "http" if is_loopback(&url) => Ok(url),
        _ => Err("its endpoint must use HTTPS, except on loopback".to_owned()),
    }
}

impl TryFrom<String> for Endpoint {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // One with variables can be judged only once they are filled in.
        if expand_variables(&text, |_| Some(String::new()))? == text {
            safe_url(&text)?;
        }
        Ok(Endpoint(text))
    }
}

impl TryFrom<u64> for VersionOne {
    type Error = &'static str;

    fn try_from(version: u64) -> Result<Self, Self::Error> {
        if version == 1 { Ok(VersionOne) } else { Err("`version` must be 1") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_damaged_file_leaks_no_key_and_sends_nothing_in_the_clear(at in 0..125usize, cut in 0..12usize, put in r#"[\[\]{}":,$a1]{0,2}"#) {
            let mut text = r#"{"version":1,"inputChannels":[{"name":"a","endpoint":"https://a.example","headers":{"Key":"hush"},"timeoutSec":5}]}"#.to_owned();
            text.replace_range(at.min(text.len())..(at + cut).min(text.len()), &put);
            match parse_file(&text) {
                Ok(all) => assert!(all.iter().flat_map(ChannelConfig::resolve).all(|it| it.endpoint.scheme() == "https")),
                Err(problem) => assert!(problem.contains("line 1") && !problem.contains("hush"), "{problem}"),
            }
        }
    }
}
