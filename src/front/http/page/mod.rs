//! The web page: its files, and the routes that exist for it.

mod assets;
mod files;
mod health;
mod me;

pub use assets::asset;
pub use files::{list_files, read_file, skills, write_file};
pub use health::{doctor, health};
pub use me::me;
