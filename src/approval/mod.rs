//! Puts each call before the policy, and before the user where the policy says to ask.

mod attempt;
pub mod channels;
mod forms;
mod saved;
mod trust;
mod turn;

pub use attempt::Attempt;
pub use forms::Form;
pub use trust::ask_for_trust;
pub use turn::CurrentTurn;
