//! Lasting facts, saved to dated notes when a conversation leaves the model's view. That is a run of
//! its own, with one model call. It starts as the conversation's requests do, which a local model has read.

mod order;
mod taking;

pub(super) use order::order;
pub use order::{PREFIX, session_for};
pub(super) use taking::{ask, keep};
