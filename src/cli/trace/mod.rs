//! The commands that say what has happened.

mod run;
mod usage;

pub use run::trace;
pub use usage::usage;
