//! Feishu and Lark as a channel: events come over the long connection, and all sending is by HTTP.
//!
//! It stores its cursor in `channel-feishu.json`, and connects only to `feishu.baseUrl` and to the
//! socket and downloads that Feishu names.

mod api;
mod bot;
mod connection;
pub mod content;
pub mod frame;
mod incoming;
mod send;
mod settings;

use peacrab::extension::Rows;

use crate::ext::channels::section::section_row;

pub const ROWS: Rows = &[&bot::SERVICE, &section_row!(settings::KIND)];
