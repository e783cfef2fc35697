//! Telegram, by long polling.

pub mod api;
pub mod bot;
pub mod content;
pub mod incoming;
pub mod place;
pub mod poll;
pub mod presence;
pub mod send;
pub mod settings;
#[cfg(test)]
mod tests;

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
