//! A size-capped log file. Stdout belongs to msgpack, so nothing is logged there.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::{fs, io};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::OptionalWriter;
use tracing_subscriber::prelude::*;

use super::files::private_file;

const MAX_BYTES: u64 = 1 << 20;

/// Logs our own events at `info`. `COPILOT_ASK_LOG=debug` adds the SDK's and the CLI's
/// messages, which may quote prompts.
pub fn start(path: &Path) {
    let filter = match std::env::var("COPILOT_ASK_LOG").as_deref() {
        Ok("debug") => Targets::new().with_default(LevelFilter::DEBUG),
        _ => Targets::new().with_target("copilot_ask", LevelFilter::INFO),
    };
    let path = path.to_owned();
    let writer = move || OptionalWriter::from(open(&path).ok());
    let layer = tracing_subscriber::fmt::layer().with_writer(writer);
    tracing_subscriber::registry().with(layer).with(filter).init();
    // Its message may quote a prompt.
    std::panic::set_hook(Box::new(|panic| tracing::error!(place = ?panic.location(), "panicked")));
}

/// Opens the file for each line, since another Neovim's backend may have emptied it.
fn open(path: &Path) -> io::Result<File> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut file = private_file().append(true).open(path)?;
    if file.metadata()?.len() > MAX_BYTES {
        fs::copy(path, path.with_extension("log.old"))?;
        file.set_len(0)?;
        writeln!(file, "Earlier lines are in the .old file.")?;
    }
    Ok(file)
}
