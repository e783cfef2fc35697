//! Commands that outlast their run. Each has a keeper, a small process of ours that holds all that
//! the command starts and writes down its output and its end. So a server that crashes loses nothing.

mod family;
pub mod keeper;
mod leash;
mod output;
mod protocol;
mod table;

pub use leash::{Leash, Plumbing};
pub use protocol::{Fate, Remains};
pub use table::{Adoption, Process, Processes};
