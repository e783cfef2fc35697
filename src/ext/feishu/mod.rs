//! Feishu and Lark as a channel: events come over the long connection, and all sending is by HTTP.
//!
//! It stores its cursor in `channel-feishu.json`, and connects only to `feishu.baseUrl` and to the
//! socket and downloads that Feishu names.

pub mod api;
pub mod bot;
pub mod connection;
pub mod content;
pub mod frame;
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
        keys: &["feishu"],
        read: |document, config| section::read(SERVICE.kind, document, config),
        check: |_| Ok(()),
    },
];
