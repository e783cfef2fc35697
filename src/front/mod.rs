//! The front ends. Each turns its own source into calls of `session::entry::submit`.

pub mod http;
pub mod schedule;
#[cfg(feature = "telegram")]
pub mod telegram;
pub mod written;
