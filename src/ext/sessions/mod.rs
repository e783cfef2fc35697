//! Listing, reading, renaming and deleting stored conversations: `peacrab sessions` and `/v1/sessions`.
//!
//! It stores the title that a session was given. It reads transcripts, and deletes them only through
//! their session's queue.

pub mod browse;
mod cli;
mod routes;

use peacrab::cli::Command;
use peacrab::extension::Rows;
use peacrab::http::{Access, Route};

pub use cli::each;

pub const ROWS: Rows = &[
    &Route::new("GET", "/v1/sessions", Access::Person, routes::list),
    &Route::new("GET", "/v1/sessions/{key}", Access::Person, |call| {
        routes::describe(call.hub, &call.session()?)
    }),
    &Route::new("PATCH", "/v1/sessions/{key}", Access::Person, |call| {
        routes::rename(call.hub, &call.session()?, call.request)
    }),
    &Route::new(
        "DELETE",
        "/v1/sessions/{key}",
        Access::Person,
        routes::delete,
    ),
    &Route::new(
        "GET",
        "/v1/sessions/{key}/messages",
        Access::Person,
        routes::messages,
    ),
    &Command {
        options: &["--agent"],
        takes_words: true,
        ..Command::new(
            "sessions",
            (
                140,
                "sessions list | search TEXT | show KEY | delete KEY [--agent ID] [--json]
                        Stored conversations",
            ),
            cli::run,
        )
    },
];
