//! Makes our config of OpenClaw's. Where the two differ in what is allowed, the narrower wins.

pub mod agents;
pub mod channels;
pub mod draft;
pub mod heartbeat;
pub mod keys;
pub mod mcp;
pub mod policy;
pub mod providers;
pub mod rights;
pub mod routes;
pub mod search;
pub mod skills;
pub mod whole;

pub use whole::convert;
