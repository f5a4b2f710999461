//! The backend of copilot-ask.nvim. `doc/architecture.md` describes the layers.
//!
//! To use it without Neovim, start at [`headless::Session`].

pub mod agent;
pub mod channels;
pub mod chat;
pub mod consent;
pub mod context;
pub mod conversation;
pub mod editor;
pub mod eval;
pub mod headless;
mod http;
pub mod journal;
pub mod log;
mod outputs;
pub mod policy;
mod restrictions;
pub mod run;
pub mod settings;
mod state;
mod subprocess;
mod text;
pub mod tools;

/// Property tests take the same quick path every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases: 500,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
