//! `copilot-ask run`: one prompt, with no editor.

pub mod job;
pub mod printer;
mod recorder;
pub mod report;

use std::fs::File;
use std::io::{BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use job::{Finished, Job, Seen};
use printer::Printer;
use tokio::io::AsyncReadExt;
use tokio_util::sync::CancellationToken;

use crate::agent::{Agents, predefined_names};
use crate::approval::channels;
use crate::config::{DEFAULT_AGENT, Settings, positive_seconds};
use crate::conversation::Setup;
use crate::domain::Mode;
use crate::platform::paths::canonicalize;
use crate::platform::text::read_text_file;
use crate::platform::{os, text};
use crate::policy::{Rule, Rules, diffs};
use crate::store::outputs;

/// Ask one question, and stream the answer to stdout. Piped input is sent along.
///
/// Exits with 0 on success, 1 if the turn failed, and 2 on bad usage or set-up.
#[derive(clap::Args)]
pub struct RunOptions {
    /// It may start with a named prompt such as /review, and hold references such as #file:a.rs
    prompt: String,
    #[arg(long, value_enum, default_value_t)]
    mode: Mode,
    #[arg(long, default_value = DEFAULT_AGENT, value_parser = predefined_names())]
    agent: String,
    /// Let the agent run on its own terms, which codex and opencode need
    #[arg(long)]
    unmanaged: bool,
    #[arg(long, value_name = "NAME")]
    custom_agent: Option<String>,
    #[arg(long)]
    model: Option<String>,
    /// Its git root is the workspace. Paths in other options are from where you are
    #[arg(long, value_name = "DIR", default_value = ".")]
    cwd: PathBuf,
    /// More instructions for the model
    #[arg(long, value_name = "FILE")]
    instructions: Option<PathBuf>,
    /// A file or image to send
    #[arg(long, value_name = "PATH")]
    attach: Vec<PathBuf>,
    /// In agent mode, such as 'shell(cargo test *)' or 'edit(src/**)'. All else is denied
    #[arg(long, value_name = "RULE")]
    allow: Vec<Rule>,
    #[arg(long, value_name = "RULE")]
    deny: Vec<Rule>,
    /// A file of input channels, which get the agent's questions
    #[arg(long, value_name = "FILE")]
    channels: Option<PathBuf>,
    #[arg(long, value_name = "SECONDS", value_parser = positive_seconds)]
    timeout: Option<Duration>,
    /// The most replies of the model
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_turns: Option<u32>,
    /// Go on in this session
    #[arg(long, value_name = "ID")]
    resume: Option<String>,
    /// Fail if a call was denied
    #[arg(long)]
    strict: bool,
    /// Print one JSON result instead of the answer
    #[arg(long)]
    json: bool,
    /// Write each of the agent's events there, as JSON Lines
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,
}

/// Whether the turn succeeded. Fails on bad usage or set-up.
pub async fn run(options: RunOptions, cancel: CancellationToken) -> Result<bool, String> {
    let Finished { mut report, is_bad_setup, .. } =
        play(&options, &cancel).await.unwrap_or_else(|error| {
            let agent = options.agent.clone();
            let mode = options.mode.name().to_owned();
            Finished {
                report: report::Report {
                    version: 1,
                    error: Some(error),
                    agent,
                    mode,
                    ..Default::default()
                },
                is_bad_setup: true,
                has_connected: false,
            }
        });
    let denied =
        report.permission_requests.iter().find(|it| it.decision == report::Decision::Denied);
    if let Some(call) = denied.filter(|_| options.strict && report.success) {
        report.error =
            Some(format!("A call was denied ({}): {}: {}", call.reason, call.tool, call.target));
        report.success = false;
    }
    if options.json {
        let _ = writeln!(std::io::stdout(), "{:#}", serde_json::json!(report));
    }
    match report.error {
        Some(error) if is_bad_setup => Err(error),
        error => Ok(error.inspect(|error| eprintln!("{}", printer::safe(error))).is_none()),
    }
}

async fn play(options: &RunOptions, cancel: &CancellationToken) -> Result<Finished, String> {
    let mut job = options.job()?;
    let create = |path: &PathBuf| {
        File::create(path).map(BufWriter::new).map_err(|error| cannot_write(path, error))
    };
    let mut events = options.events.as_ref().map(create).transpose()?;
    let mut written = Ok(());
    let input = tokio::time::timeout(
        options.timeout.unwrap_or(Duration::MAX),
        piped_input(job.setup.settings.max_bytes),
    );
    let input = cancel.run_until_cancelled(input).await.and_then(Result::ok);
    job.piped = input.ok_or("Its input never ended. Close it, or give it </dev/null.")??;

    let agents = Agents::default();
    let mut printer = Printer::new(!options.json, cancel.clone());
    let mut watch = |seen: Seen| match (seen, &mut events) {
        (Seen::Raw(event), Some(file)) if written.is_ok() => {
            written = writeln!(file, "{event}").and_then(|()| file.flush())
        }
        (Seen::Raw(_), _) => {}
        (Seen::Change(change, parts), _) => printer.show(change, parts),
    };
    // The plugin's own, so that trust and sessions are shared with it.
    let state = os::neovim_state_folder().join("copilot-ask");
    outputs::prune(&state);
    let finished = job.play(&agents, &state, cancel, &mut watch).await;
    printer.end_line();
    agents.shut_down().await;
    options
        .events
        .iter()
        .zip(written.err())
        .try_for_each(|(path, error)| Err(cannot_write(path, error)))?;
    Ok(finished)
}

impl RunOptions {
    fn job(&self) -> Result<Job, String> {
        let directory = canonicalize(&self.cwd).ok().filter(|it| it.is_dir());
        let directory =
            directory.ok_or(format!("--cwd {} is not a folder.", self.cwd.display()))?;
        let mut settings = Settings {
            agent: self.agent.clone(),
            mode: self.mode,
            model: self.model.clone(),
            ..Settings::unattended()
        };
        if self.unmanaged {
            settings.leave_agent_unmanaged();
        }
        let limit = settings.max_bytes;
        let read = |path: &PathBuf| {
            read_text_file(path, limit)
                .map_err(|problem| format!("Can't use {}: {problem}.", path.display()))
        };
        settings.instructions =
            self.instructions.as_ref().map(read).transpose()?.unwrap_or_default();
        settings.instructions_file =
            self.instructions.iter().flat_map(std::path::absolute).collect();
        if let Some(path) = &self.channels {
            let problem = |problem| format!("Can't use {}: {problem}.", path.display());
            settings.channels = channels::for_questions(&read(path)?).map_err(problem)?;
        }
        settings.rules = Rules { allow: self.allow.clone(), deny: self.deny.clone() };
        settings.raw_events = self.events.is_some();
        if self.prompt.trim().is_empty() || self.prompt.len() > limit {
            return Err(format!("The prompt must have from 1 to {limit} bytes."));
        } else if let Some(id) = self
            .resume
            .as_ref()
            .filter(|it| self.agent == DEFAULT_AGENT && it.parse::<uuid::Uuid>().is_err())
        {
            return Err(job::unknown_session(id));
        } else if self.unmanaged && self.agent != DEFAULT_AGENT {
            if !self.deny.is_empty() || self.mode == Mode::Read {
                eprintln!(
                    "With --unmanaged, --mode has no effect, and --deny holds only for what the agent asks."
                );
            }
        } else if !self.allow.is_empty() && !self.mode.acts() {
            eprintln!("--allow has no effect without --mode agent or auto.");
        }
        let workspace = directory
            .ancestors()
            .find(|it| it.join(".git").exists())
            .unwrap_or(&directory)
            .to_owned();
        Ok(Job {
            setup: Setup {
                workspace,
                directory,
                session: self.resume.clone(),
                settings,
                ..Setup::default()
            },
            custom_agent: self.custom_agent.clone(),
            prompts: vec![self.prompt.clone()],
            files: self
                .attach
                .iter()
                .map(|it| std::path::absolute(it).unwrap_or_default())
                .collect(),
            timeout: self.timeout,
            max_turns: self.max_turns,
            ..Job::default()
        })
    }
}

pub fn cannot_write(path: &Path, error: std::io::Error) -> String {
    format!("Can't write {}: {error}.", path.display())
}

async fn piped_input(limit: usize) -> Result<Option<String>, String> {
    let mut bytes = Vec::new();
    if !std::io::stdin().is_terminal() {
        let read = tokio::io::stdin().take(limit as u64 + 1).read_to_end(&mut bytes).await;
        read.map_err(|error| format!("Can't read the piped input: {error}."))?;
    }
    let text = diffs::with_plain_line_ends(&text::decode(&bytes));
    if bytes.len() > limit || text.contains('\0') {
        return Err(format!("The piped input must be text of up to {limit} bytes."));
    }
    Ok(Some(text.trim_end().to_owned()).filter(|it| !it.is_empty()))
}
