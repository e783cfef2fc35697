//! Matrix as a channel, by long polling of `/sync`, in rooms without encryption.
//!
//! It stores its cursor and its rooms in `channel-matrix.json`, and connects only to `matrix.baseUrl`
//! and to where that redirects a download.

pub mod api;
pub mod bot;
pub mod content;
pub mod incoming;
pub mod rooms;
pub mod send;
pub mod settings;
pub mod sync;
#[cfg(test)]
mod tests;

use peacrab::config::Section;
use peacrab::extension::Rows;

use self::bot::SERVICE;
use crate::ext::channels::section;

pub const ROWS: Rows = &[
    &SERVICE,
    &Section {
        keys: &["matrix"],
        read: |document, config| section::read(SERVICE.kind, document, config),
        check: |_| Ok(()),
    },
];
