//! `/v1/processes`: background commands and child runs.

use std::sync::Arc;

use peacrab::agent::Hub;
use peacrab::base::Result;
use peacrab::http::Response;
use peacrab::sandbox::Principal;
use serde_json::json;

use super::list::{self, Activity};

fn find(hub: &Hub, caller: &Principal, id: &str) -> Result<Activity> {
    list::find(hub, id, |reply_to| {
        caller.may_manage(&reply_to.grant.caller)
    })
}

pub fn list(hub: &Hub, caller: &Principal) -> Response {
    let mut items = list::list(hub);
    items.retain(|activity| caller.may_manage(&activity.reply_to.grant.caller));
    Response::json(&json!({"items": items, "next": null}))
}

pub fn show(hub: &Hub, caller: &Principal, id: &str) -> Result<Response> {
    let mut shown = json!(find(hub, caller, id)?);
    shown["output"] = list::output(hub, id).into();
    Ok(Response::json(&shown))
}

pub fn kill(hub: &Arc<Hub>, caller: &Principal, id: &str) -> Result<Response> {
    let found = find(hub, caller, id)?;
    list::kill(hub, &found.id)?;
    Ok(Response::json(
        &json!({"id": found.id, "killed": found.is_running()}),
    ))
}
