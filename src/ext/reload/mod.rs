//! Reads the config again in a running server: `peacrab reload`, `POST /v1/reload` and SIGHUP.
//!
//! It stores nothing. It replaces the config for later runs, and has each service follow it.

mod cli;
mod config;

use std::sync::Arc;

use peacrab::agent::{Hub, Service};
use peacrab::cli::Command;
use peacrab::extension::Rows;
use peacrab::http::{Access, Response, Route};

pub const ROWS: Rows = &[
    &(&Hangup as &dyn Service),
    &Route::new("POST", "/v1/reload", Access::Owner, |call| {
        Ok(Response::json(&config::reload(call.hub)?))
    }),
    &Command::new(
        "reload",
        (100, "reload [--json]         Have it read the config again"),
        cli::run,
    ),
];

struct Hangup;

impl Service for Hangup {
    fn on_hangup(&self, hub: &Arc<Hub>) {
        let _ = config::reload(hub); // the log has the outcome
    }
}
