//! `peacrab import openclaw`.
//!
//! `source` only reads OpenClaw's home. `settings` makes a config of it, and touches no file.
//! `home` writes here, and never over anything. What each leaves behind goes into the `report`.

mod advice;
mod command;
mod home;
mod report;
mod settings;
mod source;

pub use command::run;
pub use home::transcript::convert;
pub use source::place::mention;
pub use source::{events, variables};
