//! The vocabulary that every other folder uses.

pub mod address;
pub mod board;
pub mod budget;
pub mod cancel;
pub mod clock;
pub mod env;
pub mod error;
pub mod event;
pub mod hash;
pub mod json;
pub mod logging;
pub mod masks;
pub mod message;
pub mod net;
pub mod sse;
pub mod text;
pub mod threads;
