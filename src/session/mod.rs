//! Sessions: the hub that accepts runs, its journal and outbox, and the workers that take the runs in order.

mod at_once;
pub mod delivery;
mod desk;
pub mod entry;
mod hub;
mod journal;
mod keyed;
pub mod outbox;
mod patience;
mod recover;
mod registry;
mod sitting;
mod speaker;
pub mod ticket;
mod worker;

pub use hub::Hub;
pub use recover::open;
pub use registry::{Census, shutting_down};
