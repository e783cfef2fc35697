//! What has happened: the list of runs, one run's trace, and tokens with their cost.

mod run;
mod usage;

pub use run::{list, show};
pub use usage::usage;
