//! Makes our config of OpenClaw's. Where the two differ in what is allowed, the narrower wins.

pub mod agents;
mod channels;
pub mod draft;
mod heartbeat;
mod keys;
mod mcp;
pub mod policy;
pub mod providers;
mod rights;
pub mod routes;
mod search;
pub mod skills;
mod whole;

pub use whole::convert;
