//! Discord: events come over its gateway, and all sending is by HTTP.

pub mod api;
pub mod bot;
pub mod catch_up;
pub mod content;
pub mod gateway;
pub mod incoming;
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
        keys: &["discord"],
        read: |document, config| section::read(SERVICE.kind, document, config),
        check: |_| Ok(()),
    },
];
