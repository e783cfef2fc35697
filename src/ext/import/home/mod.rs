//! Writing to our home. Each file appears whole or not at all, and none that someone has made is replaced.

pub mod config_file;
pub mod conversations;
pub mod folders;
pub mod jobs;
pub mod transcript;
mod tree;
pub mod writer;
