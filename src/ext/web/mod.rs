//! The web page: its files, the routes that exist only for it, and `peacrab link`.
//!
//! It has no files of its own in the home. For the owner it runs `doctor`, and reads and writes an
//! agent's Markdown files, within what that agent's own tools may open. It shows a member their own
//! chats on other channels.

mod assets;
mod chats;
mod files;
mod health;
mod limits;
mod link;
mod me;

use peacrab::agent::Service;
use peacrab::cli::Command;
use peacrab::extension::Rows;
use peacrab::http::{Access, OpenRoute, Proof, Route};

use crate::ext::events::ReadsAlong;

pub const ROWS: Rows = &[
    &OpenRoute {
        matches: |path| assets::asset(path).is_some(),
        admit: |_, _| Ok(Proof::NotNeeded),
        handle: |_, request| assets::respond(request).map(Ok),
    },
    &(&link::LinkHint as &dyn Service),
    &Route::new("GET", "/v1/me", Access::Person, |call| {
        Ok(me::me(&call.hub.config(), call.caller))
    }),
    &Route::new("GET", "/v1/agents/{id}/skills", Access::Owner, |call| {
        files::skills(call.hub, call.id())
    }),
    &Route::new("GET", "/v1/agents/{id}/files", Access::Owner, |call| {
        files::list_files(call.hub, call.id())
    }),
    &Route::new("GET", "/v1/agents/{id}/files/*", Access::Owner, |call| {
        files::read_file(call.hub, call.id(), &call.parts[1])
    }),
    &Route::new("PUT", "/v1/agents/{id}/files/*", Access::Owner, |call| {
        files::write_file(call.hub, call.id(), &call.parts[1], call.request)
    }),
    &Route::new("GET", "/v1/health", Access::Owner, |call| {
        Ok(health::health(call.hub))
    }),
    &Route::new("POST", "/v1/doctor", Access::Owner, |call| {
        health::doctor(call.hub)
    }),
    &Route::new("GET", "/v1/chats", Access::Person, chats::list),
    &Route::new("GET", "/v1/chats?q", Access::Person, chats::search),
    &Route::new("GET", "/v1/chats/{key}", Access::Person, chats::describe),
    &Route::new(
        "GET",
        "/v1/chats/{key}/record",
        Access::Person,
        chats::timeline,
    ),
    &ReadsAlong(chats::reads_along),
    &Command {
        takes_words: true,
        ..Command::new(
            "link",
            (
                40,
                "link [NAME]             The web page's address, signed in as you or as that person",
            ),
            link::link,
        )
    },
];
