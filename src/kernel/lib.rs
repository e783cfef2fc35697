//! peacrab's kernel: a whole agent loop, and the seams by which extensions add to it.
//! docs/architecture.md has its shape, and docs/extensions.md shows how to extend it.

pub mod agent;
pub mod base;
pub mod cli;
pub mod config;
pub mod extension;
pub mod http;
pub mod limits;
pub mod migrate;
pub mod queue;
pub mod sandbox;
pub mod sys;
