//! Creating or resuming a session. Both go through `connect`, so neither can miss the mode.

use std::sync::Arc;

use copilot_sdk::handler::{ApproveAllHandler, PermissionHandler};
use copilot_sdk::rpc::{InstructionsDiscoverRequest, McpDiscoverRequest};
use copilot_sdk::session::Session;
use copilot_sdk::{
    EventSubscription, ResumeSessionConfig, SessionConfig, SessionId, SystemMessageConfig,
};

use super::Copilot;
use super::error::Error;
use super::passive::{self, Deny};
use super::process::Cli;
use super::provider::Route;
use crate::agent::SessionSpec;
use crate::context::instructions::{self, Instructions};

const EVENT_BUFFER: usize = 4096;

pub struct Connection {
    pub cli: Arc<Cli>,
    pub session: Session,
    pub events: EventSubscription,
    pub resumed: bool,
    pub model: Option<String>,
    pub warnings: Vec<String>,
}

pub async fn connect(copilot: &Copilot, spec: &SessionSpec) -> Result<Connection, Error> {
    let route = Route::resolve(&spec.settings)?;
    let cli = copilot.launcher.get(&spec.settings, &route).await?;
    let client = &cli.client;
    // Signed out, the CLI would still create a session, and fail only at the first prompt.
    if route.provider.is_none()
        && !cli.request("check the login", client.get_auth_status()).await?.is_authenticated
    {
        return Err(Error::SignedOut);
    }
    let (mcp_servers, instructions) =
        tokio::join!(mcp_servers(&cli, spec), instructions(&cli, spec));
    let (mcp_servers, Instructions { text, warnings }) = (mcp_servers?, instructions);
    let system_message = format!("{text}{}", spec.settings.mode.briefing());
    let handler: Arc<dyn PermissionHandler> =
        if copilot.guards.handler { Arc::new(Deny) } else { Arc::new(ApproveAllHandler) };

    // The two configurations have the same fields and no common type. The CLI remembers none
    // of this, so a resume has to say it all again.
    macro_rules! configured {
        ($config:expr) => {{
            let mut config = $config;
            config.client_name = Some("copilot-ask.nvim".to_owned());
            config.working_directory = Some(spec.workspace.clone());
            config.model = route.model.clone();
            config.provider = route.provider_config();
            config.streaming = Some(true);
            config.event_buffer_capacity = Some(EVENT_BUFFER);
            config.system_message =
                Some(SystemMessageConfig::new().with_mode("append").with_content(&system_message));
            // The CLI's own loader follows imports and symlinks to any file.
            config.skip_custom_instructions = Some(true);
            config.enable_on_demand_instruction_discovery = Some(false);
            config.enable_skills = Some(false);
            config.enable_file_hooks = Some(false);
            config.enable_config_discovery = Some(false);
            config.disabled_mcp_servers = Some(mcp_servers.clone());
            config.available_tools = Some(passive::OFFERED_TOOLS.map(String::from).into());
            config.permission_handler = Some(handler.clone());
            config.hooks_handler = copilot.guards.hook.then(|| Arc::new(Deny) as _);
            config
        }};
    }

    let id = SessionId::new(&spec.id);
    let mut resumed = None;
    if spec.resume {
        let config = configured!(ResumeSessionConfig::new(id.clone()));
        match cli.request("resume the session", Box::pin(client.resume_session(config))).await {
            Err(error) if error.is_unknown_session() => {}
            result => resumed = Some(result?),
        }
    }
    let (session, resumed) = match resumed {
        Some(session) => (session, true),
        None => {
            let config = configured!(SessionConfig::default().with_session_id(id));
            (cli.request("create a session", Box::pin(client.create_session(config))).await?, false)
        }
    };
    let events = session.subscribe();
    if copilot.guards.rules {
        let permissions = session.rpc().permissions();
        let action = "apply passive mode";
        if !cli.request(action, permissions.configure(passive::deny_rules())).await?.success {
            let fix = "The Copilot CLI could not apply passive mode. Update it";
            return Err(Error::Settings(fix.to_owned()));
        }
    }
    let current = cli.request("name the model", session.rpc().model().get_current()).await;
    let model = current.ok().and_then(|current| current.model_id).or(route.model);
    Ok(Connection { cli, session, events, resumed, model, warnings })
}

/// Every server that a session would start: the CLI has no switch for all of them.
async fn mcp_servers(cli: &Cli, spec: &SessionSpec) -> Result<Vec<String>, Error> {
    let request = McpDiscoverRequest {
        working_directory: Some(spec.workspace.to_string_lossy().into_owned()),
        ..Default::default()
    };
    let found =
        cli.request("list its MCP servers", cli.client.rpc().mcp().discover(request)).await?;
    let built_in = "github-mcp-server".to_owned();
    Ok(found.servers.into_iter().map(|server| server.name).chain([built_in]).collect())
}

/// The user's own instructions as the CLI reads them, then the repository's as we do.
async fn instructions(cli: &Cli, spec: &SessionSpec) -> Instructions {
    let SessionSpec { workspace, directory, settings, .. } = spec.clone();
    let load =
        tokio::task::spawn_blocking(move || instructions::load(&workspace, &directory, &settings));
    let request =
        InstructionsDiscoverRequest { project_paths: Some(Vec::new()), ..Default::default() };
    let discover = cli.client.rpc().instructions();
    let own = cli.request("read your instructions", discover.discover(request)).await;

    let mut all = Instructions::default();
    match own {
        Ok(own) => (own.sources.iter())
            .filter(|source| source.project_path.is_none() && source.default_disabled != Some(true))
            .for_each(|source| all.add(&source.source_path, &source.content)),
        Err(error) => all.warnings.push(error.to_string()),
    }
    let repository = load.await.unwrap_or_default();
    all.text += &repository.text;
    all.warnings.extend(repository.warnings);
    all
}
