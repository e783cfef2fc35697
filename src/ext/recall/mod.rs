//! The tools `memory_search` and `memory_add`, and `peacrab sessions search`. A search is one pass over
//! the files, ranked much as BM25 does.
//!
//! It stores no index. It reads notes and transcripts, and the tool finds only the speaker's own.
//! `memory_add` appends to the speaker's `MEMORY.md`.

mod accents;
mod cli;
pub mod days;
mod hit;
mod limits;
mod memory_add;
mod memory_search;
mod notes;
mod ranking;
pub mod routes;
mod scan;
mod search;
mod stem;
mod terms;
#[cfg(test)]
mod tests;
mod whose;

use peacrab::cli::Command;
use peacrab::extension::Rows;
use peacrab::http::{Access, Route};

use self::hit::Hit;
pub use self::search::{Recall, SearchResults};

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
