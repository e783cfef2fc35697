//! Matrix as a channel, by long polling of `/sync`, in rooms without encryption.
//!
//! It stores its cursor and its rooms in `channel-matrix.json`, and connects only to `matrix.baseUrl`
//! and to where that redirects a download.

mod api;
mod bot;
pub mod content;
mod incoming;
mod rooms;
mod send;
mod settings;
mod sync;

use peacrab::extension::Rows;

use crate::ext::channels::section::section_row;

pub const ROWS: Rows = &[&bot::SERVICE, &section_row!(settings::KIND)];
