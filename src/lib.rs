//! peacrab's library. Its items are internal, and public only for the binary and the tests:
//! the stable interface is the commands, config keys, routes and events in `docs/`.
//!
//! The modules stand in layers, and imports point down only (docs/architecture.md).

// The front ends.
pub mod cli;
pub mod front;

// Entry, and the loop.
pub mod run;
pub mod session;

// The parts. None knows the loop.
pub mod jobs;
pub mod model;
pub mod tool;
pub mod transcript;
pub mod workspace;

// The vocabulary.
pub mod address;
pub mod cancel;
pub mod child;
pub mod clock;
pub mod config;
pub mod disk;
pub mod error;
pub mod event;
pub mod home;
pub mod lenient;
pub mod limits;
pub mod memory;
pub mod message;
pub mod net;
pub mod records;
pub mod secrets;
pub mod sse;
pub mod store;
pub mod sys;
pub mod text;
pub mod threads;
