//! Tools. A call passes the gate, runs, and its output passes the sanitiser. A failure is a result too.

mod action;
pub mod arguments;
mod context;
pub mod converter;
mod definition;
mod edit;
pub mod exec;
mod files;
mod nearest;
mod outcome;
mod output;
mod overwrite;
mod payloads;
pub mod read;
pub mod scalars;
mod shell;
mod stale;
pub mod tool_set;
pub mod write;

pub(crate) use action::PermittedAction;
pub use action::{Action, web_of_running_command};
pub use arguments::{Arguments, subject};
pub use context::{Context, Toolbox};
pub use converter::{Converter, Show};
pub use definition::{Effect, Tool};
pub use edit::UNMATCHED;
pub use exec::{Background, ProxiedCommand, Proxy};
pub use files::{PATTERN, failed, parse_path, path_names};
pub use nearest::SUGGESTS;
pub use outcome::{Outcome, RetryAdvice, ToolError, forbidden, stopped, tool_error};
pub use output::Output;
pub use shell::{Execution, Script, not_started};
pub use tool_set::{ExternalTools, ToolProvider, ToolSet, effect_of, tool_of};
pub use write::EXISTS;
