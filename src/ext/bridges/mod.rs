//! Bridges: a program that speaks JSON lines is a channel. docs/bridges.md has the protocol.

pub mod bridge;
pub mod incoming;
pub mod limits;
pub mod process;
pub mod settings;
#[cfg(test)]
mod tests;

use peacrab::config::Section;
use peacrab::extension::Rows;

use self::bridge::SERVICE;
use crate::ext::channels::section;

pub const ROWS: Rows = &[
    &SERVICE,
    &Section {
        keys: &["bridges"],
        read: |document, config| section::read(SERVICE.kind, document, config),
        check: |_| Ok(()),
    },
];
