//! The OpenAI-compatible endpoint: the whole agent, behind the API of one model.
//!
//! It stores nothing of its own. It submits runs with its caller's rights, and adds their images to
//! `files/`.

mod limits;
mod routes;
pub mod schema;
mod shape;
mod source;

use peacrab::extension::Rows;
use peacrab::http::{Access, ErrorShape, Route};

pub const ROWS: Rows = &[
    &source::KIND,
    &Route::new("POST", "/v1/chat/completions", Access::Any, |call| {
        routes::complete(call.hub, call.caller, call.request)
    }),
    &Route::new("GET", "/v1/models", Access::Any, |call| {
        Ok(routes::models(call.hub))
    }),
    // Clients differ on whether they escape the slash in a name.
    &Route::new("GET", "/v1/models/{name}/*", Access::Any, |call| {
        routes::model(call.hub, call.parts.join("/").trim_end_matches('/'))
    }),
    &ErrorShape {
        paths: &["/v1/chat/", "/v1/models"],
        body: routes::openai_error,
    },
];
