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

use peacrab::extension::Rows;

use crate::ext::channels::section::section_row;

pub const ROWS: Rows = &[&bot::SERVICE, &section_row!(settings::KIND)];
