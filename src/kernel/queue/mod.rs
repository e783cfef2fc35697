//! The journal, and each session's queue of runs. Nothing here knows of a model or a tool.
//! docs/architecture.md has a run's states, and why a crash in any of them loses nothing.

pub mod feed;
pub mod journal;
pub mod keyed;
pub mod mailbox;
pub mod origin;
pub mod recover;
pub mod registry;
pub mod request;
pub mod runs;
pub mod ticket;
pub mod way_back;
