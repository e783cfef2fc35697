//! Searching notes and past conversations: one pass over the files, ranked much as BM25 does, with no index.

pub mod days;
mod hit;
mod notes;
mod ranking;
mod search;
mod stem;
mod talk;
mod terms;
mod whose;

pub use days::named_days;
pub use hit::Hit;
pub use search::{Recall, Recollection};
pub use stem::stem;
pub use whose::Whose;
