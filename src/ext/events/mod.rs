//! What a client needs to show every conversation live: one stream of all events, and each session's
//! timeline.
//!
//! It stores nothing. It reads transcripts, and shows a caller only their own sessions.

mod bus;
mod limits;
mod publisher;
pub mod record;
pub mod shown;
mod stream;

use peacrab::agent::{Hook, Service};
use peacrab::base::{Result, SessionKey};
use peacrab::config::Config;
use peacrab::extension::{Row, Rows};
use peacrab::http::{Access, Response, Route, RouteCall};
use peacrab::queue::Observer;
use peacrab::sandbox::Principal;

/// Whether a caller may read part of a session that is not theirs to use. They hear only that it has changed.
pub struct ReadsAlong(pub fn(&Config, &Principal, &SessionKey) -> bool);

impl Row for ReadsAlong {}

pub const ROWS: Rows = &[
    &(&publisher::Publisher as &dyn Observer),
    &(&publisher::Publisher as &dyn Hook),
    &(&publisher::Publisher as &dyn Service),
    &Route::new("GET", "/v1/events", Access::Person, |call| {
        stream::respond(call.hub, call.caller, call.request)
    }),
    &Route::new("GET", "/v1/sessions/{key}/record", Access::Person, timeline),
];

fn timeline(call: &RouteCall) -> Result<Response> {
    let page = record::page(
        &call.hub.config().home,
        &call.session()?,
        call.cursor().as_deref(),
        call.limit()?,
    )?;
    Ok(Response::json(&page))
}
