//! Taking a run's changes to files back. Each run that may have changed any has a log in `undo/`, which no tool can reach.

mod keep;
pub mod log;
pub mod restore;

pub use keep::Lookout;
pub(super) use keep::before_change;
pub use log::sweep;
pub use restore::{session_for, undo};
