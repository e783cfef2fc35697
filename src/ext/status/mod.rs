//! The server's state: `peacrab status`, `/v1/status` and `/metrics`. Other extensions add their own
//! fields.
//!
//! It stores nothing and changes nothing.

mod cli;
mod routes;

use peacrab::cli::Command;
use peacrab::extension::Rows;
use peacrab::http::{Access, Response, Route};

pub const ROWS: Rows = &[
    &Route::new("GET", "/v1/status", Access::Owner, |call| {
        Ok(Response::json(&routes::status(call.hub)))
    }),
    &Route::new("GET", "/metrics", Access::Owner, |call| {
        Ok(routes::metrics(call.hub))
    }),
    &Command::new(
        "status",
        (90, "status [--json]          Look at the running server"),
        cli::status,
    ),
];
