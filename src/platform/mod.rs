//! Processes, paths, files, decoding, HTTP and the log. Every line that depends on the system is here.

pub mod capture;
pub mod files;
pub mod http;
pub mod log;
pub mod os;
pub mod paths;
pub mod processes;
pub mod shared;
pub mod subprocess;
pub mod tasks;
#[cfg(test)]
mod tests;
pub mod text;
pub mod write;
