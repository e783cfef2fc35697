//! The front ends. Each turns its own source into requests to the hub.

pub mod channel;
pub mod http;
mod pairing;
pub mod reload;
pub mod schedule;
pub mod written;
