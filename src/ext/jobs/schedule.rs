//! When a job is due. Pure: the clock is passed in.

use jiff::Span;
use jiff::tz::TimeZone;
use peacrab::base::{Millis, clock, text};
use serde::{Deserialize, Serialize};

use super::cron::Cron;
use super::limits::WORDING_BYTES;
use super::phrase::{self, Phrase};
use super::wording;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Schedule {
    At(Millis),
    EveryMs(Millis),
    Cron(String),
}

/// A schedule as a user or a model writes it: one of these, or `every` with its first time in `at`.
#[derive(Default)]
pub struct When {
    pub at: Option<String>,
    pub every: Option<String>,
    pub cron: Option<String>,
}

impl When {
    /// The first firing of an interval, if one is given.
    pub fn start(&self, now: Millis, zone: &TimeZone) -> Result<Option<Millis>, String> {
        let at = self.at.as_ref().filter(|_| self.every.is_some());
        at.map(|at| wording::instant(at, now, zone)).transpose()
    }
}

impl Schedule {
    pub fn parse(when: &When, now: Millis, zone: &TimeZone) -> Result<Schedule, String> {
        let schedule = match (&when.at, &when.every, &when.cron) {
            (Some(at), None, None) => Schedule::At(wording::instant(at, now, zone)?),
            (at, Some(every), None) => match repetition(every) {
                Ok(Schedule::Cron(_)) if at.is_some() => {
                    return Err("`at` goes with an interval, such as every week; leave it out, or put the day and time there".into());
                }
                Ok(schedule) => schedule,
                Err(remedy) => {
                    let every = text::preview(every, 40);
                    return Err(format!("`{every}` is no clear repetition; {remedy}"));
                }
            },
            (None, None, Some(cron)) => {
                Cron::parse(cron).map(|_| Schedule::Cron(cron.trim().to_owned()))?
            }
            _ => {
                return Err(
                    "give exactly one of at, every and cron, or every with at for its first time"
                        .into(),
                );
            }
        };
        match schedule.next(now, now, zone) {
            Some(_) => Ok(schedule),
            None => Err(format!(
                "that time is past or never comes; it is now {}, so write a later one, such as `tomorrow 8am`",
                clock::readable(now, zone)
            )),
        }
    }

    /// The first time after `now`, however many were missed. An interval stays in phase with `due`.
    pub fn next(&self, due: Millis, now: Millis, zone: &TimeZone) -> Option<Millis> {
        match self {
            Schedule::At(at) => Some(*at).filter(|&at| at > now),
            Schedule::EveryMs(every) => Some(next_in_phase(due, *every, now, zone)),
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

/// `90s`, `hour`, `2 weeks`, `fortnightly`, or days with a time: `weekday at 7:30am`.
fn repetition(written: &str) -> Result<Schedule, &'static str> {
    const FORMS: &str = "write an interval of at least a second (90s, hour, 2 weeks), or days and a time (weekday at 7am); for months use cron (0 9 1 * *)";
    if written.len() > WORDING_BYTES {
        return Err(FORMS);
    }
    let written = written.trim().to_lowercase();
    let written = written.strip_prefix("every ").unwrap_or(&written);
    let interval = match written {
        "hourly" => "1h".into(),
        "daily" => "1d".into(),
        "weekly" => "1w".into(),
        "fortnight" | "fortnightly" => "2w".into(),
        "half hour" | "half an hour" => "30m".into(),
        _ if written.starts_with(char::is_alphabetic) => match written.strip_prefix("other ") {
            Some(unit) => format!("2{unit}"),
            None => format!("1{written}"),
        },
        _ => written.to_owned(),
    };
    if let Some(every) = clock::duration(&interval).filter(|every| every.as_secs() >= 1) {
        return Ok(Schedule::EveryMs(every.as_millis() as Millis));
    }
    let (first, rest) = written.split_once(' ').unwrap_or((written, ""));
    let (days, time) = match first.strip_suffix('s').unwrap_or(first) {
        "day" | "daily" => ("*".into(), rest),
        "morning" | "afternoon" | "evening" | "night" => ("*".into(), written),
        "weekday" => ("1-5".into(), rest),
        day => (phrase::weekday(day).ok_or(FORMS)?.to_string(), rest),
    };
    // With a day before it, the time may be left out, and can name no other day.
    let phrase = Phrase::read(&format!("today {time}"));
    let phrase =
        phrase.filter(|own| own.weekday.is_none() && own.months + own.days == 0 && own.millis == 0);
    let time = wording::time_of_day(&phrase.ok_or(FORMS)?)?;
    Ok(Schedule::Cron(format!(
        "{} {} * * {days}",
        time.minute(),
        time.hour()
    )))
}

/// An interval of whole days keeps its hour across daylight saving.
fn next_in_phase(due: Millis, every: Millis, now: Millis, zone: &TimeZone) -> Millis {
    let by_length = now + every - (now - due).rem_euclid(every.max(1));
    let by_calendar = |at: Millis| {
        let days = Span::new().try_days((at - due) / clock::DAY).ok()?;
        let time = clock::local(due, zone).checked_add(days).ok()?;
        Some(zone.to_timestamp(time).ok()?.as_millisecond())
    };
    let near = [by_length - every, by_length, by_length + every];
    let near = near.into_iter().filter(|_| every % clock::DAY == 0);
    near.filter_map(by_calendar)
        .find(|&at| at > now)
        .unwrap_or(by_length)
}
