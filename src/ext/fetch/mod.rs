//! The tool `web_fetch`, and HTML as text. It reaches only public addresses and the agent's `allowHosts`.

pub mod html;
mod limits;
#[cfg(test)]
mod tests;
mod tool;

use peacrab::extension::Rows;

pub const ROWS: Rows = &[&tool::TOOL];
