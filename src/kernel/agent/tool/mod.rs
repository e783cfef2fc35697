//! Tools. A call passes the gate, runs, and its output passes the sanitiser. A failure is a result too.

pub mod action;
pub mod arguments;
pub mod context;
pub mod converter;
pub mod definition;
pub mod edit;
pub mod exec;
pub mod files;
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

pub use action::{Action, PermittedAction};
pub use arguments::{Arguments, subject};
pub use context::{Context, Toolbox};
pub use converter::{Converter, Show};
pub use definition::{Effect, Tool};
pub use edit::UNMATCHED;
pub use exec::Background;
pub use files::{PATTERN, failed, parse_path, path_names};
pub use nearest::SUGGESTS;
pub use outcome::{Outcome, RetryAdvice, ToolError, forbidden, stopped, tool_error};
pub use output::Output;
pub use shell::{Execution, Script, not_started};
pub use tool_set::{ExternalTools, ToolProvider, ToolSet, effect_of, tool_of};
pub use write::EXISTS;
