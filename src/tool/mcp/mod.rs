//! Tools from MCP servers.

pub(super) mod call;
mod client;
mod http;
mod protocol;
pub mod servers;
mod stdio;
