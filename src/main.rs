use std::path::Path;
use std::process::ExitCode;

use copilot_ask::{editor, log};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const USAGE: &str = "\
copilot-ask is the backend of copilot-ask.nvim, and the plugin starts it.

Usage: copilot-ask editor PLUGIN_VERSION STATE_DIR LOG_FILE
       copilot-ask --version";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let result = match arguments.as_slice() {
        [flag] if flag == "--version" => {
            println!("copilot-ask {VERSION}");
            Ok(())
        }
        [command, version, ..] if command == "editor" && version != VERSION => Err(format!(
            "The backend is version {VERSION} but the plugin is {}. \
             Run `make build` in the plugin's folder.",
            version.display()
        )),
        [command, _, state, log_file] if command == "editor" => {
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

fn serve(state: &Path) -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(editor::serve(state));
    // A blocked read of stdin or of a file must not keep the process alive.
    runtime.shutdown_background();
    Ok(())
}
