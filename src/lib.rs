//! The backend of copilot-ask.nvim. `doc/architecture.md` describes the layers.
//!
//! To use it without Neovim, start at [`headless::Session`].

pub mod agent;
mod approval;
pub mod chat;
pub mod cli;
pub mod config;
mod context;
pub mod conversation;
pub mod domain;
mod edit;
mod editor;
pub mod headless;
mod host;
mod platform;
pub mod policy;
mod store;
mod tools;

/// Property tests take the same quick path every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases: 500,
        max_global_rejects: 10_000,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
