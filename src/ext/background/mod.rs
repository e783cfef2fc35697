//! Work that outlasts the run that began it, such as a command or a sub-agent: one list of it for
//! people, and the completion report that starts a run in its conversation when it ends.
//!
//! It stores nothing. It may end that work, and a report's run has at most the grant of the run that
//! began it.

mod cli;
pub mod limits;
pub mod list;
pub mod report;
mod routes;

use peacrab::agent::{Service, SlashCommand, slash};
use peacrab::cli::Command;
use peacrab::extension::Rows;
use peacrab::http::{Access, Route};

use crate::ext::people::OnRevoke;

pub use list::{Activity, Tasks};
pub use report::{AfterReport, CompletionReport};

pub const ROWS: Rows = &[
    &report::KIND,
    &(&list::Listing as &dyn Service),
    &OnRevoke(list::end_unserved),
    &SlashCommand {
        takes: |id| !id.contains(char::is_whitespace),
        ..SlashCommand::new(
            "kill",
            (40, "/kill ID: end a background command or a sub-agent"),
            slash::Action::AtOnce(list::kill_command),
        )
    },
    &Route::new("GET", "/v1/processes", Access::Person, |call| {
        Ok(routes::list(call.hub, call.caller))
    }),
    &Route::new("GET", "/v1/processes/{id}", Access::Person, |call| {
        routes::show(call.hub, call.caller, call.id())
    }),
    &Route::new("DELETE", "/v1/processes/{id}", Access::Person, |call| {
        routes::kill(call.hub, call.caller, call.id())
    }),
    &Command {
        takes_words: true,
        ..Command::new(
            "processes",
            (
                190,
                "processes list | log ID | kill ID [--json]
                        Background commands and sub-agents",
            ),
            cli::run,
        )
    },
];
