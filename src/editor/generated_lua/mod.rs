//! Writes the Lua files that follow from the Rust: the types of the messages, and the defaults.
//! The test fails if they are out of date, and `make generate` updates them.

mod types;

use std::fmt::Write;

use crate::agent::acp::profiles;
use crate::config::{DEFAULT_CLI, Settings};
use crate::context::prompts;

const NOTICE: &str = "-- `make generate` writes this file from the Rust sources.\n";

fn defaults() -> Result<String, std::fmt::Error> {
    let settings = Settings::default();
    let mut lua = format!("{NOTICE}return {{\n");
    writeln!(lua, "  agent = {:?},", settings.agent)?;
    writeln!(lua, "  cli = {DEFAULT_CLI:?},")?;
    writeln!(lua, "  mode = {:?},", settings.mode.name())?;
    writeln!(lua, "  max_bytes = {},", settings.max_bytes)?;
    let [request, stall] =
        [settings.timeouts.request, settings.timeouts.stall].map(|it| it.as_secs());
    writeln!(lua, "  timeouts = {{ request = {request}, stall = {stall} }},")?;
    writeln!(lua, "  agents = {{")?;
    for profile in profiles::PREDEFINED {
        writeln!(lua, "    {} = {{", profile.name)?;
        writeln!(lua, "      program = {:?},", profile.command[0])?;
        writeln!(lua, "      title = {:?},", profile.title)?;
        writeln!(lua, "      install = {:?},\n    }},", profile.install_command())?;
    }
    writeln!(lua, "  }},\n  prompts = {{")?;
    for (name, description) in
        prompts::BUILT_IN.map(|it| (it.0, it.1)).into_iter().chain(crate::agent::PROMPT_COMMANDS)
    {
        let key = if name.contains('-') { format!("[{name:?}]") } else { name.to_owned() };
        writeln!(lua, "    {key} = {description:?},")?;
    }
    Ok(lua + "  },\n}\n")
}

#[test]
fn the_generated_files_are_up_to_date() {
    let files = [
        ("backend/types.lua", format!("---@meta\n{NOTICE}{}", types::all())),
        ("config/generated.lua", defaults().unwrap()),
    ];
    for (name, wanted) in files {
        let path = format!("{}/lua/copilot-ask/{name}", env!("CARGO_MANIFEST_DIR"));
        if std::env::var_os("GENERATE").is_some() {
            std::fs::write(&path, &wanted).unwrap();
        }
        assert!(
            std::fs::read_to_string(&path).unwrap() == wanted,
            "{name} is out of date. Run `make generate`."
        );
    }
}
