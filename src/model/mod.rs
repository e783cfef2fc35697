//! Talking to models: the three wire formats, the pool that bounds calls, and what to do when one fails.

mod attempt;
pub mod failover;
pub mod failure;
pub mod known;
pub mod ledger;
pub mod pool;
pub mod probe;
pub mod wire;
