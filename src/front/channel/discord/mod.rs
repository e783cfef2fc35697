//! Discord: events come over its gateway, and all sending is by HTTP.

mod api;
mod bot;
mod catch_up;
pub mod content;
mod gateway;
mod incoming;
mod send;
mod settings;

pub use bot::SERVICE;
