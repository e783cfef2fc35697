//! A session's transcript: a file that only grows, and the part of it that a model still sees.

pub mod cut;
pub mod entry;
pub mod file;
pub mod history;
pub mod mend;
pub mod paths;
pub mod view;

pub use file::{Steps, Transcript};
