//! The program's commands.

mod eval;
mod filter;
mod run;
mod sources;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser};

use crate::agent::acp::bridge;
use crate::agent::acp::filter::PROGRAM;
use crate::editor;
use crate::platform::os::interruption;
use crate::platform::{log, os};

/// The exit code by which the plugin knows that it needs another binary.
const STALE: u8 = 3;
const BAD_USE: u8 = 2;

/// The backend of copilot-ask.nvim, and its tools for the command line.
#[derive(Parser)]
#[command(name = "copilot-ask", version)]
enum Subcommand {
    Run(Box<run::RunOptions>),
    Eval(eval::EvalOptions),
    Bridge(bridge::BridgeOptions),
    /// Serve the plugin on stdin and stdout.
    #[command(hide = true)]
    Editor {
        #[command(flatten)]
        plugin: Plugin,
        state: PathBuf,
        log_file: PathBuf,
    },
    /// Tell by the exit code whether this binary fits the plugin.
    #[command(hide = true)]
    Check(Plugin),
    /// Run an agent's command, and print its output with no secrets.
    #[command(hide = true)]
    Filter(filter::FilterOptions),
}

#[derive(Args)]
struct Plugin {
    plugin_version: String,
    folder: PathBuf,
}

pub fn main() -> ExitCode {
    os::return_large_blocks();
    let command = Subcommand::parse();
    let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime,
        Err(error) => return refuse(error.to_string()),
    };
    let code = runtime.block_on(execute(command)).unwrap_or_else(refuse);
    // A blocked read of stdin or of a file must not keep the process alive.
    runtime.shutdown_background();
    code
}

async fn execute(command: Subcommand) -> Result<ExitCode, String> {
    os::survive_file_size_limit();
    // Now, since Linux gives another name once an update has replaced the file.
    _ = std::env::current_exe().map(|it| PROGRAM.set(it));
    match command {
        Subcommand::Editor { plugin, .. } | Subcommand::Check(plugin) if !plugin.fits() => {
            return Ok(STALE.into());
        }
        Subcommand::Check(_) => {}
        Subcommand::Editor { state, log_file, .. } => {
            log::start(&log_file);
            editor::serve(&state).await;
        }
        Subcommand::Run(options) => return run::run(*options, interruption()).await.map(verdict),
        Subcommand::Eval(options) => return eval::eval(options, interruption()).await.map(verdict),
        Subcommand::Filter(options) => {
            return filter::run(options).await.map(ExitCode::from).map_err(|it| it.to_string());
        }
        Subcommand::Bridge(options) => {
            bridge::serve(options, interruption().cancelled_owned()).await?
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn verdict(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn refuse(problem: String) -> ExitCode {
    eprintln!("{}", run::printer::safe(&problem));
    BAD_USE.into()
}

impl Plugin {
    /// A plugin from an archive has no sources to compare.
    fn fits(&self) -> bool {
        self.plugin_version == env!("CARGO_PKG_VERSION")
            && sources::fingerprint(&self.folder)
                .ok()
                .is_none_or(|it| it == env!("SOURCES_FINGERPRINT"))
    }
}
