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

pub use events::{Observer, RunEvents};
pub use handle::RunHandle;
pub use journal::segments::damaged;
pub use journal::{Journal, Kind};
pub use mailbox::Mailbox;
pub use origin::{Origin, RunMode, RunOptions};
pub use reply_to::ReplyTo;
pub use request::{Quote, RemoteFile, Request, TimelineItem, Work};
pub use runs::Queue;
pub use sessions::{QueueStats, shutting_down};
