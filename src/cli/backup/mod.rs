//! `peacrab backup`: the home as one tar archive, whether or not a server is running.

mod command;
mod moment;
pub mod tar;
mod walk;

pub use command::run;
