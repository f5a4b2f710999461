mod sources;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser};
use copilot_ask::agent::acp::bridge;
use copilot_ask::{editor, eval, log, run};
use tokio_util::sync::CancellationToken;

/// The exit code by which the plugin knows that it needs another binary.
const STALE: u8 = 3;
const BAD_USE: u8 = 2;

/// The backend of copilot-ask.nvim, and its tools for the command line.
#[derive(Parser)]
#[command(name = "copilot-ask", version)]
enum Command {
    Run(Box<run::Options>),
    Eval(eval::Options),
    Bridge(bridge::Options),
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
}

#[derive(Args)]
struct Plugin {
    plugin_version: String,
    folder: PathBuf,
}

fn main() -> ExitCode {
    return_large_blocks();
    let command = Command::parse();
    let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime,
        Err(error) => return refuse(error.to_string()),
    };
    let code = runtime.block_on(execute(command)).unwrap_or_else(refuse);
    // A blocked read of stdin or of a file must not keep the process alive.
    runtime.shutdown_background();
    code
}

/// The SDK takes a megabyte for each connection. After the first such block is freed, glibc would cut
/// them from the heap, where small allocations split the holes, and each reconnection can add one.
fn return_large_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: This only fixes a setting at its default, and no other thread runs yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
    }
}

async fn execute(command: Command) -> Result<ExitCode, String> {
    // Past `ulimit -f` a write must fail, and not end us in the middle of a file.
    #[cfg(unix)]
    let _ = tokio::signal::unix::signal(rustix::process::Signal::XFSZ.as_raw().into());
    match command {
        Command::Editor { plugin, .. } | Command::Check(plugin) if !plugin.fits() => {
            return Ok(STALE.into());
        }
        Command::Check(_) => {}
        Command::Editor { state, log_file, .. } => {
            log::start(&log_file);
            editor::serve(&state).await;
        }
        Command::Run(options) => return run::run(*options, interruption()).await.map(verdict),
        Command::Eval(options) => return eval::eval(options, interruption()).await.map(verdict),
        Command::Bridge(options) => {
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

/// Cancelled by Ctrl-C and the like, so that children can be ended first.
fn interruption() -> CancellationToken {
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
        kinds
            .into_iter()
            .flat_map(signal)
            .map(|mut it| Box::pin(async move { it.recv().await }))
            .collect::<Vec<_>>()
    };
    #[cfg(not(unix))]
    let signals = [Box::pin(tokio::signal::ctrl_c())];
    let token = CancellationToken::new();
    let cancel = token.clone();
    tokio::spawn(async move {
        futures::future::select_all(signals).await;
        cancel.cancel();
    });
    token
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
