//! Every route, and who may use it.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

#[cfg(feature = "web")]
use super::page;
use super::request::{HttpRequest, path_in};
use super::response::{Body, Response};
#[cfg(feature = "trace")]
use super::trace;
use super::{everything, jobs, openai, people, processes, public, runs, search, sessions, status};
use crate::base::error::{Code, Result, invalid, storage};
use crate::base::{net, text};
use crate::config::lacks_feature;
use crate::confine::grant::Caller;
use crate::limits::PAGE_ITEMS;
use crate::session::{Hub, entry};
use crate::storage::store;
use crate::transcript::{browse, record};

const PAGE_POLICY: &str = "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; img-src 'self' data: blob:; manifest-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'\r\n\
    Referrer-Policy: no-referrer\r\n";
/// A stored file may hold anything, so a browser must never show it as a page of ours.
const DOWNLOAD: &str = "Content-Disposition: attachment\r\nContent-Security-Policy: sandbox\r\n";

pub fn handle(hub: &Arc<Hub>, caller: Option<&Caller>, request: &HttpRequest) -> Result<Response> {
    let (method, path) = (request.method.as_str(), path_in(&request.target));
    let no_route = || {
        Code::NotFound.error(format!(
            "There is no route {method} {}. See docs/http-api.md.",
            text::preview(path, 100)
        ))
    };
    #[cfg(feature = "webhooks")]
    if let Some(name) = public::webhook_in(path).filter(|_| matches!(method, "POST" | "PUT")) {
        return super::webhooks::receive(hub, name, request);
    }
    let Some(caller) = caller else {
        let (content_type, content) = public::content(path)
            .filter(|_| matches!(method, "GET" | "HEAD"))
            .ok_or_else(no_route)?;
        return Ok(Response {
            headers: PAGE_POLICY,
            ..Response::new(content_type, Body::Bytes(content.into()))
        });
    };
    let parts: Option<Vec<String>> = path.split('/').skip(1).map(net::percent_decode).collect();
    let parts = parts.ok_or_else(|| invalid("The path is not valid percent-encoded UTF-8."))?;
    let config = hub.config();
    let session =
        |key: &str| entry::session_for(&config, caller, key, request.query("agentId").as_deref());
    let (home, cursor) = (&config.home, request.query("cursor"));
    let limit = || {
        Ok(request
            .number("limit")?
            .unwrap_or(100)
            .clamp(1, PAGE_ITEMS as u64) as usize)
    };

    match (
        method,
        &parts.iter().map(String::as_str).collect::<Vec<_>>()[..],
    ) {
        ("POST", ["v1", "runs"]) => runs::start(hub, caller, request),
        ("GET", ["v1", "runs", id]) => runs::result(hub, caller, id, request),
        ("GET", ["v1", "runs", id, "events"]) => runs::attach(hub, caller, id, request),
        ("POST", ["v1", "runs", id, "abort"]) => runs::abort(hub, caller, id),
        ("POST", ["v1", "runs", id, "retry"]) => runs::retry(hub, caller, id),
        ("POST", ["v1", "chat", "completions"]) => openai::complete(hub, caller, request),
        ("GET", ["v1", "models"]) => Ok(openai::models(hub)),
        // Clients differ on whether they escape the slash in a name.
        ("GET", ["v1", "models", name @ ..]) => openai::model(hub, &name.join("/")),

        _ if matches!(caller, Caller::ChatToken(_)) => {
            Err(Code::Forbidden
                .error("A chat token may only start runs and use the OpenAI routes."))
        }

        ("GET", ["v1", "events"]) => everything::respond(hub, caller, request),
        #[cfg(feature = "web")]
        ("GET", ["v1", "me"]) => Ok(page::me(&config, caller)),
        ("GET", ["v1", "sessions"]) if request.query("q").is_some() => {
            search::respond(&config, caller, request)
        }
        ("GET", ["v1", "sessions"]) => Ok(Response::json(&browse::list(
            home,
            caller.prefix().as_deref(),
            request.query("title").as_deref(),
            cursor.as_deref(),
            limit()?,
        )?)),
        ("GET", ["v1", "sessions", key]) => sessions::describe(hub, &session(key)?),
        ("PATCH", ["v1", "sessions", key]) => sessions::rename(hub, &session(key)?, request),
        ("GET", ["v1", "sessions", key, "record"]) => Ok(Response::json(&record::page(
            home,
            &session(key)?,
            cursor.as_deref(),
            limit()?,
        )?)),
        ("GET", ["v1", "sessions", key, "messages"]) => {
            let newest_first = request.query("order").is_some_and(|order| order == "desc");
            Ok(Response::json(&browse::messages(
                home,
                &session(key)?,
                cursor.as_deref(),
                limit()?,
                newest_first,
            )?))
        }
        ("DELETE", ["v1", "sessions", key]) => hub
            .delete(&session(key)?)
            .map(|()| Response::json(&json!({"deleted": true}))),
        ("GET", ["v1", "files", name]) => download(hub, name),
        ("GET", ["v1", "jobs"]) => jobs::list(hub, caller),
        ("GET", ["v1", "jobs", id]) => jobs::show(hub, caller, id),
        ("DELETE", ["v1", "jobs", id]) => jobs::remove(hub, caller, id),
        ("GET", ["v1", "processes"]) => Ok(processes::list(hub, caller)),
        ("GET", ["v1", "processes", id]) => processes::show(hub, caller, id),
        ("DELETE", ["v1", "processes", id]) => processes::kill(hub, caller, id),

        _ if !caller.is_owner() => Err(Code::Forbidden.error("Only an owner may do that.")),

        ("GET", ["v1", "people"]) => Ok(people::list(hub)),
        ("DELETE", ["v1", "people", name]) => people::remove(hub, name),
        ("POST", ["v1", "pairings"]) => people::pair(hub, request),
        ("GET", ["v1", "approvals"]) => Ok(Response::json(&browse::Page {
            items: hub.services().approvals.pending(),
            next: None,
        })),
        ("POST", ["v1", "approvals", id]) => answer_approval(hub, id, request),
        ("POST", ["v1", "jobs"]) => jobs::add(hub, request),
        ("POST", ["v1", "jobs", id, "run"]) => jobs::run(hub, id),
        ("PATCH", ["v1", "jobs", id]) => jobs::change(hub, id, &request.json()?),
        ("POST", ["v1", "jobs", id, "pause"]) => jobs::set_paused(hub, id, true),
        ("POST", ["v1", "jobs", id, "resume"]) => jobs::set_paused(hub, id, false),
        ("POST", ["v1", "send"]) => jobs::send(hub, request),
        ("POST", ["v1", "reload"]) => {
            let reload = hub
                .reload
                .get()
                .ok_or_else(|| Code::NotFound.error("No server is running on this home."))?;
            Ok(Response::json(&reload(hub)?))
        }
        ("GET", ["v1", "status"]) => Ok(Response::json(&status::status(hub))),
        ("GET", ["metrics"]) => Ok(status::metrics(hub)),
        #[cfg(feature = "trace")]
        ("GET", ["v1", "runs"]) => trace::list(hub, cursor.as_deref(), limit()?),
        #[cfg(feature = "trace")]
        ("GET", ["v1", "runs", id, "trace"]) => trace::show(hub, id),
        #[cfg(feature = "trace")]
        ("GET", ["v1", "usage"]) => trace::usage(hub, request),
        #[cfg(feature = "web")]
        ("GET", ["v1", "agents", id, "skills"]) => page::skills(hub, id),
        #[cfg(feature = "web")]
        ("GET", ["v1", "agents", id, "files"]) => page::list_files(hub, id),
        #[cfg(feature = "web")]
        ("GET", ["v1", "agents", id, "files", path @ ..]) => {
            page::read_file(hub, id, &path.join("/"))
        }
        #[cfg(feature = "web")]
        ("PUT", ["v1", "agents", id, "files", path @ ..]) => {
            page::write_file(hub, id, &path.join("/"), request)
        }
        #[cfg(feature = "web")]
        ("GET", ["v1", "health"]) => Ok(page::health(hub)),
        #[cfg(feature = "web")]
        ("POST", ["v1", "doctor"]) => page::doctor(&config),
        (_, ["v1", "runs" | "usage"] | ["v1", "runs", _, "trace"]) if !cfg!(feature = "trace") => {
            Err(Code::NotFound.error(lacks_feature("trace")))
        }
        (_, ["v1", "me" | "agents" | "health" | "doctor", ..]) if !cfg!(feature = "web") => {
            Err(Code::NotFound.error(lacks_feature("web")))
        }
        _ => Err(no_route()),
    }
}

fn answer_approval(hub: &Hub, id: &str, request: &HttpRequest) -> Result<Response> {
    #[derive(Deserialize)]
    struct Consent {
        allow: bool,
    }
    let Consent { allow } = request.json()?;
    hub.services()
        .approvals
        .answer(id, allow)
        .map(|()| Response::json(&json!({"id": id, "allow": allow})))
}

fn download(hub: &Hub, name: &str) -> Result<Response> {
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
