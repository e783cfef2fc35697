//! `/v1/sessions`.

use peacrab::agent::transcript::paths;
use peacrab::agent::{Change, Hub, hook};
use peacrab::base::{Result, SessionKey, invalid, mask, text};
use peacrab::http::{HttpRequest, Response, RouteCall};
use peacrab::limits::KEY_CHARS;
use serde::Deserialize;
use serde_json::json;

use super::browse;

pub fn describe(hub: &Hub, key: &SessionKey) -> Result<Response> {
    let (home, open) = (&hub.config().home, hub.queue.open_runs(key));
    if open.is_empty() && !paths::path_of(home, key).exists() {
        return Err(paths::missing(key));
    }
    let runs = open.iter().filter(|run| run.work.can_be_stopped()).map(|run| {
        json!({"runId": run.id, "status": if run.is_claimed() { "running" } else { "queued" }, "message": run.preview})
    });
    let ((settings, context), runs) = (hub.describe(key), runs.collect::<Vec<_>>());
    let title = browse::title(home, key);
    Ok(Response::json(
        &json!({"key": key, "title": title, "model": settings.model, "context": context, "runs": runs}),
    ))
}

pub fn rename(hub: &Hub, key: &SessionKey, request: &HttpRequest) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Naming {
        title: String,
    }
    let Naming { title } = request.json()?;
    if title.chars().count() > KEY_CHARS {
        return Err(invalid(format!(
            "A title may have {KEY_CHARS} characters. Shorten it."
        )));
    }
    browse::rename(
        &hub.config().home,
        key,
        &mask(&text::preview(&title, usize::MAX)),
    )?;
    hook::publish(&Change::Session(key, "renamed"));
    describe(hub, key)
}

pub fn list(call: &RouteCall) -> Result<Response> {
    let (title, cursor) = (call.request.query("title"), call.cursor());
    let admits: &dyn Fn(&SessionKey) -> bool = &|key| call.caller.may_see(key);
    let page = browse::list(
        &call.hub.config().home,
        call.caller.prefix().and(Some(admits)),
        title.as_deref(),
        cursor.as_deref(),
        call.limit()?,
    )?;
    Ok(Response::json(&page))
}

pub fn messages(call: &RouteCall) -> Result<Response> {
    let newest_first = call
        .request
        .query("order")
        .is_some_and(|order| order == "desc");
    let (home, session) = (&call.hub.config().home, call.session()?);
    let page = browse::messages(
        home,
        &session,
        call.cursor().as_deref(),
        call.limit()?,
        newest_first,
    )?;
    Ok(Response::json(&page))
}

pub fn delete(call: &RouteCall) -> Result<Response> {
    Ok(Response::json(&match call.hub.delete(&call.session()?)? {
        stays if stays.is_empty() => json!({"deleted": true}),
        stays => json!({"deleted": true, "stays": stays}),
    }))
}
