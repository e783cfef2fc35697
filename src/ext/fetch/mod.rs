//! The tool `web_fetch`, and HTML as text. It reaches only what the gate allows, and services.

pub mod chooser;
mod download;
pub mod html;
mod limits;
#[cfg(test)]
mod tests;
mod tool;

use peacrab::extension::Rows;

pub use download::not_fetched;

pub use chooser::is_same_server;
pub use tool::{escape, join};

pub const ROWS: Rows = &[&tool::TOOL];
