//! Counts tokens by day, model, person and job, and holds runs to the daily limits: `peacrab usage` and
//! `/v1/usage`.
//!
//! It stores `usage.jsonl`. It may refuse a model call, and tell the owner so.

mod cli;
mod limits;
mod meter;
mod routes;
mod settings;
pub mod store;
#[cfg(test)]
mod tests;

use peacrab::agent::Service;
use peacrab::agent::model::Meter;
use peacrab::cli::Command;
use peacrab::extension::Rows;
use peacrab::http::{Access, Route};

pub const ROWS: Rows = &[
    &settings::SECTION,
    &(&meter::Budgets as &dyn Meter),
    &(&meter::Budgets as &dyn Service),
    &Route::new("GET", "/v1/usage", Access::Owner, |call| {
        routes::usage(call.hub, call.request)
    }),
    &Command {
        options: &["--days"],
        ..Command::new(
            "usage",
            (
                120,
                "usage [--days N] [--json]
                        Tokens and cost by day, model, person and job",
            ),
            cli::usage,
        )
    },
];
