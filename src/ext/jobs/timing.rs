//! What to do with a job at a given time. Pure: the clock is passed in, and may be wrong.

use jiff::tz::TimeZone;
use peacrab::base::{DAY, EARLIEST_PLAUSIBLE, Millis};

use super::job::Job;
use super::schedule::Schedule;

#[derive(Debug, PartialEq)]
pub enum Step {
    Done,
    Wait(u64),
    /// Once, however many times were missed.
    Fire {
        due: Millis,
        next: Option<Millis>,
    },
    /// The clock has gone back, and the job would otherwise stay silent until it had caught up.
    Move(Option<Millis>),
}

pub fn step(job: &Job, now: Millis, zone: &TimeZone) -> Step {
    let Some(due) = job.next_at.filter(|_| !job.paused) else {
        return Step::Done;
    };
    if due <= now {
        return Step::Fire {
            due,
            next: job.next(due, now, zone),
        };
    }
    let went_back = match job.schedule {
        Schedule::At(_) => false,
        Schedule::EveryMs(_) if job.starts_at == Some(due) => false,
        // The day on which daylight saving ends is longer.
        Schedule::EveryMs(every) if every % DAY == 0 => due - now > every + DAY / 12,
        Schedule::EveryMs(every) => due - now > every + 1000,
        // A smaller step back must not make it fire again for a time that it has fired for.
        Schedule::Cron(_) => {
            due - now > 2 * DAY && job.schedule.next(now, now + 2 * DAY, zone) < Some(due)
        }
    };
    if went_back {
        Step::Move(job.next(now, now, zone))
    } else {
        Step::Wait((due - now) as u64)
    }
}

/// A clock is doubted if it is before this program was written, or, unless it is confirmed,
/// more than a year away from when the jobs last changed.
pub fn is_plausible(now: Millis, written_at: Millis, is_confirmed: bool) -> bool {
    now >= EARLIEST_PLAUSIBLE && (is_confirmed || now.abs_diff(written_at) <= 400 * DAY as u64)
}
