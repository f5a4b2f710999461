//! Creating or resuming a session. Both go through `connect`, so neither can miss the mode.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use copilot_sdk::handler::{AutoModeSwitchHandler, AutoModeSwitchResponse, PermissionHandler};
use copilot_sdk::rpc::InstructionsDiscoverRequest;
use copilot_sdk::{
    LargeToolOutputConfig, MemoryConfiguration, ResumeSessionConfig, SessionConfig, SessionId,
    SystemMessageConfig,
};
use serde_json::json;

use super::briefing::{Trim, briefing};
use super::error::Error;
use super::extensions::Extensions;
use super::governance::Governance;
use super::guards::{AGENT_TOOLS, CORE_TOOLS, Guard, NoGuard, UNASKED_TOOLS};
use super::link::{CopilotConnection, EVENT_BUFFER, SessionLink};
use super::process::Cli;
use super::provider::Route;
use super::tools::Outcomes;
use super::{
    background, elicitation, guards, history, limits, models, queries, results, servers, skills,
    tools,
};
use crate::agent::{Agents, SessionSpec};
use crate::context::instructions::Instructions;
use crate::domain::{Control, CustomAgent, Event, Mode};
use crate::platform::files::private_folder;
use crate::platform::processes::Processes;
use crate::store::outputs;
use crate::tools::{ASKING, MAX_OUTPUT_BYTES, SKILL};

pub async fn connect(
    Agents { copilot, processes, .. }: &Agents,
    spec: &SessionSpec,
    outcomes: &Outcomes,
) -> Result<CopilotConnection, Error> {
    if let Some(port) = spec.attach {
        return super::attach::attach(spec, port).await;
    }
    let mut route = Route::resolve(spec)?;
    let cli = copilot.launcher.get(processes, &spec.settings(), &route, spec.mode).await?;
    let client = &cli.client;
    let governance = Governance::load(&cli, spec, route.provider.is_none()).await;
    // The user may sign in elsewhere before the next try.
    let governance = governance.inspect_err(|_| copilot.retire())?;
    let (
        (model_problem, effort),
        Instructions { text, names, warnings, .. },
        skill_warnings,
        mut extensions,
    ) = tokio::join!(
        choose_model(&mut route, &cli, processes, spec, &governance),
        instructions(&cli, spec),
        skills::load(&cli, spec),
        Extensions::load(&cli, spec)
    );
    if let Some(problem) = model_problem.as_ref().filter(|_| spec.settings().is_unattended) {
        return Err(Error::Refused(problem.clone()));
    }
    let model_problem = model_problem.map(|it| format!("{it} Pick another with /model."));
    if governance.locks("agents") && !std::mem::take(&mut extensions.agents).is_empty() {
        extensions.warnings.push("The managed settings turn off your custom agents.".to_owned());
    }
    let disabled_servers = servers::disabled(&cli, spec, &governance, &mut extensions).await?;
    let preferences = &governance.preferences;
    let skill_list = crate::context::skills::list(&spec.gate, spec.mode != Mode::Passive);
    // With no sandbox, auto mode's commands are those of agent mode.
    let described = if spec.mode == Mode::Auto && governance.confinement.is_none() {
        Mode::Agent
    } else {
        spec.mode
    };
    let system_message = format!("{text}{skill_list}{}", briefing(described));
    let mut offered = crate::tools::offered(spec.mode, &spec.settings());
    offered.retain(|tool| tool.name != ASKING || *preferences.get("askUser") != false);
    offered.retain(|tool| tool.name != SKILL || !skill_list.is_empty());
    let guard = Arc::new(Guard {
        spec: spec.clone(),
        ours: offered.iter().map(|tool| tool.name.clone()).collect(),
        has_custom_agent: Default::default(),
        outcomes: outcomes.clone(),
        link: Default::default(),
        reported: Default::default(),
        has_leak: Default::default(),
        agents_servers: extensions
            .agents
            .iter()
            .flat_map(|it| it.mcp_servers.iter().flatten())
            .map(|it| it.0.clone())
            .collect(),
        has_hook: governance.allows_our_hook(),
        fetch_leaves_sandbox: governance.blocks_network(),
        allowed: Mutex::default(),
        replies: Default::default(),
        held_edits: Default::default(),
    });
    let tools = tools::register(spec, offered, &guard)?;
    let mut available: Vec<_> = CORE_TOOLS.map(String::from).into();
    available
        .extend(guard.ours.iter().filter(|name| !CORE_TOOLS.contains(&name.as_str())).cloned());
    if spec.is_in_agent_mode() {
        let asks = |name: &&str| guard.has_hook || !UNASKED_TOOLS.contains(name);
        available.extend(AGENT_TOOLS.into_iter().filter(asks).map(String::from));
    }
    let handler: Arc<dyn PermissionHandler> =
        if copilot.guards.handler { guard.clone() } else { Arc::new(NoGuard) };
    let switch = Arc::new(AutoSwitch(preferences.switches_to_auto(&spec.settings())));
    let routing = preferences.text("autoTier").filter(|_| !spec.resume && route.provider.is_none());
    let routing = routing.and_then(|tier| serde_json::from_value(json!({"autoTier": tier})).ok());

    // With no hook to bring them back, the results of our own tools must stay under it.
    let is_screened = spec.is_in_agent_mode() && guard.has_hook;
    let spill_bytes = if is_screened { results::SPILL_BYTES } else { 2 * MAX_OUTPUT_BYTES };
    let mut large_output =
        LargeToolOutputConfig::new().with_enabled(true).with_max_size_bytes(spill_bytes as u64);
    let raw_folder = outputs::raw_folder(spec.state());
    large_output.output_directory =
        (spec.is_in_agent_mode() && private_folder(&raw_folder).is_ok()).then_some(raw_folder);

    // The two configurations have the same fields and no common type. The CLI remembers none
    // of this, so a resume has to say it all again.
    macro_rules! configured {
        ($config:expr) => {{
            let mut config = $config;
            config.client_name = Some("copilot-ask.nvim".to_owned());
            config.working_directory = Some(spec.root().to_owned());
            config.model = route.model.clone();
            config.reasoning_effort = effort.clone();
            config.capi = Option::clone(&routing);
            config.context_tier = preferences.text("contextTier");
            config.coauthor_enabled = Some(*preferences.get("includeCoAuthoredBy") != false);
            config.sandbox_config = governance.sandbox.clone();
            config.enable_managed_settings = Some(true);
            config.enforce_managed_model_defaults = Some(true);
            // Each of these can send the chat's text somewhere other than to the model.
            config.enable_session_telemetry = Some(false);
            config.skip_embedding_retrieval = Some(true);
            config.memory = Some(MemoryConfiguration::disabled());
            config.auto_mode_switch_handler = Some(switch.clone());
            config.provider = route.provider_config();
            config.large_output = Some(large_output.clone());
            config.streaming = Some(true);
            // Only the result of a run has a place for them.
            config.enable_citations = Some(spec.settings().is_unattended);
            config.event_buffer_capacity = Some(EVENT_BUFFER);
            config.system_message =
                Some(SystemMessageConfig::new().with_mode("append").with_content(&system_message));
            let is_in_editor = !spec.settings().is_unattended;
            config.system_message_transform =
                Some(Arc::new(Trim { mode: described, is_in_editor }));
            // The CLI's own loader follows imports and symlinks to any file.
            config.skip_custom_instructions = Some(true);
            config.enable_on_demand_instruction_discovery = Some(false);
            config.enable_skills = Some(false);
            config.enable_file_hooks = Some(false);
            config.hook_directories =
                Some(extensions.snapshot.iter().map(|it| it.folder.path().to_owned()).collect());
            config.enable_config_discovery = Some(false);
            config.disabled_mcp_servers = Some(disabled_servers.clone());
            config.mcp_servers = Some(extensions.servers.clone());
            config.custom_agents = Some(extensions.agents.clone());
            config.available_tools = Some(available.clone());
            config.tools = Some(tools.clone());
            config.elicitation_handler = Some(Arc::new(elicitation::Handler(spec.clone())));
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
    let mut options = preferences.shell_options();
    if let Some(confinement) = &governance.confinement {
        options["shell"] = confinement.shell_options();
    }
    let policy_warnings = governance.warnings.clone();
    let fingerprint = extensions.fingerprint(spec);
    let custom_agents = extensions
        .agents
        .into_iter()
        .map(|it| CustomAgent { name: it.name, description: it.description })
        .collect();
    let link = SessionLink {
        cli,
        session,
        workspace: spec.root().to_owned(),
        provider: route.provider,
        custom_agents,
        guard: Some(guard.clone()),
        _hooks: extensions.snapshot,
        governance,
    };
    if spec.is_in_agent_mode() {
        // As in the terminal, the CLI then checks a command's files and addresses against its policies.
        // It also lets one that only reads run unasked, which our hook prevents.
        options["enableScriptSafety"] = guard.has_hook.into();
        options["sessionCapabilities"] = json!(background::CAPABILITIES);
        link.call("apply its settings", "session.options.update", options).await?;
    }
    let warnings = [
        warnings,
        skill_warnings,
        extensions.warnings,
        policy_warnings,
        Vec::from_iter(model_problem.clone()),
    ];
    let mut news: Vec<_> = warnings.into_iter().flatten().map(Event::WarningOnce).collect();
    if resumed {
        news.extend(take_over(&link).await);
    }
    if spec.custom_agent.is_some()
        && let Err(error) = queries::set_custom_agent(&link, spec.custom_agent.as_deref()).await
    {
        news.push(Event::WarningOnce(error.to_string()));
    }
    if resumed && spec.is_in_agent_mode() {
        news.extend(queries::plan(&link).await);
    }
    news.extend(link.current_model().await.map(Event::Model));
    news.push(Event::Offers { commands: skills::commands(spec), takes_steering: true });
    news.push(Event::Connected {
        instructions: names,
        resumed,
        mode: spec.mode,
        control: Control::Modes,
    });
    tracing::info!(session = spec.id, resumed, "connected");
    Ok(CopilotConnection {
        link: link.share(),
        model_problem,
        turn: Default::default(),
        events,
        backlog: VecDeque::new(),
        news,
        fingerprint,
        ours: guard.ours.clone(),
    })
}

/// Leaves the autopilot, plan mode or custom agent that a terminal may have left on, and reads
/// what the session holds. The guards hold even if a CLI lacks one of these calls.
async fn take_over(link: &SessionLink) -> Vec<Event> {
    let (_, _, name, past) = tokio::join!(
        link.call("leave autopilot", "session.mode.set", json!({"mode": "interactive"})),
        link.call("leave a custom agent", "session.agent.deselect", json!({})),
        link.call("name the session", "session.name.get", json!({})),
        history::fetch(link),
    );
    let title = name.ok().and_then(|name| Some(Event::Title(name["name"].as_str()?.to_owned())));
    let history = match past {
        Ok(past) => Event::History(past),
        Err(error) => Event::WarningOnce(error.to_string()),
    };
    title.into_iter().chain([history]).collect()
}

/// Settles the route's model. Returns why it can't be used, or else its reasoning effort. One that
/// can't be used is dropped, so that the session opens and `/model` works.
async fn choose_model(
    route: &mut Route,
    cli: &Cli,
    processes: &Processes,
    spec: &SessionSpec,
    governance: &Governance,
) -> (Option<String>, Option<String>) {
    let is_named = route.model.is_some();
    let default = governance.default_model().filter(|_| !spec.resume);
    let Some(model) = route.model.take().or(default) else { return (None, None) };
    let mut effort = spec.model.as_ref().and_then(|it| it.effort.clone());
    if let Some(provider) = &mut route.provider {
        limits::complete(provider, &model, cli, processes, spec).await;
    } else {
        match models::of_account(cli, &model).await {
            Err(Error::Refused(problem)) => return (Some(problem), None),
            // The terminal too goes on with its own default.
            Ok(None) | Err(_) if !is_named => return (None, None),
            Ok(None) => return (Some(models::missing(&model)), None),
            Ok(Some(info)) if spec.model.is_none() && !spec.resume => {
                effort = governance
                    .preferences
                    .text("effortLevel")
                    .filter(|it| info.efforts.contains(it));
            }
            _ => {}
        }
    }
    route.model = Some(model);
    (None, effort)
}

/// At a weekly limit the CLI waits to hear whether it should go on with the `auto` model.
struct AutoSwitch(bool);

#[async_trait]
impl AutoModeSwitchHandler for AutoSwitch {
    async fn handle(
        &self,
        _: SessionId,
        _: Option<String>,
        _: Option<f64>,
    ) -> AutoModeSwitchResponse {
        if self.0 { AutoModeSwitchResponse::Yes } else { AutoModeSwitchResponse::No }
    }
}

/// The user's own instructions as the CLI reads them, then the repository's as we do.
async fn instructions(cli: &Cli, spec: &SessionSpec) -> Instructions {
    let request =
        InstructionsDiscoverRequest { project_paths: Some(Vec::new()), ..Default::default() };
    let discover = cli.client.rpc().instructions();
    let mut all = Instructions::default();
    match cli.request("read your instructions", discover.discover(request)).await {
        Ok(own) => (own.sources.iter())
            .filter(|source| source.project_path.is_none() && source.default_disabled != Some(true))
            .for_each(|it| {
                all.add_for(
                    &it.source_path,
                    &it.content,
                    it.apply_to.as_deref().unwrap_or_default(),
                )
            }),
        Err(error) => all.warnings.push(error.to_string()),
    }
    spec.instructions(all).await
}
