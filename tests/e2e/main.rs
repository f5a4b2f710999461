//! Real Neovim, the real backend and the real CLI. Only the model and GitHub are scripted.
//! One binary, since linking the SDK is slow.

#[path = "../support/mod.rs"]
mod support;

/// Asserts that a text holds each of the pieces, in this order.
macro_rules! assert_has {
    ($text:expr, $($piece:expr),+ $(,)?) => {{
        let text = $text.to_string();
        let mut rest = &text[..];
        for piece in [$(&$piece[..]),+] {
            let at = rest.find(piece).unwrap_or_else(|| panic!("no {piece:?} in its place in:\n{text}"));
            rest = &rest[at + piece.len()..];
        }
    }};
}

macro_rules! assert_lacks {
    ($text:expr, $($piece:expr),+ $(,)?) => {{
        let text = $text;
        $(assert!(!text.contains($piece), "{:?} is in:\n{text}", $piece);)+
    }};
}

mod account;
mod acp;
mod adding;
mod afterwards;
mod approvals;
mod attach;
mod auto;
mod blocks;
mod channels;
mod commands;
mod connect;
mod context;
mod contract;
mod denied;
mod eval;
mod exclusion;
mod extensions;
mod faults;
mod filter;
mod highlight;
mod history;
mod inline;
mod install;
mod interruptions;
mod knowledge;
mod layers;
mod leaks;
mod looks;
mod loss;
mod managed;
mod models;
mod other_agents;
mod parity;
mod passive;
mod prompts;
mod proposals;
mod questions;
mod queue;
mod read_mode;
mod recover;
mod references;
mod review;
mod rewind;
mod run;
mod screen;
mod sessions;
mod soak;
mod steering;
mod stream;
mod terminal_settings;
mod upgrade;
mod whole_results;
mod windows;

mod prelude {
    pub use serde_json::json;

    pub use crate::support::home::{Home, ROOT};
    pub use crate::support::model::{Step, text, tool};
    pub use crate::support::nvim::Nvim;

    pub fn seeded(cases: u32) -> proptest::test_runner::TestRunner {
        use proptest::test_runner::{Config, RngSeed, TestRunner};
        TestRunner::new(Config {
            cases,
            rng_seed: RngSeed::Fixed(5),
            failure_persistence: None,
            max_shrink_iters: cases,
            ..Config::default()
        })
    }

    pub fn bash(command: &str) -> Step {
        tool("bash", json!({"command": command, "description": "x"}))
    }

    pub fn view(path: &str) -> Step {
        tool("view", json!({"path": path}))
    }

    pub fn grep(pattern: &str) -> Step {
        tool("grep", json!({"pattern": pattern, "output_mode": "content"}))
    }

    pub fn replace(path: &str, old: &str, new: &str) -> Step {
        tool("edit", json!({"path": path, "old_str": old, "new_str": new}))
    }

    pub fn question(takes_text: bool) -> Step {
        let choices = ["Postgres", "SQLite"];
        tool(
            "ask_user",
            json!({"question": "Which database?", "choices": choices, "allow_freeform": takes_text}),
        )
    }

    /// Names one server, which leaves `trace` when it starts.
    pub fn mcp_config(name: &str, trace: &std::path::Path) -> String {
        let arguments = json!([format!("{ROOT}/tests/support/mcp_server.js"), trace]);
        json!({"mcpServers": {name: {"command": "node", "args": arguments}}}).to_string()
    }

    pub fn numbered(lines: std::ops::Range<usize>) -> Step {
        Step::Text(lines.map(|number| format!("line {number}.\n")).collect())
    }
}
