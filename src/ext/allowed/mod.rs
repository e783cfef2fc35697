//! What people have allowed with "always": `peacrab allowed` and `/v1/allowed`.
//!
//! It stores `allowed.json`. What is in that file is not asked about, so this is part of the trusted base.

mod cli;
mod list;

use peacrab::agent::Remembered;
use peacrab::base::{Page, invalid};
use peacrab::cli::Command;
use peacrab::extension::Rows;
use peacrab::http::{Access, Response, Route};

pub const ROWS: Rows = &[
    &Remembered {
        has: list::has,
        add: list::add,
        forget: list::forget,
    },
    &Route::new("GET", "/v1/allowed", Access::Person, |call| {
        let items = list::visible(&call.hub.config().home, call.caller)?;
        Ok(Response::json(&Page { items, next: None }))
    }),
    &Route::new("DELETE", "/v1/allowed", Access::Person, |call| {
        let what = call
            .request
            .query("what")
            .ok_or_else(|| invalid("Give `what` in the query."))?;
        let items = list::remove(&call.hub.config().home, call.caller, &what)?;
        Ok(Response::json(&Page { items, next: None }))
    }),
    &Command {
        takes_words: true,
        ..Command::new(
            "allowed",
            (
                135,
                "allowed list | remove WHAT [--json]\n                        What has been approved with \"always\"",
            ),
            cli::run,
        )
    },
];
