//! Telegram as a channel, by long polling.
//!
//! It stores nothing, and connects only to the Bot API at `telegram.baseUrl`.

pub mod api;
pub mod bot;
pub mod content;
pub mod incoming;
pub mod poll;
pub mod presence;
pub mod send;
pub mod settings;
pub mod thread;

use peacrab::extension::Rows;

use crate::ext::channels::section::section_row;

pub const ROWS: Rows = &[&bot::SERVICE, &section_row!(settings::KIND)];
