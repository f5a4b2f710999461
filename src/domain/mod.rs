//! The nouns that the layers share.

mod attachment;
mod calls;
mod commands;
mod denial;
mod digest;
mod events;
mod mode;
mod prompt;
mod proposal;
mod queries;
mod requests;
mod wording;

pub use attachment::*;
pub use calls::*;
pub use commands::*;
pub use denial::*;
pub use digest::*;
pub use events::*;
pub use mode::*;
pub use prompt::*;
pub use proposal::*;
pub use queries::*;
pub use requests::*;
pub use wording::*;
