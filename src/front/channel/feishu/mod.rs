//! Feishu and Lark: events come over the long connection, and all sending is by HTTP.

mod api;
mod bot;
pub mod content;
pub mod frame;
mod incoming;
mod link;
mod send;
mod settings;

pub use bot::SERVICE;
