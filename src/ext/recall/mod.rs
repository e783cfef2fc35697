//! The tools `memory_search` and `memory_add`, and `peacrab sessions search`. A search is one pass over
//! the files, ranked much as BM25 does.
//!
//! It stores no index. It reads notes and transcripts, and the tool finds only the speaker's own.
//! `memory_add` appends to the speaker's `MEMORY.md`.

pub mod cli;
pub mod days;
pub mod hit;
pub mod limits;
pub mod memory_add;
pub mod memory_search;
pub mod notes;
pub mod ranking;
pub mod routes;
pub mod scan;
pub mod search;
pub mod stem;
pub mod terms;
#[cfg(test)]
mod tests;
pub mod whose;

use peacrab::cli::Command;
use peacrab::extension::Rows;
use peacrab::http::{Access, Route};

pub use hit::Hit;
pub use search::{Recall, SearchResults};
pub use whose::Participant;

pub const ROWS: Rows = &[
    &memory_search::TOOL,
    &memory_add::TOOL,
    &Route::new("GET", "/v1/sessions?q", Access::Person, |call| {
        routes::respond(&call.hub.config(), call.caller, call.request)
    }),
    &Command {
        options: &["--agent"],
        takes_words: true,
        ..Command::new("sessions search", (0, ""), cli::search)
    },
];
