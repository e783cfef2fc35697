//! Telegram, by long polling.

mod api;
mod bot;
mod incoming;
pub mod markup;
mod place;
mod poll;
mod presence;
mod send;
mod settings;

pub use bot::SERVICE;
