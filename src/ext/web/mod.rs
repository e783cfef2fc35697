//! The web page: its files, the routes that exist only for it, and `peacrab link`.
//!
//! It has no files of its own in the home. For the owner it runs `doctor`, and reads and writes an
//! agent's Markdown files, within what that agent's own tools may open.

mod assets;
mod files;
mod health;
mod limits;
mod link;
mod me;

use peacrab::agent::Service;
use peacrab::cli::Command;
use peacrab::extension::Rows;
use peacrab::http::{Access, OpenRoute, Proof, Route};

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
        health::doctor(&call.hub.config())
    }),
    &Command::new(
        "link",
        (
            40,
            "link                    The web page's address, with the token in it",
        ),
        link::link,
    ),
];
