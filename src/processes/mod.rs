//! Commands that outlast their run. Once one is adopted, its supervisor goes on alone and writes
//! down its output and its end. So a server that crashes loses nothing.

mod adoptable;
mod detached;
mod output;
mod protocol;
mod table;

pub use adoptable::Adoptable;
pub use detached::DETACHABLE;
pub use protocol::ProcessEnd;
pub use table::{Adoption, Process, Processes};
