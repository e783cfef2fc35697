//! Calls to Linux that std lacks. This folder holds all of the project's `unsafe`, and imports
//! nothing of the project's.
#![allow(unsafe_code)]

pub mod bytes;
pub mod children;
pub mod descriptors;
pub mod errno;
pub mod files;
pub mod landlock;
pub mod machine;
pub mod mounts;
pub mod process;
pub mod pty;
pub mod seccomp;
pub mod signals;
pub mod terminal;

pub use bytes::find;
pub use files::{
    allocate, any_readable, free_disk_bytes, has_attributes, is_locked_by_another, memory_file,
    open_path, open_plain_in, readable, try_lock, writable,
};
pub use machine::{clock_is_synchronised, hex, random_hex};
pub use process::{
    deny_file_growth, is_root, raise_descriptor_limit, release_memory, reserve_tasks,
    resident_bytes, restart_with_small_caches, tune_allocator,
};
