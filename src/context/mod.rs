//! A draft becomes what the model gets. Every text on its way there passes the [`Gate`].

pub mod confinement;
pub mod files;
mod front_matter;
mod gate;
mod gather;
pub mod git;
pub mod images;
pub mod instructions;
mod inventory;
pub mod prompts;
mod references;
mod restrictions;
mod secret_files;
pub mod skills;
mod workspace;

pub use front_matter::without_front_matter;
pub use gate::{Gate, Passed, TextKind};
pub use gather::gather;
pub use restrictions::{ContentExclusion, Restrictions};
pub use secret_files::starts_with_key;
pub use workspace::Workspace;
