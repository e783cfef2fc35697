//! `/v1/jobs`, which `peacrab jobs` uses.

use std::sync::Arc;
use std::time::Duration;

use peacrab::agent::Hub;
use peacrab::base::{Code, Result, clock, invalid, mask, masks};
use peacrab::config::zone_name;
use peacrab::http::{HttpRequest, Response, runs};
use peacrab::sandbox::Principal;
use serde_json::{Value, json};

use super::book::Jobs;
use super::schedule::Schedule;
use super::{CheckResult, Firing, Job, JobChanges, check, scheduler, wording};
use crate::ext::delivery::Outbox;
use crate::ext::jobs::{self};
use crate::ext::people::HasDirectory;

pub fn list(hub: &Hub, caller: &Principal) -> Result<Response> {
    let items: Vec<Value> = hub
        .state::<Jobs>()
        .book(&hub.config())?
        .jobs
        .iter()
        .filter(|job| caller.may_manage(&job.task.grant.caller))
        .map(|job| describe(hub, job))
        .collect();
    Ok(Response::json(&json!({"items": items, "next": null})))
}

fn describe_firing(
    hub: &Hub,
    Firing {
        at,
        run_id,
        outcome,
        posted,
    }: &Firing,
) -> Value {
    // A run that was cancelled in the queue never reported to its job.
    let live = || {
        hub.queue
            .find(run_id)
            .map_or("unknown", |run| run.result(Duration::ZERO).status.name())
    };
    let outcome = if outcome == scheduler::FIRED {
        live()
    } else {
        outcome
    };
    let delivery = if *posted {
        hub.state::<Outbox>().status_of(run_id)
    } else {
        "nothing sent".into()
    };
    let time = clock::readable(*at, hub.config().zone());
    let has_failed = outcome.starts_with("error")
        || outcome.starts_with("not deliverable")
        || delivery.starts_with("failed");
    json!({"at": at, "time": time, "runId": run_id, "outcome": outcome, "delivery": delivery, "hasFailed": has_failed})
}

fn describe(hub: &Hub, job: &Job) -> Value {
    let (task, zone) = (&job.task, job.zone(&hub.config()));
    let next_at = job.next_at.filter(|_| !job.paused);
    let at = match job.schedule {
        Schedule::At(at) => Some(at),
        _ => job.starts_at,
    };
    json!({
        "id": job.id, "schedule": job.schedule.describe(), "tz": task.tz, "paused": job.paused,
        "cron": if let Schedule::Cron(expression) = &job.schedule { Some(expression) } else { None },
        "at": at,
        "localTime": at.and_then(|at| jiff::Timestamp::from_millisecond(at).ok())
            .map(|at| zone.to_datetime(at).strftime("%Y-%m-%dT%H:%M").to_string()),
        "zone": zone_name(&zone), "utcOffsetSeconds": zone.to_offset(jiff::Timestamp::now()).seconds(),
        "everyMs": if let Schedule::EveryMs(every) = job.schedule { Some(every) } else { None },
        "message": (!task.is_text && task.run.is_none()).then_some(&task.message),
        "text": task.is_text.then_some(&task.message), "run": task.run.as_deref().map(mask),
        "agentId": task.agent, "model": task.model, "to": task.to,
        "check": task.check.as_deref().map(mask), "onChange": task.on_change, "once": task.once,
        "checkOutput": job.found.as_ref().map(|found| &found.output),
        "madeIn": task.made_in, "person": task.grant.caller.person(),
        "nextAt": next_at, "nextTime": next_at.map(|at| clock::readable(at, &zone)),
        "nextInWords": next_at.map(|at| wording::in_words(at, clock::now(), &zone)),
        "last": job.last.as_ref().map(|last| describe_firing(hub, last)),
    })
}

/// With its history, newest first.
pub fn show(hub: &Hub, caller: &Principal, id: &str) -> Result<Response> {
    let job = hub.state::<Jobs>().find(&hub.config(), id)?;
    if !caller.may_manage(&job.task.grant.caller) {
        return Err(jobs::missing(id));
    }
    let firings = job.earlier.iter().chain(&job.last).rev();
    let mut shown = describe(hub, &job);
    shown["history"] = firings.map(|firing| describe_firing(hub, firing)).collect();
    shown["told"] = json!(job.told);
    Ok(Response::json(&shown))
}

/// Applies `terms` to a job that is not stored, and tries their check.
fn apply_and_try(hub: &Arc<Hub>, job: &mut Job, terms: &JobChanges) -> Result<Option<CheckResult>> {
    let config = hub.config();
    terms.apply(job, &config)?;
    let try_out = |command| check::try_filed(hub, &config, job, command);
    terms.new_check().map(try_out).transpose()
}

pub fn add(hub: &Arc<Hub>, request: &HttpRequest) -> Result<Response> {
    let (config, terms): (_, JobChanges) = (hub.config(), request.json()?);
    let agent = terms.agent_id.as_deref().unwrap_or("main");
    let grant = config.owners_grant(config.agent(agent)?)?;
    let mut job = Job::blank(agent, config.directory().owners_chat(), None, grant);
    job.found = apply_and_try(hub, &mut job, &terms)?;
    let job = hub.state::<Jobs>().add(&config, job)?;
    Ok(Response::json(&describe(hub, &job)))
}

pub fn change(hub: &Arc<Hub>, id: &str, terms: &JobChanges) -> Result<Response> {
    let (config, jobs) = (hub.config(), hub.state::<Jobs>());
    let mut draft = jobs.find(&config, id)?;
    if *terms == JobChanges::default() {
        return Err(invalid("Say what to change."));
    }
    if terms.new_check().is_some() && draft.task.made_in.is_some() {
        return Err(invalid(
            "A conversation made this job, and its check runs in that sandbox. Change it there, or add a job of your own.",
        ));
    }
    if terms.paused != Some(true)
        && let Err(error) = draft.task.grant.clone().renewed(&*config)
    {
        return Err(invalid(format!(
            "{error} Their job cannot run again. Remove it, or add one of your own."
        )));
    }
    for (held, given) in [
        (&draft.task.check, &terms.check),
        (&draft.task.run, &terms.run),
    ] {
        let has_secret = held.as_ref().is_some_and(|held| mask(held) != *held);
        if has_secret
            && given
                .as_ref()
                .is_some_and(|given| given.contains(masks::OPENING))
        {
            return Err(invalid(
                "The command holds a mask in place of a secret. Write the secret itself, or leave the command as it is.",
            ));
        }
    }
    let found = apply_and_try(hub, &mut draft, terms)?;
    let job = jobs.change(&config, id, |job| {
        terms
            .apply(job, &config)
            .map(|()| job.found = found.or(job.found.take()))
    })?;
    Ok(Response::json(&describe(hub, &job)))
}

pub fn set_paused(hub: &Arc<Hub>, id: &str, paused: bool) -> Result<Response> {
    change(
        hub,
        id,
        &JobChanges {
            paused: Some(paused),
            ..JobChanges::default()
        },
    )
}

pub fn remove(hub: &Hub, caller: &Principal, id: &str) -> Result<Response> {
    let is_theirs = |job: &Job| caller.may_manage(&job.task.grant.caller);
    hub.state::<Jobs>().remove(&hub.config(), id, is_theirs)?;
    Ok(Response::json(&json!({"deleted": true})))
}

pub fn run(hub: &Arc<Hub>, id: &str) -> Result<Response> {
    let job = hub.state::<Jobs>().find(&hub.config(), id)?;
    let handle = scheduler::fire(hub, &job, None)?
        .ok_or_else(|| Code::Busy.error("That job is running now. Let it finish first."))?;
    Ok(runs::accepted(&handle))
}
