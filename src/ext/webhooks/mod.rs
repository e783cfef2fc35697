//! `POST /v1/webhooks/{name}`: an event from another program, which becomes a run. Its caller has that
//! webhook's secret and no token.
//!
//! It stores only long or binary bodies, in the file store. Its run has only the rights that the config
//! lists for it, so `policy.rs` is part of the trusted base.

mod call;
mod limits;
mod policy;
pub mod proof;
mod rate_limit;
mod settings;
mod source;

use std::sync::Arc;

use peacrab::agent::Hub;
use peacrab::base::Result;
use peacrab::config::Identity;
use peacrab::extension::Rows;
use peacrab::http::{HttpRequest, OpenRoute, Response};

pub const ROWS: Rows = &[
    &settings::SECTION,
    &source::KIND,
    &(&policy::WebhookPolicy as &dyn Identity),
    &OpenRoute {
        matches: |path| path.starts_with(PATH),
        admit: proof::admit,
        handle,
    },
];

const PATH: &str = "/v1/webhooks/";

fn name_in(request: &HttpRequest) -> &str {
    request.path().strip_prefix(PATH).unwrap_or("")
}

fn handle(hub: &Arc<Hub>, request: &HttpRequest) -> Option<Result<Response>> {
    matches!(request.method.as_str(), "POST" | "PUT")
        .then(|| call::receive(hub, name_in(request), request))
}
