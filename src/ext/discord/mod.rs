//! Discord as a channel: events come over its gateway, and all sending is by HTTP.
//!
//! It stores its cursor in `channel-discord.json`, and connects only to `discord.baseUrl`, and to the
//! gateway and the attachments that Discord names.

mod api;
mod bot;
mod catch_up;
pub mod content;
mod gateway;
mod incoming;
mod send;
mod settings;

use peacrab::extension::Rows;

use crate::ext::channels::section::section_row;

pub const ROWS: Rows = &[&bot::SERVICE, &section_row!(settings::KIND)];
