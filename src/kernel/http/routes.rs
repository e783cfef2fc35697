//! The kernel's routes, and finding the route of a request.

use std::sync::Arc;

use crate::agent::Answer;
use serde::Deserialize;
use serde_json::json;

use super::request::HttpRequest;
use super::response::{Body, Response};
use super::route::{Access, OpenRoute, Proof, Route, RouteCall};
use super::runs;
use crate::agent::Hub;
use crate::base::{Code, Error, Page, Result, invalid, net, storage, store, text};
use crate::extension::{self, Name};
use crate::sandbox::Principal;

/// A stored file may hold anything, so a browser must never show it as a page of ours.
const DOWNLOAD: &str = "Content-Disposition: attachment\r\nContent-Security-Policy: sandbox\r\n";

const BUILT_IN: &[Route] = &[
    Route::new("POST", "/v1/runs", Access::Any, |call| {
        runs::start(call.hub, call.caller, call.request)
    }),
    Route::new("GET", "/v1/runs/{id}", Access::Any, runs::result),
    Route::new("GET", "/v1/runs/{id}/events", Access::Any, runs::attach),
    Route::new("POST", "/v1/runs/{id}/abort", Access::Any, runs::abort),
    Route::new("POST", "/v1/runs/{id}/retry", Access::Any, runs::retry),
    Route::new("GET", "/v1/files/{name}", Access::Person, download),
    Route::new("GET", "/v1/approvals", Access::Person, list_approvals),
    Route::new(
        "POST",
        "/v1/approvals/{id}",
        Access::Person,
        answer_approval,
    ),
];

const HEALTH: OpenRoute = OpenRoute {
    matches: |path| path == "/healthz",
    admit: |_, _| Ok(Proof::NotNeeded),
    handle: |_, request| {
        request
            .only_reads()
            .then(|| Ok(Response::json(&json!({"status": "ok"}))))
    },
};

pub fn all() -> impl Iterator<Item = &'static Route> {
    BUILT_IN.iter().chain(extension::rows())
}

pub(crate) fn open_route(request: &HttpRequest) -> Option<&'static OpenRoute> {
    let mut open = [&HEALTH].into_iter().chain(extension::rows());
    open.find(|route| (route.matches)(request.path()))
}

pub(crate) fn handle(
    hub: &Arc<Hub>,
    caller: &Principal,
    request: &HttpRequest,
) -> Result<Response> {
    let given: Option<Vec<String>> = request.path().split('/').map(net::percent_decode).collect();
    let given = given.ok_or_else(|| invalid("The path is not valid percent-encoded UTF-8."))?;
    let fitting = all()
        .filter(|route| route.method == request.method)
        .filter_map(|route| {
            let (path, needed) = route.path.split_once('?').unwrap_or((route.path, ""));
            let parts = parts_in(path, &given)?;
            (needed.is_empty() || request.query(needed).is_some()).then_some((route, parts))
        });
    // The first of them, unless a later one asks for a parameter that is there.
    let found = fitting.min_by_key(|(route, _)| !route.path.contains('?'));

    // Only an owner learns which routes there are not.
    let access = found
        .as_ref()
        .map_or(Access::Owner, |(route, _)| route.access);
    if access > Access::Any && matches!(caller, Principal::ChatToken(_)) {
        return Err(
            Code::Forbidden.error("A chat token may only start runs and use the OpenAI routes.")
        );
    }
    if access == Access::Owner && !caller.is_owner() {
        return Err(Code::Forbidden.error("Only an owner may do that."));
    }
    let Some((route, parts)) = found else {
        let missing = extension::names().find_map(|(name, missing)| match name {
            Name::Path(path) => parts_in(path, &given).and(missing),
            _ => None,
        });
        return Err(missing.map_or_else(
            || no_route(request),
            |missing| Code::NotFound.error(missing.message()),
        ));
    };
    (route.handle)(&RouteCall {
        hub,
        caller,
        request,
        parts,
    })
}

/// What stands for each placeholder of `pattern`, if the path fits it.
fn parts_in(pattern: &str, path: &[String]) -> Option<Vec<String>> {
    let mut parts = Vec::new();
    for (at, wanted) in pattern.split('/').enumerate() {
        match wanted {
            "*" => {
                parts.push(path[at..].join("/"));
                return Some(parts);
            }
            _ if wanted.starts_with('{') => parts.push(path.get(at)?.clone()),
            _ if path.get(at)? != wanted => return None,
            _ => {}
        }
    }
    (pattern.split('/').count() == path.len()).then_some(parts)
}

pub(crate) fn no_route(request: &HttpRequest) -> Error {
    let (method, path) = (&request.method, text::preview(request.path(), 100));
    Code::NotFound.error(format!(
        "There is no route {method} {path}. See docs/http-api.md."
    ))
}

fn list_approvals(call: &RouteCall) -> Result<Response> {
    let items = call.hub.services().approvals.pending(call.caller);
    Ok(Response::json(&Page { items, next: None }))
}

fn answer_approval(call: &RouteCall) -> Result<Response> {
    #[derive(Deserialize)]
    struct Consent {
        allow: bool,
        #[serde(default)]
        always: bool,
    }
    let (id, Consent { allow, always }) = (call.id(), call.request.json()?);
    let answer = match (allow, always) {
        (true, true) => Answer::Always,
        (true, false) => Answer::Once,
        (false, false) => Answer::No,
        (false, true) => return Err(invalid("A refusal is not remembered. Leave out `always`.")),
    };
    call.hub
        .services()
        .approvals
        .answer(&call.hub.config(), call.caller, id, answer)?;
    Ok(Response::json(&json!({"id": id, "allow": allow})))
}

fn download(call: &RouteCall) -> Result<Response> {
    let (hub, name) = (call.hub, call.id());
    let path = hub
        .services()
        .toolbox
        .store
        .find(name)
        .ok_or_else(|| Code::NotFound.error("There is no such file. It may have expired."))?;
    let file = std::fs::File::open(&path).map_err(|cause| storage(&path, cause))?;
    Ok(Response {
        headers: DOWNLOAD,
        ..Response::new(store::mime_type(name), Body::File(file))
    })
}
