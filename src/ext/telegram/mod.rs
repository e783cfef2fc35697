//! Telegram as a channel, by long polling.
//!
//! It stores nothing, and connects only to the Bot API at `telegram.baseUrl`.

mod api;
mod bot;
pub mod content;
mod gather;
mod incoming;
mod limits;
mod poll;
mod presence;
mod rich;
mod send;
mod settings;
mod thread;

use peacrab::extension::Rows;

use crate::ext::channels::section::section_row;

pub const ROWS: Rows = &[&bot::SERVICE, &section_row!(settings::KIND)];
