//! The loop: one run, from an admitted message to its ending.

pub mod approvals;
mod ask;
pub mod briefing;
mod calls;
pub mod check;
mod code_spans;
pub mod commands;
mod compact;
mod complete;
#[cfg(feature = "documents")]
mod enclosures;
mod execute;
pub mod feed;
mod format_1;
#[cfg(feature = "guided")]
pub mod guided;
pub mod lapse;
mod last_line;
mod markers;
mod noted;
#[cfg(feature = "notes")]
pub mod notes;
pub mod origin;
mod plan;
mod prepare;
mod progress;

pub mod received;
mod replay;
pub mod request;
pub mod services;
pub mod silent;
mod stages;
mod state;
mod steering;
pub mod stream;
mod summary;
mod unanswered;
#[cfg(feature = "warm")]
pub mod warm;

pub use complete::{Ended, ending_of, tool_line};
pub use progress::result_line;
pub use stages::run;
pub use state::{Admitted, Host};
