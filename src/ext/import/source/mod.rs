//! Reading an OpenClaw home, in its older files and its current databases. Nothing here writes to it.

pub mod document;
pub mod events;
mod helper;
pub mod job_store;
pub mod location;
pub mod openclaw;
pub mod sessions;
pub mod setting;
mod sqlite;
pub mod variables;
