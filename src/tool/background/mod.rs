//! Commands that may outlast their call, and the `process` tool that looks after them.

mod launch;
mod process;

pub use launch::run;
pub use process::TOOL;
