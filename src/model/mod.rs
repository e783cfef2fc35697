//! Talking to models. `complete` is the one way to ask one; below it lie the pool that bounds
//! calls, the wire formats, and what to do when a call fails.

mod complete;
mod exchange;
pub mod failover;
pub mod failure;
pub mod json;
pub mod known;
pub mod ledger;
mod models;
mod pool;
mod probe;

pub mod wire;

pub use complete::{Asker, Failures, Order, Question, Unanswered, complete};
pub use models::{Account, Models};
