//! When a job is due. Pure: the clock is passed in.

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use peacrab::base::{Millis, WEEKDAYS, clock, text};
use serde::{Deserialize, Serialize};

use super::cron::Cron;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Schedule {
    At(Millis),
    EveryMs(Millis),
    Cron(String),
}

/// A schedule as a user or a model writes it: exactly one of these.
#[derive(Default)]
pub struct When {
    pub at: Option<String>,
    pub every: Option<String>,
    pub cron: Option<String>,
}

impl Schedule {
    pub fn parse(when: &When, now: Millis, zone: &TimeZone) -> Result<Schedule, String> {
        let schedule = match (&when.at, &when.every, &when.cron) {
            (Some(at), None, None) => Schedule::At(time(at.trim(), now, zone).ok_or_else(|| {
                format!(
                    "`{}` is no time; write a delay (20m), a time (18:30) or a date and time (2027-01-31 18:30)",
                    text::preview(at, 40)
                )
            })?),
            (None, Some(every), None) => {
                let every = clock::duration(every).filter(|every| every.as_secs() >= 1);
                Schedule::EveryMs(
                    every.ok_or("write the interval like 90s, 30m or 1d; the least is 1s")?.as_millis() as Millis
                )
            }
            (None, None, Some(cron)) => Cron::parse(cron).map(|_| Schedule::Cron(cron.trim().to_owned()))?,
            _ => return Err("give exactly one of at, every and cron".into()),
        };
        match schedule.next(now, now, zone) {
            Some(_) => Ok(schedule),
            None => Err(format!(
                "that time is past or never comes; it is now {}",
                clock::readable(now, zone)
            )),
        }
    }

    /// The first time after `now`, however many were missed. An interval stays in phase with `due`.
    pub fn next(&self, due: Millis, now: Millis, zone: &TimeZone) -> Option<Millis> {
        match self {
            Schedule::At(at) => Some(*at).filter(|&at| at > now),
            Schedule::EveryMs(every) => Some(now + every - (now - due).rem_euclid((*every).max(1))),
            Schedule::Cron(expression) => Cron::parse(expression).ok()?.next(now, zone),
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Schedule::At(_) => "once".into(),
            Schedule::EveryMs(every) if every % clock::DAY == 0 => {
                format!("every {}d", every / clock::DAY)
            }
            Schedule::EveryMs(every) if every % 3_600_000 == 0 => {
                format!("every {}h", every / 3_600_000)
            }
            Schedule::EveryMs(every) if every % 60_000 == 0 => format!("every {}m", every / 60_000),
            Schedule::EveryMs(every) => format!("every {}s", every / 1000),
            Schedule::Cron(expression) => format!("cron {expression}"),
        }
    }
}

fn time(written: &str, now: Millis, zone: &TimeZone) -> Option<Millis> {
    let local = |time: civil::DateTime| {
        zone.to_timestamp(time)
            .ok()
            .map(|time| time.as_millisecond())
    };
    if let Some(delay) = clock::duration(written.trim_start_matches("in ").trim_start_matches('+'))
    {
        return Some(now + (delay.as_millis() as Millis).max(1));
    }
    if let Ok(instant) = written.parse::<Timestamp>() {
        return Some(instant.as_millisecond());
    }
    if let Ok(time) = written.parse::<civil::DateTime>() {
        return local(time);
    }
    let written = written.to_ascii_lowercase();
    let today = clock::local(now, zone).date();
    if let Some((day, time)) = written.trim_start_matches("on ").split_once(" at ")
        && day != "tomorrow"
    {
        let time = time_of_day(time)?;
        if let Ok(date) = day.parse::<civil::Date>() {
            return local(date.to_datetime(time));
        }
        let weekday = WEEKDAYS
            .iter()
            .position(|name| name.eq_ignore_ascii_case(day))?;
        let week = today.series(jiff::Span::new().days(1)).take(8);
        return week
            .filter(|date| date.weekday().to_sunday_zero_offset() as usize == weekday)
            .filter_map(|date| local(date.to_datetime(time)))
            .find(|&at| at > now);
    }
    let tomorrow = written.strip_prefix("tomorrow");
    let time = time_of_day(
        tomorrow
            .unwrap_or(&written)
            .trim()
            .trim_start_matches("at "),
    )?;
    let days = [today, today.tomorrow().ok()?]
        .into_iter()
        .skip(usize::from(tomorrow.is_some()));
    days.filter_map(|date| local(date.to_datetime(time)))
        .find(|&at| at > now)
}

/// `18:30`, `6:30 pm` or `8am`.
pub fn time_of_day(written: &str) -> Option<civil::Time> {
    let parse = |form| civil::Time::strptime(form, written).ok();
    ["%H:%M", "%I:%M %p", "%I %p"].into_iter().find_map(parse)
}
