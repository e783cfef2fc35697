//! The vocabulary that every other folder uses.

pub mod address;
pub mod budget;
pub mod cancel;
pub mod clock;
pub mod disk;
pub mod env;
pub mod error;
pub mod event;
pub mod hash;
pub mod json;
pub mod logging;
pub mod masks;
pub mod memo;
pub mod message;
pub mod net;
pub mod records;
pub mod reserve;
pub mod sse;
pub mod store;
pub mod text;
pub mod threads;
pub mod written;

/// The version of what peacrab stores. Lower ones are read; a higher one is refused untouched.
pub const FORMAT: u32 = 2;
