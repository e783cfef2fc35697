//! What a job or the heartbeat says when its run fails, and what it remembers of a run.

use peacrab::agent::{Ended, Hub};
use peacrab::base::{Code, Status, text};
use peacrab::queue::Request;

use super::book::Jobs;
use super::source::JobRun;
use super::{CheckResult, Firing, Job, LastReply};
use crate::ext::background::report;
use crate::ext::delivery::{Delivery, Posted, task_of};
use crate::ext::people::HasDirectory;

const UNDONE: &str = "This was due, but could not be done:";
const SOURCE: &str = "The user was sent this by a job";

pub fn find(hub: &Hub, id: &str) -> Option<Job> {
    hub.state::<Jobs>().find(&hub.config(), id).ok()
}

/// What a job says in place of a reply, if it has failed, or would end for good in silence. That
/// quotes its task, and so is for its maker.
pub fn notice(
    hub: &Hub,
    fired: &JobRun,
    job: Option<Job>,
    request: &Request,
    ended: &Ended,
) -> Option<Delivery> {
    let (task, result) = (task_of(request), &ended.result);
    if fired.check.is_some() {
        let delivery = reply(hub, job, request, ended);
        return result.error.as_ref().map(|_| delivery);
    }
    let is_one_time = job.is_some_and(|job| !job.is_recurring());
    let is_unheard = is_one_time && result.status == Status::Ok && Delivery::of(ended).is_empty();
    let said = match (&result.error, fired.is_command) {
        (Some(error), true) => {
            let said = format!(
                "The job {} failed: {}\n\n{error}",
                fired.id,
                text::preview(task, 200)
            );
            return Some(Delivery::quoting(SOURCE, said));
        }
        (Some(error), false) => format!("{UNDONE} {task}\n\n{error}"),
        (None, false) if is_unheard => format!("This was due: {task}"),
        (None, _) => return None,
    };
    Some(Delivery {
        is_outside_text: request.is_outside_text,
        ..Delivery::text(&said)
    })
}

/// The reply of the heartbeat or of a job with a check, or its failure. One that keeps failing says
/// so once, until it has worked again or its check finds something new.
pub fn reply(hub: &Hub, job: Option<Job>, request: &Request, ended: &Ended) -> Delivery {
    let result = &ended.result;
    let topic = format!("failing {}", result.session_key);
    let Some(error) = &result.error else {
        hub.services().forget(&topic);
        return Delivery::of(ended);
    };
    let is_heartbeat = request.origin.kind == "heartbeat";
    if is_heartbeat
        && error.code == Code::Budget
        && hub.config().directory().owners_chat().is_some()
    {
        return Delivery::default(); // the owner has been told of the budget
    }
    let is_first = hub.services().is_first_report(&topic);
    let said = format!("{UNDONE} {}", text::preview(task_of(request), 500));
    let found = job
        .and_then(|job| job.found)
        .filter(|found| found.run_id == result.run_id);
    match found {
        Some(CheckResult { output, is_new, .. }) if is_first || is_new => {
            let output = if output.is_empty() {
                "(nothing)"
            } else {
                &output
            };
            Delivery::quoting(
                SOURCE,
                format!("{said}\n\nIts check gave:\n{output}\n\n{error}"),
            )
        }
        None if is_first => Delivery::text(&format!("{said}\n\n{error}")),
        _ => Delivery::default(),
    }
}

/// What a run has told the user, if anything.
pub fn last_reply(ended: &Ended, posted: &Posted) -> Option<LastReply> {
    let result = &ended.result;
    let has_spoken =
        result.status == Status::Ok && !ended.last_was_silent && !result.reply.is_empty();
    (has_spoken && !matches!(posted, Some(Err(_))))
        .then(|| LastReply::now(&result.reply, !ended.has_outside_text))
}

/// The report of work that a job's run began counts as the job's own outcome.
pub fn note_report(hub: &Hub, request: &Request, ended: &Ended, posted: &Posted) {
    if let Some(id) = Job::id_in(&request.session).filter(|_| request.options().ephemeral) {
        note(hub, id, request, ended, posted);
    }
}

pub fn note(hub: &Hub, id: &str, request: &Request, ended: &Ended, posted: &Posted) {
    let Some(job) = find(hub, id) else { return };
    let (config, result, told) = (hub.config(), &ended.result, last_reply(ended, posted));
    let is_ok = result.status == Status::Ok;
    let outcome = match (&result.error, posted) {
        (Some(error), _) => format!("error: {}", text::preview(&error.message, 200)),
        (_, Some(Err(error))) => format!("not deliverable: {error}"),
        _ if request.options().is_report => {
            let news = text::preview(request.text.lines().nth(1).unwrap_or(""), 200);
            match report::is_of_failure(request) {
                true => format!("error: {news}"),
                false => news,
            }
        }
        _ if is_ok && job.task.run.is_some() => "ok".into(),
        _ if is_ok && job.task.is_text => "sent".into(),
        _ if is_ok && result.model.is_none() && job.task.on_change => {
            "check found no change".into()
        }
        _ if is_ok && result.model.is_none() => "check found nothing".into(),
        _ if is_ok && ended.last_was_silent => "silent".into(),
        _ => result.status.name().into(),
    };
    let firing = Firing {
        at: request.accepted_at,
        run_id: result.run_id.clone(),
        outcome,
        posted: matches!(posted, Some(Ok(()))),
    };
    let jobs = hub.state::<Jobs>();
    let has_passed_on = firing.posted
        && job
            .found
            .as_ref()
            .is_some_and(|found| found.run_id == result.run_id);
    let noted = if job.task.once && (told.is_some() || has_passed_on) {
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
