//! A session's transcript: a file that only grows, and the part of it that a model still sees.

pub mod browse;
pub mod cut;
pub mod entry;
mod file;
pub mod history;
pub mod mend;
pub mod paths;
pub mod record;
pub mod shown;
pub mod view;

pub use file::{Steps, Transcript};
