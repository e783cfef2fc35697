//! peacrab's library. Its items are internal, and public only for the binary and the tests:
//! the stable interface is the commands, config keys, routes and events in `docs/`.
//!
//! The folders stand in layers, and imports point down only (docs/architecture.md).

pub mod base;
pub mod cli;
pub mod config;
pub mod confine;
pub mod front;
pub mod jobs;
pub mod limits;
pub mod model;
#[cfg(feature = "processes")]
pub mod processes;
pub mod recall;
pub mod run;
pub mod session;
pub mod storage;
pub mod sys;
pub mod tool;
#[cfg(feature = "trace")]
pub mod trace;
pub mod transcript;
pub mod workspace;
