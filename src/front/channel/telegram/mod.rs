//! Telegram, by long polling.

mod api;
mod bot;
pub mod content;
mod incoming;
mod place;
mod poll;
mod presence;
mod send;
mod settings;

pub use bot::SERVICE;
