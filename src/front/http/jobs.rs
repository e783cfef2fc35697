//! `/v1/jobs` and `/v1/send`, which the commands of the same names use.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::BASE64_STANDARD;
use base64::read::DecoderReader;
use serde::Deserialize;
use serde_json::{Value, json};

use super::request::HttpRequest;
use super::response::Response;
use super::runs;
use crate::base::address::Target;
use crate::base::error::{Code, Result, invalid, storage};
use crate::base::masks::mask;
use crate::base::{clock, text};
use crate::confine::grant::{Caller, Grant, Scope};
use crate::front::schedule;
use crate::jobs::schedule::When;
use crate::jobs::{self, Firing, Job, Task};
use crate::session::{Hub, delivery, entry};
use crate::sys;

pub fn list(hub: &Hub, caller: &Caller) -> Result<Response> {
    let items: Vec<Value> = hub
        .services()
        .toolbox
        .jobs
        .book(&hub.config())?
        .jobs
        .iter()
        .filter(|job| caller.may_manage(&job.task.grant.caller))
        .map(|job| describe(hub, job))
        .collect();
    Ok(Response::json(&json!({"items": items, "next": null})))
}

fn describe(hub: &Hub, job: &Job) -> Value {
    let readable = |at| clock::readable(at, hub.config().zone());
    let last = job.last.as_ref().map(|Firing { at, run_id, outcome, posted }| {
        // A run that was cancelled in the queue never reported to its job.
        let live = || hub.find(run_id).map_or("unknown", |run| run.result(Duration::ZERO).status.name());
        let outcome = if outcome == schedule::FIRED { live() } else { outcome };
        let delivery = if *posted { hub.outbox().fate(run_id) } else { "nothing sent".into() };
        json!({"at": at, "time": readable(*at), "runId": run_id, "outcome": outcome, "delivery": delivery})
    });
    let Task {
        message,
        agent,
        to,
        check,
        made_in,
        ..
    } = &job.task;
    let check = check.as_deref().map(mask);
    json!({
        "id": job.id, "schedule": job.schedule.describe(), "message": message, "agentId": agent, "to": to, "check": check,
        "madeIn": made_in, "person": job.task.grant.caller.person(), "nextAt": job.next_at, "nextTime": job.next_at.map(readable), "last": last,
    })
}

pub fn add(hub: &Hub, request: &HttpRequest) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, rename_all = "camelCase")]
    struct New {
        message: String,
        at: Option<String>,
        every: Option<String>,
        cron: Option<String>,
        agent_id: Option<String>,
        to: Option<Target>,
        check: Option<String>,
    }
    let New {
        message,
        at,
        every,
        cron,
        agent_id,
        to,
        check,
    } = request.json()?;
    let config = hub.config();
    let to = to.or(config.owners_chat());
    let agent = agent_id.unwrap_or("main".into());
    let grant = Grant::new(Caller::Owner, Scope::Private, config.agent(&agent)?);
    let task = Task {
        message,
        agent,
        to,
        check,
        made_in: None,
        grant,
    };
    let job = hub
        .services()
        .toolbox
        .jobs
        .add(&config, &When { at, every, cron }, task)?;
    Ok(Response::json(&describe(hub, &job)))
}

pub fn remove(hub: &Hub, caller: &Caller, id: &str) -> Result<Response> {
    let is_theirs = |job: &Job| caller.may_manage(&job.task.grant.caller);
    hub.services()
        .toolbox
        .jobs
        .remove(&hub.config(), id, is_theirs)?;
    Ok(Response::json(&json!({"deleted": true})))
}

pub fn run(hub: &Arc<Hub>, id: &str) -> Result<Response> {
    let book = hub.services().toolbox.jobs.book(&hub.config())?;
    let job = book
        .jobs
        .iter()
        .find(|job| job.id == id)
        .ok_or_else(|| jobs::missing(id))?;
    let ticket = schedule::fire(hub, job, None)?
        .ok_or_else(|| Code::Busy.error("That job is running now. Let it finish first."))?;
    Ok(runs::accepted(&ticket))
}

pub fn send(hub: &Arc<Hub>, request: &HttpRequest) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Sending<'a> {
        to: Target,
        text: Option<String>,
        #[serde(borrow)]
        file: Option<Upload<'a>>,
    }
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Upload<'a> {
        name: String,
        #[serde(borrow)]
        data: std::borrow::Cow<'a, str>,
    }
    let Sending { to, text, file } = request.json()?;
    let said = mask(&text::normalise(&text.unwrap_or_default()));
    entry::check_size(&hub.config(), &said)?;
    if said.is_empty() && file.is_none() {
        return Err(invalid("There is nothing to send. Give a text or a file."));
    }
    let store = &hub.services().toolbox.store;
    let attach = |Upload { name, data }| {
        store
            .attach(DecoderReader::new(data.as_bytes(), &BASE64_STANDARD), &name)
            .map_err(|cause| match cause.raw_os_error() {
                Some(_) => storage(&store.folder, cause),
                None => invalid(format!("The file cannot be sent: {cause}.")),
            })
    };
    let (id, attachments) = (
        sys::random_hex(8),
        Vec::from_iter(file.map(attach).transpose()?),
    );
    let ticket = delivery::deliver(hub, &id, &to, &said, attachments)?;
    Ok(Response {
        status: 202,
        ..Response::json(&json!({"id": id, "runId": ticket.id, "sessionKey": ticket.session}))
    })
}
