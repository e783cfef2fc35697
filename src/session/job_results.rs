//! What a job or the heartbeat says when its run fails, and what it remembers of a run.

use super::delivery::Parcel;
use super::hub::Hub;
use crate::base::error::{Code, Result};
use crate::base::event::{RunResult, Status};
use crate::base::text;
use crate::jobs::{CheckResult, Firing, Job, LastWords};
use crate::run::origin::Origin;
use crate::run::request::Request;

fn job_of(hub: &Hub, request: &Request) -> Option<Job> {
    let id = match &request.origin {
        Origin::Job { id, .. } => id,
        Origin::Wake {
            is_scratch: true, ..
        } => Job::id_in(&request.session)?,
        _ => return None,
    };
    hub.services().toolbox.jobs.find(&hub.config(), id).ok()
}

/// `None` if the run has not failed. A job that keeps failing says so once, until it has worked
/// again or its check finds something new. It quotes `task`, so that a reminder still reminds.
pub fn failure(hub: &Hub, request: &Request, result: &RunResult, task: &str) -> Option<Parcel> {
    let topic = format!("failing {}", result.session_key);
    let Some(error) = &result.error else {
        hub.services().forget(&topic);
        return None;
    };
    let is_heartbeat = matches!(request.origin, Origin::Heartbeat { .. });
    if is_heartbeat && error.code == Code::Budget && hub.config().owners_chat().is_some() {
        return Some(Parcel::default()); // the owner has been told of the budget
    }
    let is_news = hub.services().is_news(&topic);
    let said = format!(
        "This was due, but could not be done: {}",
        text::preview(task, 500)
    );
    let found = job_of(hub, request)
        .and_then(|job| job.found)
        .filter(|found| found.run_id == result.run_id);
    Some(match found {
        Some(CheckResult { output, is_new, .. }) if is_news || is_new => {
            let output = if output.is_empty() {
                "(nothing)"
            } else {
                &output
            };
            Parcel::quoting(
                "The user was sent this by a job",
                format!("{said}\n\nIts check gave:\n{output}\n\n{error}"),
            )
        }
        None if is_news => Parcel::said(&format!("{said}\n\n{error}"), Vec::new()),
        _ => Parcel::default(),
    })
}

pub fn note(
    hub: &Hub,
    request: &Request,
    result: &RunResult,
    last_was_silent: bool,
    posted: &Option<Result<()>>,
) {
    let (config, is_ok) = (hub.config(), result.status == Status::Ok);
    let has_spoken =
        is_ok && !last_was_silent && !result.reply.is_empty() && !matches!(posted, Some(Err(_)));
    let told = has_spoken.then(|| LastWords::now(&result.reply));
    let Some(job) = job_of(hub, request) else {
        if let (Origin::Heartbeat { .. }, Some(told)) = (&request.origin, told) {
            told.keep_for_heartbeat(&config.home);
        }
        return;
    };
    let outcome = match (&result.error, posted) {
        (Some(error), _) => format!("error: {}", text::preview(&error.message, 200)),
        (_, Some(Err(error))) => format!("not deliverable: {error}"),
        _ if matches!(request.origin, Origin::Wake { .. }) => {
            text::preview(request.text.lines().nth(1).unwrap_or(""), 200)
        }
        _ if is_ok && result.model.is_none() && job.task.on_change => {
            "check found no change".into()
        }
        _ if is_ok && result.model.is_none() => "check found nothing".into(),
        _ if is_ok && last_was_silent => "silent".into(),
        _ => result.status.name().into(),
    };
    let firing = Firing {
        at: request.accepted_at,
        run_id: result.run_id.clone(),
        outcome,
        posted: matches!(posted, Some(Ok(()))),
    };
    let jobs = &hub.services().toolbox.jobs;
    let has_passed_on = firing.posted
        && job
            .found
            .as_ref()
            .is_some_and(|found| found.run_id == result.run_id);
    let noted = if job.task.once && (has_spoken || has_passed_on) {
        jobs.remove(&config, &job.id, |_| true)
    } else {
        jobs.update(&config, &job.id, |job| {
            job.note(firing);
            job.told = told.or(job.told.take());
        })
    };
    if let Err(error) = noted {
        log::error!("{error}");
    }
}
