//! A household: who is served, with which rights, and where each can be reached. It reads the config's
//! `owner`, `people` and `chatTokens`.
//!
//! It stores pairings in `people.json`. It authenticates tokens and decides rights, so `policy.rs`,
//! `allow_from.rs` and `links.rs` are part of the trusted base. It aborts the runs of someone who is removed.

mod allow_from;
mod audience;
mod budget;
mod channels;
mod cli;
mod directory;
mod introduction;
mod limits;
mod links;
pub mod pairing;
mod pairings;
mod person;
mod policy;
mod reused_names;
mod revoke;
mod routes;
mod settings;
mod targets;

use peacrab::agent::Service;
use peacrab::agent::model::Meter;
use peacrab::cli::Command;
use peacrab::config::Identity;
use peacrab::extension::Rows;
use peacrab::http::{Access, Route};

pub use allow_from::{AllowFrom, name_for};
pub use channels::{ChannelConfig, ChannelKind, Peer};
pub use directory::HasDirectory;
pub use pairing::{Redeemed, Tries};
pub use pairings::change_pairings;
pub use policy::{caller_of, for_readers, readdressed_to_maker};
pub use reused_names::note_people;
pub use revoke::{OnRevoke, Removed};

pub const ROWS: Rows = &[
    &settings::SECTION,
    &(&policy::Household as &dyn Identity),
    &(&budget::PersonBudgets as &dyn Meter),
    &(&revoke::Revocations as &dyn Service),
    &Route::new("GET", "/v1/people", Access::Owner, |call| {
        Ok(routes::list(call.hub))
    }),
    &Route::new("DELETE", "/v1/people/{name}", Access::Owner, |call| {
        routes::remove(call.hub, call.id())
    }),
    &Route::new("POST", "/v1/people/{name}/link", Access::Owner, |call| {
        routes::link(call.hub, call.id())
    }),
    &Route::new("POST", "/v1/pairings", Access::Owner, |call| {
        routes::pair(call.hub, call.request)
    }),
    &Command {
        options: &["--role", "--grant", "--deny"],
        takes_words: true,
        ..Command::new(
            "pair",
            (
                210,
                "pair NAME [--role owner|member|guest] [--grant RIGHTS] [--deny RIGHTS] [--json]
                        A one-time code. Whoever sends it to the bot becomes that person",
            ),
            cli::pair,
        )
    },
    &Command {
        takes_words: true,
        ..Command::new(
            "people",
            (
                220,
                "people list | remove NAME [--json]
                        Who is served",
            ),
            cli::run,
        )
    },
];
