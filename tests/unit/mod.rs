//! Unit tests of the binary that span all of its extensions.

#[path = "../fuzz/replay.rs"]
mod fuzz;
mod names;
mod requests;
