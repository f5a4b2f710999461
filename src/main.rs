mod sources;

use std::ffi::OsStr;
use std::path::Path;
use std::process::ExitCode;

use copilot_ask::{editor, log};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The exit code by which the plugin knows that it needs another binary.
const STALE: u8 = 3;
const USAGE: &str = "\
copilot-ask is the backend of copilot-ask.nvim, and the plugin starts it.

Usage: copilot-ask editor PLUGIN_VERSION PLUGIN_DIR STATE_DIR LOG_FILE
       copilot-ask check PLUGIN_VERSION PLUGIN_DIR
       copilot-ask --version";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let result = match arguments.as_slice() {
        [flag] if flag == "--version" => {
            println!("copilot-ask {VERSION}");
            Ok(())
        }
        [command, version, plugin, ..]
            if (command == "editor" || command == "check") && !fits(version, plugin) =>
        {
            return ExitCode::from(STALE);
        }
        [command, _, _] if command == "check" => Ok(()),
        [command, _, _, state, log_file] if command == "editor" => {
            log::start(Path::new(log_file));
            serve(Path::new(state)).map_err(|error| error.to_string())
        }
        _ => Err(USAGE.to_owned()),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("{message}");
            ExitCode::from(2)
        }
    }
}

/// A plugin from an archive has no sources to compare.
fn fits(version: &OsStr, plugin: &OsStr) -> bool {
    let sources = sources::fingerprint(Path::new(plugin));
    version == VERSION && sources.ok().is_none_or(|it| it == env!("SOURCES_FINGERPRINT"))
}

fn serve(state: &Path) -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(editor::serve(state));
    // A blocked read of stdin or of a file must not keep the process alive.
    runtime.shutdown_background();
    Ok(())
}
