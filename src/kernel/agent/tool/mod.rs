//! Tools. A call passes the gate, runs, and its output passes the sanitiser. A failure is a result too.

pub mod arguments;
pub mod context;
pub mod converter;
pub mod definition;
pub mod edit;
pub mod exec;
pub mod files;
pub mod gate;
pub mod nearest;
pub mod outcome;
pub mod output;
pub mod overwrite;
pub mod payloads;
pub mod read;
pub mod scalars;
pub mod shell;
pub mod tool_set;
pub mod write;

pub use arguments::{Arguments, subject};
pub use context::{Context, Toolbox};
pub use definition::{Effect, Tool};
pub use edit::UNMATCHED;
pub use files::PATTERN;
pub use gate::{Action, Ask, Permit};
pub use nearest::SUGGESTS;
pub use outcome::{Outcome, RetryAdvice, ToolError, tool_error};
pub use tool_set::ToolSet;
pub use write::EXISTS;
