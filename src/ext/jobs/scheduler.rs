//! The scheduler's thread: fires jobs and the heartbeat. With neither, it sleeps until told of a change.

use std::sync::Arc;
use std::time::{Duration, Instant};

use peacrab::agent::{Hub, Restarted, Service};
use peacrab::base::{
    Code, Error, Millis, Result, SessionKey, Target, clock, exhausted, keep_running, mask, text,
};
use peacrab::config::{Config, NO_MODEL};
use peacrab::limits::FOREVER;
use peacrab::queue::{Quote, Request, RunHandle, Work};
use peacrab::sandbox::{Grant, Principal, Right, Scope};
use peacrab::sys;

use super::book::Jobs;
use super::heartbeat::{Heartbeat, beat};
use super::limits::{CLOCK_CHECK_EVERY, LATE};
use super::source::{self, Check, JobRun};
use super::timing::{self, Step};
use super::{Firing, Job, LastReply, Task};
use crate::ext::background::{Activity, list};
use crate::ext::people::{AllowFrom, HasDirectory, Removed, caller_of, for_readers};

/// A job's outcome from its firing until its run ends.
pub const FIRED: &str = "fired";
const DEFAULT_INTERVAL: Duration = Duration::from_secs(1800);

pub struct Scheduler;

impl Service for Scheduler {
    fn start(&self, hub: &Arc<Hub>) -> Result<()> {
        let hub = Arc::clone(hub);
        keep_running("schedule", move || serve(&hub))
            .map(drop)
            .map_err(exhausted)
    }

    fn tick(&self, hub: &Arc<Hub>) {
        hub.state::<Jobs>().notice_edits();
    }

    fn reload(&self, hub: &Arc<Hub>) -> Result<Option<Restarted>> {
        let jobs = hub.state::<Jobs>();
        // The scheduler reports a file that cannot be read.
        let _ = jobs.follow_zones(&hub.config());
        jobs.wake();
        Ok(None)
    }
}

/// Removes the jobs that someone who was removed had made, and those that reported to them.
pub fn remove_jobs_of(hub: &Arc<Hub>, removed: Removed) -> Result<()> {
    let Some((name, before)) = removed else {
        return Ok(());
    };
    let (jobs, config) = (hub.state::<Jobs>(), hub.config());
    for job in &jobs.book(&config)?.jobs {
        let is_for_them = job.task.to.as_ref().is_some_and(|to| match to {
            Target::Person(reader) => reader == name,
            Target::Chat(chat) => before
                .directory()
                .person_in(chat)
                .is_some_and(|(reader, _)| reader == name),
            Target::Session(_) => false,
        });
        if is_for_them || job.task.grant.caller.person() == Some(name) {
            jobs.remove(&config, &job.id, |_| true)?;
        }
    }
    Ok(())
}

fn serve(hub: &Arc<Hub>) {
    let (mut interval, mut next_beat) = (None, Instant::now() + FOREVER);
    let mut clock_trusted = false;
    while !hub.queue.is_closing() {
        let config = hub.config();
        let heartbeat = config.section::<Option<Heartbeat>>().as_ref();
        let wanted = heartbeat.map(|beat| {
            beat.every
                .as_deref()
                .and_then(clock::duration)
                .unwrap_or(DEFAULT_INTERVAL)
        });
        if std::mem::replace(&mut interval, wanted) != wanted {
            // A machine that restarts every night must still reach its first heartbeat.
            next_beat =
                Instant::now() + wanted.map_or(FOREVER, |every| every.min(DEFAULT_INTERVAL));
        }
        let every = wanted.unwrap_or(FOREVER);
        let wait = fire_due(hub, &mut clock_trusted).unwrap_or_else(|error| {
            report(hub, &format!("Scheduled jobs are held up. {error}"));
            Duration::from_secs(1)
        });
        if let Some(heartbeat) = heartbeat.filter(|_| Instant::now() >= next_beat) {
            let now = clock::local(clock::now(), hub.config().zone());
            let active = heartbeat
                .active_hours
                .is_none_or(|hours| hours.contains(now.hour() as u16 * 60 + now.minute() as u16));
            next_beat = Instant::now()
                + if active {
                    every
                } else {
                    every.min(Duration::from_secs(60))
                };
            if active && let Err(error) = beat(hub, heartbeat) {
                report(hub, &format!("The heartbeat cannot run. {error}"));
            }
        }
        let _ = hub
            .state::<Jobs>()
            .changes
            .recv_timeout(wait.min(next_beat.saturating_duration_since(Instant::now())));
    }
}

pub fn report(hub: &Arc<Hub>, problem: &str) {
    if !hub.queue.is_closing() && hub.services().is_first_report(problem) {
        hub.tell_owner(problem);
    }
}

/// Returns how long to sleep.
fn fire_due(hub: &Arc<Hub>, clock_trusted: &mut bool) -> Result<Duration> {
    let jobs = hub.state::<Jobs>();
    let config = &hub.config();
    let (book, now) = (jobs.book(config)?, clock::now());
    if book
        .jobs
        .iter()
        .all(|job| job.next_at.is_none() || job.paused)
    {
        return Ok(FOREVER);
    }
    *clock_trusted = timing::is_plausible(
        now,
        book.written_at,
        *clock_trusted || sys::clock_is_synchronised(),
    );
    if !*clock_trusted {
        report(
            hub,
            "This box's clock looks wrong, so scheduled jobs wait until it is set.",
        );
        return Ok(Duration::from_secs(5));
    }
    let mut wait = CLOCK_CHECK_EVERY;
    for job in &book.jobs {
        match timing::step(job, now, &job.zone(config)) {
            Step::Done => {}
            Step::Wait(millis) => wait = wait.min(Duration::from_millis(millis)),
            Step::Move(next) => jobs.update(config, &job.id, |job| job.next_at = next)?,
            Step::Fire { due, mut next } => {
                // The key makes firing and moving on one step: after a crash between them, it finds the same run.
                let refusal = match fire(hub, job, Some(due)) {
                    Err(error)
                        if matches!(
                            error.code,
                            Code::UnknownAgent | Code::InvalidRequest | Code::Forbidden
                        ) =>
                    {
                        Some(error)
                    }
                    fired => {
                        // A time that has been missed since that earlier firing must still fire.
                        if let Some(run) =
                            fired?.filter(|run| (due..now).contains(&run.accepted_at))
                        {
                            next = job.next(due, run.accepted_at, &job.zone(config));
                            wait = Duration::ZERO;
                        }
                        None
                    }
                };
                // Someone who was removed is meant to lose their jobs. An owner's is reported, as they may only have moved.
                let is_reported = |error: &&Error| {
                    error.code != Code::Forbidden || job.task.grant.caller.is_owner()
                };
                if let Some(error) = refusal.as_ref().filter(is_reported) {
                    let (id, message) = (&job.id, text::preview(&job.task.shown(), 200));
                    // The day makes it a new report, so that a daily reminder is heard each day.
                    let day = config.today();
                    report(
                        hub,
                        &format!(
                            "The job {id} did not run on {day}. {error}\nIts message: {message}"
                        ),
                    );
                }
                let refused = refusal.map(|error| Firing {
                    at: now,
                    run_id: String::new(),
                    outcome: format!("error: {error}"),
                    posted: false,
                });
                jobs.update(config, &job.id, |job| {
                    // It may have been given another time meanwhile.
                    if job.next_at == Some(due) {
                        job.next_at = next;
                    }
                    refused.into_iter().for_each(|firing| job.note(firing));
                })?;
            }
        }
    }
    Ok(wait)
}

/// `None` if the job is still running from last time.
pub fn fire(hub: &Arc<Hub>, job: &Job, due: Option<Millis>) -> Result<Option<Arc<RunHandle>>> {
    let (task, config) = (&job.task, &hub.config());
    let text = format!(
        "[A scheduled job is due. Do this now; your reply goes to the user.]\n{}{}",
        task.shown(),
        lateness(due, job, config)
    );
    let check = task.check.as_ref().map(|command| {
        if task.made_in.is_some() {
            Check::Models(mask(command))
        } else {
            Check::Filed
        }
    });
    let grant = grant_of(task, config)?.for_schedule(job.is_recurring() && !task.once);
    let to = match &task.to {
        Some(to) if task.made_in.is_some() && grant.scope() == Scope::Private => {
            config.directory().in_private(to, grant.caller.person())
        }
        Some(to @ Target::Person(_)) => config.directory().reach(to).map(|_| task.to.clone())?,
        to => to.clone(),
    };
    // However it came to report to someone else, a member's words say whose they are.
    let directory = config.directory();
    let session = to.as_ref().and_then(|to| directory.session_of(to).ok());
    let reader = session.and_then(|session| Some(directory.non_owner_in(&session)?.0));
    let writer = grant
        .caller
        .non_owner()
        .filter(|name| grant.scope() == Scope::Private && reader != Some(name));
    let from = writer
        .map(|name| config.directory().name_of(name))
        .or(task.from.clone());
    let origin = source::KIND.origin(&JobRun {
        id: job.id.clone(),
        to,
        has_clean_quotes: check.is_none() && job.told.as_ref().is_some_and(|told| told.is_clean),
        check,
        text: task
            .is_text
            .then(|| mask(&task.message) + &lateness(due, job, config)),
        is_command: task.run.is_some(),
        is_owners: task.made_in.is_none() && !task.is_reworded,
    });
    let session = SessionKey::new(&task.agent, &job.session_name());
    let request = Request {
        model: task.model.clone(),
        from,
        quotes: previous_reply(job.told.clone(), config),
        is_outside_text: task.is_outside_text,
        ..Request::new(session, Work::Message, text, grant, origin)
    };
    let Some(handle) = start(hub, &request, due.map(|due| due.to_string()).as_deref())? else {
        return Ok(None);
    };
    let firing = Firing {
        at: handle.accepted_at,
        run_id: handle.id.clone(),
        outcome: FIRED.into(),
        posted: false,
    };
    hub.state::<Jobs>().update(config, &job.id, |job| {
        if job
            .last
            .as_ref()
            .is_none_or(|last| last.run_id != firing.run_id)
        {
            job.note(firing);
        }
    })?;
    Ok(Some(handle))
}

/// What a firing adds when it comes long after its time, as after an outage.
fn lateness(due: Option<Millis>, job: &Job, config: &Config) -> String {
    let late = due.filter(|due| clock::now() - due > LATE.as_millis() as Millis);
    late.map_or(String::new(), |due| {
        format!(
            "\n(This is late: it was due {}.)",
            clock::readable(due, &job.zone(config))
        )
    })
}

fn grant_of(task: &Task, config: &Config) -> Result<Grant> {
    let mut grant = task.grant.clone();
    // An older stored shape: this grant does not say which user of `allowFrom` made the job, so that
    // is taken from its private chat. It depends on today's config, and so cannot be in `migrate`.
    if grant.caller == Principal::Allowed
        && grant.auth_source().is_none()
        && task.made_in.is_some()
        && task.from.is_none()
        && let Some(to @ Target::Chat(chat)) = &task.to
    {
        if let Some((name, person)) = config.directory().person_in(chat) {
            grant.caller = caller_of(name, &person);
        } else if grant.scope() == Scope::Private
            && Some(to) != config.directory().owners_chat().as_ref()
            && let Ok(peer) = config.directory().peer(chat)
        {
            grant = grant.under(
                AllowFrom {
                    channel: chat.channel.clone(),
                    user: peer.room,
                    owner: None,
                }
                .source(),
            );
        }
    }
    let grant = grant.renewed(config)?;
    if task.from.is_some() && !grant.allows(Right::Message) {
        return Err(Code::Forbidden.error("Whoever made it may no longer write to others."));
    }
    let is_for_others = task.made_in.is_none() || task.from.is_some() || grant.oversees();
    Ok(if is_for_others {
        for_readers(grant, task.to.as_ref(), config)
    } else {
        grant
    })
}

/// Each run starts afresh, and would otherwise say the same every time.
pub fn previous_reply(told: Option<LastReply>, config: &Config) -> Vec<Quote> {
    Vec::from_iter(told.map(|LastReply { at, text, .. }| Quote {
        source: format!(
            "What you last told the user about this, on {}",
            clock::readable(at, config.zone())
        ),
        text,
    }))
}

pub fn start(
    hub: &Arc<Hub>,
    request: &Request,
    key: Option<&str>,
) -> Result<Option<Arc<RunHandle>>> {
    let config = hub.config();
    let agent = config.agent(&request.session.agent)?;
    // Any other job runs all the same, and says what was due.
    let needs_model = source::KIND
        .data::<JobRun>(&request.origin)
        .is_none_or(|job| job.check.is_some());
    if !agent.enabled.0 || (needs_model && agent.model.is_none() && request.model.is_none()) {
        return Err(Code::InvalidRequest.error(if agent.enabled.0 {
            NO_MODEL
        } else {
            "Its agent is disabled."
        }));
    }
    let is_its_work =
        |own: &Activity| own.session_key == request.session && own.is_running() && !own.is_leftover;
    let running = !hub.queue.open_runs(&request.session).is_empty()
        || list::list(hub).iter().any(is_its_work);
    if running {
        Ok(None)
    } else {
        hub.accept(request, key).map(Some)
    }
}
