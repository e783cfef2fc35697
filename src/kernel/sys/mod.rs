//! Calls to Linux that std lacks. This folder holds all of the project's `unsafe`, and imports
//! nothing of the project's.
#![allow(unsafe_code)]

mod bytes;
pub mod children;
pub(crate) mod descriptors;
mod errno;
mod files;
pub mod landlock;
mod machine;
pub(crate) mod mounts;
pub(crate) mod namespaces;
mod process;
pub mod pty;
pub(crate) mod seccomp;
pub mod signals;
pub(crate) mod socket_supply;
pub mod terminal;

pub use bytes::find;
pub use files::memory_file;
pub(crate) use files::{
    allocate, any_readable, has_attributes, is_locked_by_another, open_path, open_unlinked,
    try_lock,
};
pub use files::{
    free_disk_bytes, has_input, open_plain_in, path_of, readable, splice_all, sync_file_system,
    writable,
};
pub(crate) use machine::hex;
pub use machine::{clock_is_synchronised, random_hex};
pub(crate) use process::{
    deny_file_growth, deny_new_privileges, release_memory, reserve_tasks,
    restart_with_small_caches, tune_allocator,
};
pub use process::{is_root, raise_descriptor_limit, resident_bytes};
