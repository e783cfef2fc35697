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
#[cfg(test)]
mod tests;
pub mod thread;

use peacrab::config::Section;
use peacrab::extension::Rows;

use self::bot::SERVICE;
use crate::ext::channels::section;

pub const ROWS: Rows = &[
    &SERVICE,
    &Section {
        keys: &["telegram"],
        read: |document, config| section::read(SERVICE.kind, document, config),
        check: |_| Ok(()),
    },
];
