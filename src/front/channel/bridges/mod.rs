//! Bridges: a program that speaks JSON lines is a channel. docs/bridges.md has the protocol.

mod bridge;
pub mod incoming;
mod process;
mod settings;

pub use bridge::SERVICE;
