//! Reading and checking `jobs.json`, which its owner may have edited. `migrate` converts older shapes.

use std::collections::HashSet;

use jiff::tz::TimeZone;
use peacrab::base::{FORMAT, Millis};
use peacrab::config::{jsonc, listed_zone, unknown};
use peacrab::migrate;
use serde_json::{Map, Value};

use super::cron::Cron;
use super::job::{Job, JobsFile};
use super::schedule::Schedule;

/// A later save would lose any other key, so one is refused.
const KEYS: [&str; 24] = [
    "id",
    "schedule",
    "message",
    "run",
    "startsAt",
    "agent",
    "to",
    "check",
    "madeIn",
    "grant",
    "nextAt",
    "last",
    "tz",
    "model",
    "onChange",
    "once",
    "from",
    "paused",
    "earlier",
    "told",
    "found",
    "isText",
    "isOutsideText",
    "isReworded",
];

pub fn parse(text: &str) -> Result<JobsFile, String> {
    if text.trim().is_empty() {
        return Ok(JobsFile::default());
    }
    let mut file: Map<String, Value> =
        jsonc::parse(text).map_err(|cause| format!("is damaged ({cause})"))?;
    if file.get("format").and_then(Value::as_u64) > Some(FORMAT.into()) {
        return Err("is from a newer peacrab".into());
    }
    let jobs = file
        .get_mut("jobs")
        .and_then(Value::as_array_mut)
        .ok_or("has no list `jobs`")?;
    jobs.iter_mut()
        .filter_map(Value::as_object_mut)
        .try_for_each(fill_in)?;
    let book: JobsFile = serde_json::from_str(&Value::from(file).to_string()).map_err(|cause| {
        let said = cause.to_string();
        format!(
            "is damaged ({})",
            said.split(" at line").next().unwrap_or("")
        )
    })?;
    let mut ids = HashSet::new();
    for job in &book.jobs {
        if !ids.insert(&job.id) {
            return Err(format!("has two jobs with the id `{}`", job.id));
        }
        if let Some(tz) = job.task.tz.as_ref().filter(|tz| listed_zone(tz).is_none()) {
            return Err(format!(
                "has an unknown time zone, `{tz}`, in the job {}",
                job.id
            ));
        }
        if job.task.on_change && job.task.check.is_none() {
            return Err(format!(
                "has `onChange` without a check in the job {}",
                job.id
            ));
        }
        let task = &job.task;
        if task.run.is_some()
            && (task.made_in.is_some() || task.check.is_some() || !task.message.is_empty())
        {
            return Err(format!(
                "has `run` with a message, a check or `madeIn` in the job {}",
                job.id
            ));
        }
        if job
            .starts_at
            .is_some_and(|start| !(0..1 << 48).contains(&start))
        {
            return Err(format!(
                "has an impossible `startsAt` in the job {}",
                job.id
            ));
        }
        // An interval of nothing would fire without a pause.
        if matches!(job.schedule, Schedule::EveryMs(every) if !(1..1 << 48).contains(&every)) {
            return Err(format!("has an impossible interval in the job {}", job.id));
        }
        if let Schedule::Cron(expression) = &job.schedule {
            Cron::parse(expression).map_err(|problem| {
                format!("has a bad schedule in the job {} ({problem})", job.id)
            })?;
        }
    }
    Ok(book)
}

fn fill_in(job: &mut Map<String, Value>) -> Result<(), String> {
    migrate::job(job);
    if let Some(key) = job.keys().find(|key| !KEYS.contains(&key.as_str())) {
        return Err(format!("has a job with an {}", unknown("key", key, &KEYS)));
    }
    if !job.contains_key("message") && job.get("run").is_none_or(Value::is_null) {
        return Err("has a job with neither `message` nor `run`".into());
    }
    job.entry("agent").or_insert("main".into());
    // A job that was written by hand is the owner's, and gets the rights that the config gives.
    if job.get("madeIn").is_none_or(Value::is_null) {
        job.entry("grant").or_insert_with(|| migrate::grant(false));
    }
    Ok(())
}

/// Gives a job whose schedule or zone has been changed, or that has been added, its next time.
pub fn reschedule(job: &mut Job, now: Millis, zone: &TimeZone) {
    let follows = match (job.next_at, &job.schedule) {
        (Some(next), Schedule::EveryMs(_)) => next > 0,
        (Some(next), schedule) => {
            next <= now || schedule.next(next - 1, next - 1, zone) == Some(next)
        }
        (None, _) => false,
    };
    if !follows {
        job.next_at = job.next(now, now, zone);
    }
}
