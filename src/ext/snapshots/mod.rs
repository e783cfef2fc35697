//! Folders as they were at some moment, with copies of their files, and putting them back so.
//!
//! It does nothing alone. It stores what it is told to, and reaches files only through a path policy.

mod copies;
mod restore;
mod scan;
mod tree;

use peacrab::extension::Rows;

pub use copies::Copies;
pub use restore::{holds, restore};
pub use scan::Scan;
pub use tree::{Change, Content, Kind, Node, StoredPath, Tree};

pub const ROWS: Rows = &[];
