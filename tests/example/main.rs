//! peacrab's kernel with one extension, which adds a tool and a route.

#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::process::ExitCode;

use peacrab::agent::tool::{Action, Effect, Outcome, Tool};
use peacrab::base::{Block, clock};
use peacrab::extension::{Extension, Name};
use peacrab::http::{Access, Response, Route};
use peacrab::sandbox::Right;
use serde_json::json;

const TOOL: Tool = Tool {
    name: "clock",
    about: |_| "The date and time in UTC.".into(),
    schema: r#"{"type":"object","properties":{}}"#,
    unlisted: || json!({}),
    needs: Right::Read,
    effect: Effect::None,
    is_useful: |_, _, _| true,
    parse: |_arguments, _context| {
        Ok(Action::new(|_| {
            let now = clock::iso(clock::now());
            Ok(Outcome::ok(vec![Block::text(&now)], now))
        }))
    },
};

const ROUTE: Route = Route::new("GET", "/v1/clock", Access::Owner, |_call| {
    Ok(Response::json(&json!({"now": clock::iso(clock::now())})))
});

const CLOCK: Extension = Extension {
    name: "clock",
    rows: Some(&[&TOOL, &ROUTE]),
    names: &[Name::Tool("clock"), Name::Path("/v1/clock")],
};

fn main() -> ExitCode {
    peacrab::cli::main(&[CLOCK])
}
