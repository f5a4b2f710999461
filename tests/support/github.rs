//! A stand-in for GitHub, so that the real CLI takes itself for signed in. The token is made up. As the
//! CLI's proxy, the scripted model ends every tunnel itself and forwards nothing.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

use super::home::{Home, ROOT};
use super::model::Step;

/// One for each wire format. The first is the default.
pub const MODELS: [&str; 3] = ["gemini-3.8-flash", "claude-sonnet-4.6", "gpt-5.4"];

impl Home {
    /// A member of the organization acme, in a clone of acme/app.
    pub fn signed_in() -> Self {
        let mut home = Home::signed_out();
        let (authority, tls) = certificates();
        let authority = home.write("../authority.pem", authority).display().to_string();
        // The CLI keeps the account and its settings in the cache, so only its own files are shared.
        std::fs::create_dir_all(home.path.join(".cache/copilot")).unwrap();
        home.link("../.cache/copilot/pkg", &format!("{ROOT}/target/tmp/cache/copilot/pkg"));
        home.environment.remove("XDG_CACHE_HOME");
        home.environment.extend([
            ("COPILOT_GITHUB_TOKEN", "gho_made_up".to_owned()),
            ("COPILOT_MODEL", MODELS[0].to_owned()),
            ("COPILOT_AUTO_UPDATE", "false".to_owned()),
            // GitHub turns this on from its side.
            ("COPILOT_CLI_ENABLED_FEATURE_FLAGS", "CONTENT_EXCLUSION".to_owned()),
            ("HTTP_PROXY", home.model.url.clone()),
            ("SSL_CERT_FILE", authority.clone()),
            ("NODE_EXTRA_CA_CERTS", authority),
        ]);
        home.run("git", &["remote", "add", "origin", "git@github.com:acme/app.git"]);
        home.model.state().tls = Some(tls);
        home.set_user(json!({}));
        let route = |path, body| home.model.route(path, 200, body);
        route("/user", json!({"login": "octo", "id": 1}));
        route("/copilot/mcp_registry", json!({"mcp_registries": []}));
        route("/models", json!({"object": "list", "data": models()}));
        route(
            "/models/session",
            json!({"available_models": MODELS, "selected_model": "gpt-5.4", "session_token": "s", "expires_at": 1u64 << 32}),
        );
        route(
            "/login/device/code",
            json!({"device_code": "d", "user_code": "ABCD-1234", "verification_uri": home.model.url, "expires_in": 900, "interval": 1}),
        );
        home
    }

    /// The same, with the token where `copilot login` puts it.
    pub fn with_stored_login(mut self) -> Self {
        self.environment.remove("COPILOT_GITHUB_TOKEN");
        self.set_cli_settings(json!({"storeTokenPlaintext": true}));
        self.issue_token("gho_first");
        self.run("copilot", &["login", "--device-code"]);
        self
    }

    /// What the next login gets.
    pub fn issue_token(&self, token: &str) {
        let body = json!({"access_token": token, "token_type": "bearer", "scope": "read:user"});
        self.model.route("/login/oauth/access_token", 200, body);
    }

    /// The usual account, but for these fields.
    pub fn set_user(&self, changes: Value) {
        let url = &self.model.url;
        let mut user = json!({
            "login": "octo", "copilot_plan": "business", "access_type_sku": "copilot_for_business_seat_quota",
            "chat_enabled": true, "is_mcp_enabled": true, "copilotignore_enabled": true, "analytics_tracking_id": "t",
            "organization_login_list": ["acme"], "organization_list": [{"login": "acme", "name": "Acme"}],
            "endpoints": {"api": url, "telemetry": format!("{url}/telemetry"), "exp": format!("{url}/exp")},
            "quota_reset_date": "2031-02-01", "quota_reset_date_utc": "2031-02-01T00:00:00.000Z",
            "quota_snapshots": quotas(258),
        });
        user.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        self.model.route("/copilot_internal/user", 200, user);
    }

    pub fn exclude(&self, paths: &[&str]) {
        let rules = json!([{"paths": paths, "source": {"name": "acme", "type": "Organization"}}]);
        let body =
            json!([{"rules": rules, "last_updated_at": "2027-01-01T00:00:00Z", "scope": "all"}]);
        self.model.route("/copilot_internal/content_exclusion", 200, body);
    }

    pub fn manage(&self, settings: Value) {
        self.model.route("/copilot_internal/managed_settings", 200, settings);
    }

    pub fn set_cli_settings(&self, settings: Value) {
        self.write("../.copilot/settings.json", settings.to_string());
    }

    /// The control: has the bare CLI make these calls at once, and returns what the model got back.
    pub fn bare(&self, calls: impl IntoIterator<Item = Step>) -> Vec<String> {
        self.model.reply(calls);
        self.run("copilot", &["--no-auto-update", "--allow-all-tools", "-p", "go"]);
        let results = self.model.messages("tool");
        self.model.state().log.clear();
        results
    }
}

/// With this many of 300 premium requests left.
pub fn quotas(left: u32) -> Value {
    let quota = |limit: u32, left: u32| {
        let percent = if limit == 0 { 100.0 } else { f64::from(100 * left) / f64::from(limit) };
        json!({
            "entitlement": limit, "remaining": left, "quota_remaining": left, "unlimited": limit == 0, "percent_remaining": percent,
            "overage_count": 0, "overage_permitted": false, "timestamp_utc": "2027-01-01T06:00:00.000Z",
        })
    };
    json!({"chat": quota(0, 0), "premium_interactions": quota(300, left)})
}

fn models() -> Vec<Value> {
    let model = |id: &str, endpoint: &str, multiplier: f64, efforts: &[&str], state: &str| {
        let supports = json!({
            "streaming": true, "tool_calls": true, "parallel_tool_calls": true, "vision": !id.starts_with("grok"),
            "reasoning_effort": efforts, "adaptive_thinking": id.starts_with("claude"),
        });
        let vision = json!({"max_prompt_images": 5, "max_prompt_image_size": 3 << 20, "supported_media_types": ["image/png", "image/jpeg"]});
        let limits = json!({"max_context_window_tokens": 200_000, "max_prompt_tokens": 168_000, "max_output_tokens": 32_000, "vision": vision});
        json!({
            "id": id, "name": id, "object": "model", "vendor": "Scripted", "version": id, "preview": false,
            "model_picker_enabled": true, "supported_endpoints": [endpoint], "policy": {"state": state, "terms": ""},
            "billing": {"is_premium": multiplier > 0.0, "multiplier": multiplier},
            "capabilities": {"type": "chat", "family": id, "tokenizer": "o200k_base", "supports": supports, "limits": limits},
        })
    };
    vec![
        model(MODELS[0], "/chat/completions", 0.33, &[], "enabled"),
        model(MODELS[1], "/v1/messages", 1.0, &["low", "medium", "high"], "enabled"),
        model(MODELS[2], "/responses", 1.0, &["low", "medium", "xhigh"], "enabled"),
        model("grok-4.5", "/chat/completions", 0.0, &[], "enabled"),
        model("claude-opus-5", "/v1/messages", 15.0, &[], "disabled"),
        model("claude-haiku-4.5", "/v1/messages", 0.33, &[], "unconfigured"),
    ]
}

/// A throwaway authority, and its certificate for the hosts that we stand in for.
fn certificates() -> (String, Arc<rustls::ServerConfig>) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "Stand-in");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let hosts = ["github.com", "api.github.com", "*.githubcopilot.com"].map(String::from);
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(hosts).unwrap().signed_by(&key, &authority).unwrap();
    #[allow(deprecated, reason = "the backend uses the same one")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap();
    let config =
        config.with_no_client_auth().with_single_cert(vec![certificate.der().clone()], key.into());
    (authority.pem(), Arc::new(config.unwrap()))
}
