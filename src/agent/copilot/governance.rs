//! Gathers what the account's policies, the managed settings and the CLI's settings ask of a session.

use std::sync::Arc;

use copilot_sdk::rpc::SandboxConfig;
use serde_json::{Value, json};

use super::account::Account;
use super::error::Error;
use super::exclusion::Exclusion;
use super::preferences::{self, Preferences};
use super::process::Cli;
use super::sandbox::Confinement;
use crate::agent::SessionSpec;
use crate::context::confinement::Walls;
use crate::context::{Restrictions, Workspace};
use crate::platform::os;
use crate::platform::paths::resolve;
use crate::platform::tasks::blocking;
use crate::policy::Sandbox;
use crate::store::outputs;

pub struct Governance {
    pub account: Option<Account>,
    pub preferences: Preferences,
    pub exclusion: Option<Arc<Exclusion>>,
    /// None if commands run in none.
    pub sandbox: Option<SandboxConfig>,
    /// Set if that is the sandbox of auto mode.
    pub confinement: Option<Confinement>,
    /// The effective managed settings.
    managed: Value,
    /// What they turn off, and what won't work.
    pub warnings: Vec<String>,
}

impl Governance {
    /// Puts the restrictions in force. Without `uses_github` no login is needed, and nothing is excluded.
    pub async fn load(
        cli: &Arc<Cli>,
        spec: &SessionSpec,
        uses_github: bool,
    ) -> Result<Self, Error> {
        let resolve = json!({"workingDirectory": spec.root()});
        let (account, preferences, managed) = tokio::join!(
            Account::current(cli),
            Preferences::load(cli, spec.root()),
            cli.call_if_known("read the managed settings", "managedSettings.resolve", resolve),
        );
        // Signed out, the CLI would still create a session, and fail only at the first prompt.
        let account =
            if uses_github && spec.attach.is_none() { Some(account?) } else { account.ok() };
        let preferences = preferences?;
        let mut managed = managed?;
        let exclusion = (account.clone().filter(|it| uses_github && it.may_have_exclusions()))
            .map(|it| Exclusion::start(it, cli, preferences.text("proxyUrl"), spec.root()));
        let mut governance = Governance {
            account,
            preferences,
            exclusion,
            sandbox: None,
            confinement: None,
            managed: managed["resolved"]["settings"].take(),
            warnings: Vec::new(),
        };
        let sandbox = governance.resolve_sandbox(cli).await?;
        let root = spec.root().to_owned();
        let restrictions = Restrictions {
            saved_rules: blocking(move || preferences::saved_rules(&root)).await,
            denied_urls: governance.preferences.urls("deniedUrls"),
            allowed_urls: governance.preferences.urls("allowedUrls"),
            sandbox: sandbox.as_ref().map(|it| file_rules(&json!(it), spec)),
            exclusion: governance.exclusion.clone().map(|it| it as _),
            ..Restrictions::default()
        };
        spec.gate.restrictions.set(with_permissions(restrictions, &managed["permissionsContext"]));
        if spec.is_in_agent_mode() {
            governance.sandbox = sandbox;
            governance.confine(cli).await?;
            governance.check_sandbox(cli).await?;
            governance.name_lockdowns();
        }
        Ok(governance)
    }

    /// That setting also turns off the hook by which we make every tool ask.
    pub fn allows_our_hook(&self) -> bool {
        self.managed["allowManagedHooksOnly"] != true
    }

    /// Whether only plugins may supply `hooks`, `agents` or `mcp`.
    pub fn locks(&self, what: &str) -> bool {
        let locked = &self.managed["strictPluginOnlyCustomization"];
        *locked == true || locked.as_array().is_some_and(|all| all.iter().any(|it| it == what))
    }

    /// Whether a fetch has to leave the sandbox.
    pub fn blocks_network(&self) -> bool {
        json!(self.sandbox)["userPolicy"]["network"]["allowOutbound"] == false
    }

    pub fn allows_bypass(&self) -> bool {
        json!(self.sandbox)["allowBypass"] != false
    }

    /// The model for a new session, where the user names none.
    pub fn default_model(&self) -> Option<String> {
        self.managed["model"].as_str().map(String::from).or(self.preferences.text("model"))
    }

    /// In auto mode, puts our sandbox in place of the user's, if this machine can run one.
    async fn confine(&mut self, cli: &Cli) -> Result<(), Error> {
        let Some(scratch) = &cli.scratch else { return Ok(()) };
        let support = cli.call_if_known("check the sandbox", "sandbox.getHostSupport", json!({}));
        let (support, failure) = tokio::join!(support, blocking(os::sandbox_problem));
        let support = support?;
        let lack = || support["reason"].as_str().unwrap_or("This Copilot CLI has none.").to_owned();
        if let Some(reason) = (support["supported"] != true).then(lack).or(failure) {
            self.warnings.push(format!(
                "Commands ask first, as in agent mode, since no sandbox can run here. {reason}"
            ));
            return Ok(());
        }
        let confinement = Confinement::new(scratch);
        let layer = confinement.layer(self.preferences.get("sandbox"), &Walls::default());
        self.sandbox = Some(self.with_floor(cli, layer).await?);
        self.confinement = Some(confinement);
        Ok(())
    }

    async fn resolve_sandbox(&self, cli: &Cli) -> Result<Option<SandboxConfig>, Error> {
        let users = self.preferences.get("sandbox");
        if users["enabled"] != true && self.managed["sandbox"]["enabled"] != true {
            return Ok(None);
        }
        self.with_floor(cli, users.clone()).await.map(Some)
    }

    /// With what the managed settings demand of a sandbox.
    pub async fn with_floor(&self, cli: &Cli, own: Value) -> Result<SandboxConfig, Error> {
        let layers = [("userSandbox", &own), ("managedSandbox", &self.managed["sandbox"])];
        let layers =
            layers.into_iter().filter(|it| it.1.is_object()).map(|(name, it)| (name, it.clone()));
        let mut resolved = cli
            .call("set up the sandbox", "sandbox.resolveFlooredConfig", layers.collect())
            .await?;
        serde_json::from_value(resolved["sandboxJson"].take()).map_err(|error| {
            Error::Settings(format!(
                "The CLI's `sandbox` setting can't be used: {error}. Correct it"
            ))
        })
    }

    async fn check_sandbox(&mut self, cli: &Cli) -> Result<(), Error> {
        if self.sandbox.is_none() {
            return Ok(());
        }
        if self.managed["sandbox"]["enabled"] == true {
            self.warnings.push("The managed settings make commands run in a sandbox.".to_owned());
        }
        let support =
            cli.call_if_known("check the sandbox", "sandbox.getHostSupport", json!({})).await?;
        let mut features = support["capabilities"].as_array().into_iter().flatten();
        let network =
            features.find(|it| it["name"] == "network").filter(|_| !self.blocks_network());
        if let Some(reason) =
            support["reason"].as_str().or(network.and_then(|it| it["reason"].as_str()))
        {
            self.warnings.push(format!(
                "Commands will fail, since the sandbox is on and can't run here. {reason}"
            ));
        }
        Ok(())
    }

    fn name_lockdowns(&mut self) {
        if !self.allows_our_hook() {
            self.warnings.push(
                "The managed settings allow only their own hooks. Without ours, MCP tools, subagents, web \
                 search and the to-do list would run unasked, so they are off too. Nor can secrets be masked in \
                 a command's output."
                    .to_owned(),
            );
        } else if self.locks("hooks") {
            self.warnings
                .push("The managed settings turn off your hooks and the repository's.".to_owned());
        }
    }
}

fn file_rules(config: &Value, spec: &SessionSpec) -> Sandbox {
    let Workspace { root: workspace, state, .. } = &*spec.gate.workspace;
    let place = |path: &str| match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => resolve(&home.join(rest)),
        _ => resolve(&workspace.join(path)),
    };
    let paths = |list: &str| {
        let paths = config["userPolicy"]["filesystem"][list].as_array().into_iter().flatten();
        paths.filter_map(Value::as_str).map(place)
    };
    let own = (config["addCurrentWorkingDirectory"] != false).then(|| workspace.clone());
    Sandbox {
        denied: paths("deniedPaths").collect(),
        read_only: paths("readonlyPaths").chain([resolve(&outputs::folder(state))]).collect(),
        writable: paths("readwritePaths")
            .chain(own)
            .chain([resolve(&std::env::temp_dir())])
            .collect(),
    }
}

/// `context` is the CLI's `permissionsContext`.
pub fn with_permissions(restrictions: Restrictions, context: &Value) -> Restrictions {
    let managed = serde_json::from_value::<Option<_>>(context["permissions"].clone());
    let lockdown = (context["failClosed"] == true || managed.is_err())
        .then(|| "the managed settings can't be read, and nothing may run without them".to_owned());
    Restrictions { managed: managed.ok().flatten().unwrap_or_default(), lockdown, ..restrictions }
}
