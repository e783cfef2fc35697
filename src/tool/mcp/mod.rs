//! Tools from MCP servers.

pub(super) mod call;
mod catalogue;
mod client;
mod events;
mod http;
mod inflow;
mod protocol;
mod raw;
mod redirect;
mod repeats;
pub mod schema;
mod server;
pub mod servers;
mod stdio;
