//! Creating or resuming a session. Both go through `connect`, so neither can miss the mode.

use std::collections::VecDeque;
use std::sync::Arc;

use copilot_sdk::handler::{ApproveAllHandler, PermissionHandler};
use copilot_sdk::rpc::{InstructionsDiscoverRequest, McpDiscoverRequest};
use copilot_sdk::{
    LargeToolOutputConfig, ResumeSessionConfig, SessionConfig, SessionId, SystemMessageConfig,
};

use serde_json::json;

use super::error::Error;
use super::extensions::Extensions;
use super::guards::{self, AGENT_TOOLS, CORE_TOOLS, Guard};
use super::link::{Connection, EVENT_BUFFER, Link};
use super::process::Cli;
use super::provider::Route;
use super::queries;
use super::tools::{self, Outcomes};
use super::tripwire::Tripwire;
use super::{elicitation, history};
use crate::agent::{Agents, CustomAgent, Event, SessionSpec};
use crate::context::instructions::Instructions;
use crate::policy::Mode;
use crate::settings::Provider;

pub async fn connect(
    Agents { copilot, processes }: &Agents,
    spec: &SessionSpec,
    outcomes: &Outcomes,
) -> Result<Connection, Error> {
    if let Some(port) = spec.attach {
        return super::attach::attach(spec, port).await;
    }
    let mut route = Route::resolve(spec)?;
    if let (
        Some(provider @ Provider { max_prompt_tokens: None, api_key_command: None, .. }),
        Some(model),
    ) = (&mut route.provider, &route.model)
    {
        provider.max_prompt_tokens = super::models::local_context_size(provider, model).await;
    }
    let cli = copilot.launcher.get(processes, &spec.settings, &route).await?;
    let client = &cli.client;
    // Signed out, the CLI would still create a session, and fail only at the first prompt.
    if route.provider.is_none()
        && !cli.request("check the login", client.get_auth_status()).await?.is_authenticated
    {
        return Err(Error::SignedOut);
    }
    let (disabled_servers, Instructions { text, names, warnings }, extensions) = tokio::join!(
        disabled_servers(&cli, spec),
        instructions(&cli, spec),
        Extensions::load(&cli, spec)
    );
    let disabled_servers = disabled_servers?;
    let system_message = format!("{text}{}", spec.mode.briefing());
    let tripwire = Tripwire::new(&cli, spec, &extensions);
    let offered = crate::tools::offered(spec.mode, &spec.toolbox.consent.settings());
    let guard = Arc::new(Guard {
        mode: spec.mode,
        ours: offered.into_iter().map(|tool| tool.name).collect(),
        toolbox: spec.toolbox.clone(),
        has_custom_agent: Arc::default(),
        outcomes: outcomes.clone(),
        tripwire: tripwire.clone(),
    });
    let tools = tools::register(spec, &guard)?;
    let mut available: Vec<_> = CORE_TOOLS.map(String::from).into();
    available
        .extend(guard.ours.iter().filter(|name| !CORE_TOOLS.contains(&name.as_str())).cloned());
    if spec.mode == Mode::Agent {
        available.extend(AGENT_TOOLS.map(String::from));
    }
    let handler: Arc<dyn PermissionHandler> =
        if copilot.guards.handler { guard.clone() } else { Arc::new(ApproveAllHandler) };

    // The two configurations have the same fields and no common type. The CLI remembers none
    // of this, so a resume has to say it all again.
    macro_rules! configured {
        ($config:expr) => {{
            let mut config = $config;
            config.client_name = Some("copilot-ask.nvim".to_owned());
            config.working_directory = Some(spec.workspace.clone());
            config.model = route.model.clone();
            config.reasoning_effort = spec.model.as_ref().and_then(|choice| choice.effort.clone());
            config.provider = route.provider_config();
            // The CLI would put a long result in a temporary file, which the model may not read.
            config.large_output = Some(LargeToolOutputConfig::new().with_enabled(false));
            config.streaming = Some(true);
            // Only the result of a run has a place for them.
            config.enable_citations = Some(spec.settings.is_unattended);
            config.event_buffer_capacity = Some(EVENT_BUFFER);
            config.system_message =
                Some(SystemMessageConfig::new().with_mode("append").with_content(&system_message));
            // The CLI's own loader follows imports and symlinks to any file.
            config.skip_custom_instructions = Some(true);
            config.enable_on_demand_instruction_discovery = Some(false);
            config.enable_skills = Some(false);
            config.enable_file_hooks = Some(extensions.runs_hooks);
            config.enable_config_discovery = Some(false);
            config.disabled_mcp_servers = Some(disabled_servers.clone());
            config.mcp_servers = Some(extensions.servers.clone());
            config.custom_agents = Some(extensions.agents.clone());
            config.available_tools = Some(available.clone());
            config.tools = Some(tools.clone());
            config.elicitation_handler =
                Some(Arc::new(elicitation::Handler(spec.toolbox.consent.clone())));
            config.permission_handler = Some(handler.clone());
            config.hooks_handler = copilot.guards.hook.then(|| guard.clone() as _);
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
        let action = "apply the mode";
        if !cli.request(action, permissions.configure(guards::deny_rules(spec.mode))).await?.success
        {
            let fix = "The Copilot CLI could not apply the mode. Update it";
            return Err(Error::Settings(fix.to_owned()));
        }
    }
    let fingerprint = extensions.fingerprint(spec);
    let custom_agents = extensions
        .agents
        .into_iter()
        .map(|it| CustomAgent { name: it.name, description: it.description })
        .collect();
    let link = Link {
        cli,
        session,
        workspace: spec.workspace.clone(),
        provider: route.provider,
        custom_agents,
        has_custom_agent: guard.has_custom_agent.clone(),
        tripwire,
    };
    let mut news: Vec<_> =
        warnings.into_iter().chain(extensions.warnings).map(Event::Warning).collect();
    if resumed {
        news.extend(take_over(&link).await);
    }
    if spec.custom_agent.is_some()
        && let Err(error) = queries::set_custom_agent(&link, spec.custom_agent.as_deref()).await
    {
        news.push(Event::Warning(error.to_string()));
    }
    if resumed && spec.mode == Mode::Agent {
        news.extend(queries::plan(&link).await);
    }
    news.extend(link.current_model().await.map(Event::Model));
    news.push(Event::Connected { instructions: names, resumed, mode: spec.mode });
    tracing::info!(session = spec.id, resumed, "connected");
    Ok(Connection {
        link: Arc::new(link),
        events,
        backlog: VecDeque::new(),
        news,
        fingerprint,
        ours: guard.ours.clone(),
    })
}

/// Leaves the autopilot, plan mode or custom agent that a terminal may have left on, and reads
/// what the session holds. The guards hold even if a CLI lacks one of these calls.
async fn take_over(link: &Link) -> Vec<Event> {
    let (_, _, name, past) = tokio::join!(
        link.call("leave autopilot", "session.mode.set", json!({"mode": "interactive"})),
        link.call("leave a custom agent", "session.agent.deselect", json!({})),
        link.call("name the session", "session.name.get", json!({})),
        history::fetch(link),
    );
    let title = name.ok().and_then(|name| Some(Event::Title(name["name"].as_str()?.to_owned())));
    let history = match past {
        Ok(past) => Event::History(past),
        Err(error) => Event::Warning(error.to_string()),
    };
    title.into_iter().chain([history]).collect()
}

/// Outside agent mode, every server that a session would start: the CLI has no switch for all.
async fn disabled_servers(cli: &Cli, spec: &SessionSpec) -> Result<Vec<String>, Error> {
    let built_in = "github-mcp-server".to_owned();
    if spec.mode == Mode::Agent {
        return Ok(vec![built_in]);
    }
    let request = McpDiscoverRequest {
        working_directory: Some(spec.workspace.to_string_lossy().into_owned()),
        ..Default::default()
    };
    let found =
        cli.request("list its MCP servers", cli.client.rpc().mcp().discover(request)).await?;
    Ok(found.servers.into_iter().map(|server| server.name).chain([built_in]).collect())
}

/// The user's own instructions as the CLI reads them, then the repository's as we do.
async fn instructions(cli: &Cli, spec: &SessionSpec) -> Instructions {
    let request =
        InstructionsDiscoverRequest { project_paths: Some(Vec::new()), ..Default::default() };
    let discover = cli.client.rpc().instructions();
    let (own, repository) = tokio::join!(
        cli.request("read your instructions", discover.discover(request)),
        spec.instructions()
    );

    let mut all = Instructions::default();
    match own {
        Ok(own) => (own.sources.iter())
            .filter(|source| source.project_path.is_none() && source.default_disabled != Some(true))
            .for_each(|source| all.add(&source.source_path, &source.content)),
        Err(error) => all.warnings.push(error.to_string()),
    }

    all.text += &repository.text;
    all.names.extend(repository.names);
    all.warnings.extend(repository.warnings);
    all
}
