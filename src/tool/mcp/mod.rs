//! Tools from MCP servers.

pub(super) mod call;
mod catalogue;
mod client;
pub mod events;
mod http;
pub mod inflow;
pub mod protocol;
mod raw;
mod redirect;
mod repeats;
pub mod schema;
mod server;
pub mod servers;
mod stdio;
