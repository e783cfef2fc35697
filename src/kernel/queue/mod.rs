//! The journal, and each session's queue of runs. Nothing here knows of a model or a tool.
//! docs/architecture.md has a run's states, and why a crash in any of them loses nothing.

mod events;
mod handle;
mod journal;
mod key_locks;
mod mailbox;
mod origin;
mod recover;
mod reply_to;
mod request;
mod runs;
mod sessions;

pub use events::Observer;
pub(crate) use events::RunEvents;
pub use handle::RunHandle;
pub(crate) use journal::Journal;
pub use journal::Kind;
pub use journal::segments::damaged;
pub(crate) use mailbox::Mailbox;
pub use origin::{Origin, RunMode, RunOptions};
pub use reply_to::ReplyTo;
pub use request::{Quote, RemoteFile, Request, TimelineItem, Work};
pub(crate) use runs::Queue;
pub use sessions::{QueueStats, shutting_down};
