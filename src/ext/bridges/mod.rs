//! Bridges: a program that speaks JSON lines is a channel. docs/bridges.md has the protocol.
//!
//! It stores only received files, in the file store. It runs the programs that the config's `bridges`
//! lists, outside the sandbox, and reads the files that they name.

mod bridge;
pub mod incoming;
mod limits;
mod process;
mod settings;

use peacrab::extension::Rows;

use crate::ext::channels::section::section_row;

pub const ROWS: Rows = &[&bridge::SERVICE, &section_row!(settings::KIND)];
