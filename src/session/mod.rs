//! Sessions: the hub that accepts runs, its journal and outbox, and the workers that take the runs in order.

mod at_once;
pub mod background;
#[cfg(feature = "subagents")]
mod children;
mod courier;
pub mod delivery;
mod desk;
pub mod entry;
#[cfg(feature = "trace")]
pub mod history;
mod hub;
mod job_results;
mod journal;
mod keyed;
pub mod outbox;
mod patience;
mod recover;
mod registry;
mod results;
mod sitting;
mod speaker;
pub mod ticket;

pub mod uploads;
#[cfg(any(feature = "processes", feature = "subagents"))]
mod wake;
#[cfg(feature = "processes")]
pub mod watch;
mod worker;

pub use hub::Hub;
pub use recover::open;
pub use registry::{Census, shutting_down};
