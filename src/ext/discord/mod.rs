//! Discord as a channel: events come over its gateway, and all sending is by HTTP.
//!
//! It stores its cursor in `channel-discord.json`, and connects only to `discord.baseUrl`, and to the
//! gateway and the attachments that Discord names.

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
