//! Tools. A call passes the gate, runs, and its output passes the sanitiser. A failure is a result too.

mod arguments;
#[cfg(feature = "processes")]
mod background;
pub mod check;
mod context;
mod cron;
#[cfg(feature = "documents")]
pub mod documents;
mod edit;
mod exec;
mod files;
mod gate;
pub mod hooks;
pub mod html;
#[cfg(feature = "mcp")]
pub mod mcp;
mod memory_add;
mod memory_search;
mod message;
mod nearest;
mod offer;
mod outcome;
mod output;
mod overwrite;
mod payloads;
mod read;
mod scalars;
mod seam;
mod send_file;
mod shell;
#[cfg(feature = "subagents")]
mod spawn;
#[cfg(feature = "undo")]
pub mod undo;
mod web_fetch;
#[cfg(feature = "search")]
pub mod web_search;
mod write;

pub use arguments::{may_change_files, subject};
pub use context::{Context, Courier, Programs, Toolbox};
pub use edit::UNMATCHED;
pub use exec::owners_command;
pub use files::PATTERN;
pub use gate::{Ask, Cleared};
pub use nearest::SUGGESTS;
pub use offer::{Offer, check_config};
pub use outcome::{Fault, Outcome, Prospect, fault};
pub use write::EXISTS;
