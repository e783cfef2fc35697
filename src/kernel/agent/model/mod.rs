//! Talking to models. `complete` is the one way to ask one; below it lie the pool that bounds
//! calls, the wire formats, and what to do when a call fails.

pub mod cache;
pub mod complete;
pub mod exchange;
pub mod failover;
pub mod failure;
pub mod json;
pub mod meter;
pub mod models;
pub mod pool;
#[cfg(test)]
mod tests;
pub mod wire;

pub use cache::{ModelCache, ModelInfo, is_ollama_cloud};
pub use complete::{CallError, CallOptions, ModelErrors, ModelRequest, Requester, complete};
pub use failure::{AttemptError, Class, ModelError};
pub use json::{field, weight};
pub use meter::{Account, Meter, check_budget};
pub use models::{Models, Probe};
