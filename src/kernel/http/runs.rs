//! `/v1/runs`.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::events;
use super::request::HttpRequest;
use super::response::Response;
use super::route::RouteCall;
use super::uploads::{self, Image, Upload};
use crate::agent::{CLIENT, Client, Hub, Incoming, Label, entry};
use crate::base::{Code, QueueMode, Result, SessionKey, Target};
use crate::limits::RESULT_WAIT;
use crate::queue::RunHandle;
use crate::sandbox::Principal;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Start<'a> {
    message: String,
    agent_id: Option<String>,
    session_key: Option<String>,
    channel: Option<Label>,
    respond: Option<Respond>,
    idempotency_key: Option<String>,
    queue: Option<QueueMode>,
    model: Option<String>,
    #[serde(borrow)]
    images: Option<Vec<Image<'a>>>,
    #[serde(borrow)]
    files: Option<Vec<Upload<'a>>>,
    one_shot: Option<bool>,
    unattended: Option<bool>,
    to: Option<Target>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Respond {
    Stream,
    Final,
    Accepted,
}

pub fn start(hub: &Arc<Hub>, caller: &Principal, request: &HttpRequest) -> Result<Response> {
    let Start {
        message,
        agent_id,
        session_key,
        channel,
        respond,
        idempotency_key,
        queue,
        model,
        images,
        files,
        one_shot,
        unattended,
        to,
    } = request.json()?;
    // Such a client shows what is delivered to its sessions, so those can have reminders and files.
    let on_page = !matches!(caller, Principal::ChatToken(_))
        && channel
            .as_ref()
            .is_some_and(|channel| channel.name == "web");
    let key = session_key
        .as_deref()
        .filter(|_| on_page)
        .map(|key| SessionKey::parse(key, agent_id.as_deref().unwrap_or("main")));
    let origin = CLIENT.origin(&Client {
        page: key.transpose()?,
        to,
        one_shot: one_shot.unwrap_or(false),
        unattended: unattended.unwrap_or(false),
    });
    let images = uploads::store_images(hub, &images.unwrap_or_default())?;
    let files = uploads::store_files(hub, &files.unwrap_or_default())
        .inspect_err(|_| crate::agent::stored_files::discard(hub, &images))?;
    let files = [images, files].concat();
    let handle = entry::submit(
        hub,
        caller,
        Incoming {
            agent_id,
            session_key,
            channel,
            idempotency_key,
            queue,
            model,
            files,
            ..Incoming::new(origin, message)
        },
    )?;
    Ok(match respond.unwrap_or(Respond::Stream) {
        Respond::Stream => events::respond(hub, handle, 0, request),
        Respond::Final => Response::after_run(handle, None, |result| Ok(Response::json(&result))),
        Respond::Accepted => accepted(&handle),
    })
}

pub fn accepted(handle: &RunHandle) -> Response {
    Response {
        status: 202,
        ..Response::json(
            &json!({"runId": handle.id, "sessionKey": handle.session, "acceptedAt": handle.accepted_at}),
        )
    }
}

fn find(call: &RouteCall) -> Result<Arc<RunHandle>> {
    let handle = call
        .hub
        .queue
        .find(call.id())
        .filter(|handle| call.caller.may_see(&handle.session));
    handle.ok_or_else(|| {
        Code::NotFound.error("There is no such run. Results are kept for limits.resultDays.")
    })
}

pub fn result(call: &RouteCall) -> Result<Response> {
    let wait = Duration::from_millis(call.request.number("waitMs")?.unwrap_or(0)).min(RESULT_WAIT);
    Ok(Response::after_run(find(call)?, Some(wait), |result| {
        Ok(Response::json(&result))
    }))
}

pub fn attach(call: &RouteCall) -> Result<Response> {
    let after = events::last_seen(call.request)?.unwrap_or(0);
    Ok(events::respond(call.hub, find(call)?, after, call.request))
}

pub fn retry(call: &RouteCall) -> Result<Response> {
    entry::retry(call.hub, call.caller, &*find(call)?).map(|handle| accepted(&handle))
}

pub fn abort(call: &RouteCall) -> Result<Response> {
    let handle = find(call)?;
    call.hub.abort(&handle);
    Ok(Response::json(&handle.result(Duration::from_secs(2))))
}
