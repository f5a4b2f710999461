//! Which model answers, and who serves it. As a server the CLI ignores `COPILOT_PROVIDER_*` for
//! its sessions, so we read them for it.

use std::collections::HashMap;

use copilot_sdk::{AzureProviderOptions, ProviderConfig};

use super::error::Error;
use crate::agent::SessionSpec;
use crate::config::Provider;

pub struct Route {
    pub model: Option<String>,
    /// None means GitHub, which needs a login.
    pub provider: Option<Provider>,
}

impl Route {
    /// The option replaces the variables as a whole, so that their key never goes to its server.
    pub fn resolve(spec: &SessionSpec) -> Result<Self, Error> {
        let settings = spec.settings();
        let provider = match &settings.provider {
            Some(provider) => Some(provider.clone()),
            None => provider_from_environment()?,
        };
        let model = (spec.model.as_ref().map(|choice| choice.id.clone()))
            .or_else(|| settings.model.clone())
            .or_else(|| variable("COPILOT_MODEL"))
            .or_else(|| provider.as_ref()?.model_id.clone());
        if provider.is_some() && model.is_none() {
            let fix = "A provider needs a model. Set the `model` option or $COPILOT_MODEL";
            return Err(Error::Settings(fix.to_owned()));
        }
        Ok(Route { model, provider })
    }

    /// The CLI checks these as it starts, and exits offline without both.
    pub fn cli_environment(&self) -> Vec<(&'static str, &str)> {
        match (&self.provider, &self.model) {
            (Some(provider), Some(model)) => {
                vec![("COPILOT_PROVIDER_BASE_URL", &provider.base_url), ("COPILOT_MODEL", model)]
            }
            _ => Vec::new(),
        }
    }

    pub fn provider_config(&self) -> Option<ProviderConfig> {
        let provider = self.provider.clone()?;
        let mut config = ProviderConfig::new(provider.base_url);
        config.provider_type = provider.kind;
        config.api_key = provider.api_key;
        config.api_key_command = provider.api_key_command;
        config.bearer_token = provider.bearer_token;
        config.wire_api = provider.wire_api;
        config.transport = provider.transport;
        config.headers = provider.headers;
        config.model_id = provider.model_id;
        config.wire_model = provider.wire_model;
        config.max_prompt_tokens = provider.max_prompt_tokens;
        config.max_output_tokens = provider.max_output_tokens;
        config.azure = (provider.azure_api_version)
            .map(|version| AzureProviderOptions { api_version: Some(version) });
        Some(config)
    }
}

fn provider_from_environment() -> Result<Option<Provider>, Error> {
    let text = |name: &str| variable(&format!("COPILOT_PROVIDER_{name}"));
    let number = |name: &str| {
        let fix = format!("$COPILOT_PROVIDER_{name} is not a whole number. Correct it");
        text(name).map(|text| text.trim().parse().map_err(|_| Error::Settings(fix))).transpose()
    };
    let Some(base_url) = text("BASE_URL") else { return Ok(None) };
    Ok(Some(Provider {
        base_url,
        kind: text("TYPE"),
        api_key: text("API_KEY"),
        api_key_command: text("API_KEY_COMMAND"),
        bearer_token: text("BEARER_TOKEN"),
        wire_api: text("WIRE_API"),
        transport: text("TRANSPORT"),
        azure_api_version: text("AZURE_API_VERSION"),
        headers: text("HEADERS").as_deref().map(headers).transpose()?,
        model_id: text("MODEL_ID"),
        wire_model: text("WIRE_MODEL"),
        max_prompt_tokens: number("MAX_PROMPT_TOKENS")?,
        max_output_tokens: number("MAX_OUTPUT_TOKENS")?,
    }))
}

fn headers(text: &str) -> Result<HashMap<String, String>, Error> {
    let fix = "$COPILOT_PROVIDER_HEADERS has a line that is not `Name: Value`. Correct it";
    (text.replace("\\n", "\n").lines())
        .filter(|line| !line.trim().is_empty())
        .map(|line| {
            let (name, value) = line.split_once(':').ok_or(Error::Settings(fix.to_owned()))?;
            Ok((name.trim().to_owned(), value.trim().to_owned()))
        })
        .collect()
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn headers_read_back_as_written(wanted in proptest::collection::hash_map("[A-Z-]{1,5}", "[a-z:=]{0,5}", 0..4), gap in r"\\n|\r?\n+") {
            let text: String = wanted.iter().map(|(name, value)| format!("{name}: {value}{gap}")).collect();
            assert_eq!(headers(&text).ok(), Some(wanted));
        }
    }
}
