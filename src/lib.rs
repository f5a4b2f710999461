//! The backend of copilot-ask.nvim. `doc/architecture.md` describes the layers.

pub mod agent;
pub mod channels;
pub mod chat;
pub mod consent;
pub mod context;
pub mod editor;
mod http;
pub mod journal;
pub mod log;
pub mod policy;
pub mod settings;
pub mod tools;
