//! The journal, and each session's queue of runs. Nothing here knows of a model or a tool.
//! docs/architecture.md has a run's states, and why a crash in any of them loses nothing.

pub mod events;
pub mod handle;
pub mod journal;
pub mod key_locks;
pub mod mailbox;
pub mod origin;
pub mod recover;
pub mod reply_to;
pub mod request;
pub mod runs;
pub mod sessions;
