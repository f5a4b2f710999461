//! Shared by the tests and the benchmark, each of which uses a part of it.
#![allow(dead_code)]

pub mod bridge;
pub mod github;
pub mod home;
pub mod model;
pub mod nvim;
pub mod processes;
pub mod screen;
pub mod server;
mod shared_cli;
pub mod wires;
