//! A draft becomes what the model gets. Every text on its way there passes the [`Gate`].

pub mod files;
mod gate;
mod gather;
mod git;
pub mod images;
pub mod instructions;
mod inventory;
pub mod prompts;
mod references;
mod restrictions;
mod secret_files;
mod workspace;

pub use gate::{Gate, Passed, TextKind};
pub use gather::gather;
pub use prompts::without_front_matter;
pub use restrictions::{ContentExclusion, Restrictions};
pub use workspace::Workspace;
