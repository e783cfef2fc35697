//! Calls to Linux that std lacks. This folder holds all of the project's `unsafe`, and imports
//! nothing of the project's.
#![allow(unsafe_code)]

mod errno;
mod files;
pub mod landlock;
mod machine;
pub mod mounts;
mod process;
pub mod signals;
pub mod terminal;

pub use files::{free_disk_bytes, is_locked_by_another, memory_file, readable, try_lock};
pub use machine::{clock_is_synchronised, random_hex};
pub use process::{
    kill_session, lead_session, raise_descriptor_limit, release_memory, resident_bytes,
    tune_allocator,
};
