//! Talking to models. `complete` is the one way to ask one; below it lie the pool that bounds
//! calls, the wire formats, and what to do when a call fails.

mod cache;
pub mod complete;
mod exchange;
mod failover;
pub mod failure;
mod json;
mod meter;
mod models;
mod pool;
#[cfg(test)]
mod tests;
pub mod wire;

pub(crate) use cache::ModelCache;
pub use cache::{ModelInfo, is_ollama_cloud};
pub use complete::{CallError, CallOptions, ModelRequest, Requester, complete};
pub(crate) use failure::Suspicion;
pub use failure::{AttemptError, Class, ModelError};
pub use json::{field, weight};
pub(crate) use meter::check_budget;
pub use meter::{Account, Meter};
pub(crate) use models::Models;
pub use models::Probe;
