//! A job as people are told of it. It is stored with the result of the call that made, changed or listed it.

use std::fmt;

use peacrab::base::{WEEKDAYS, clock, text};
use peacrab::config::Config;
use serde::{Deserialize, Serialize};

use super::{Job, Schedule};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobSummary {
    pub id: String,
    pub text: String,
    pub repeat: Repeat,
    /// `None` if it is paused or done.
    pub next: Option<Next>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Repeat {
    Never,
    /// Each of these three has its time, as in `08:00`.
    Daily(String),
    Weekdays(String),
    /// Sunday is 0.
    Weekly(usize, String),
    /// As in `2h`.
    Every(String),
    Cron(String),
}

/// In the job's own time zone.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Next {
    pub weekday: usize,
    pub date: String,
    pub time: String,
    /// Counted from the call. Tomorrow is 1.
    pub days_ahead: i32,
    pub minutes_ahead: i64,
    /// Only if the job has one of its own.
    pub zone: Option<String>,
}

impl JobSummary {
    pub fn of(job: &Job, config: &Config) -> JobSummary {
        let (now, zone) = (clock::now(), job.zone(config));
        let next = job.next_at.filter(|_| !job.paused).map(|at| {
            let local = clock::local(at, &zone);
            Next {
                weekday: local.weekday().to_sunday_zero_offset() as usize,
                date: local.date().to_string(),
                time: local.strftime("%R").to_string(),
                days_ahead: (local.date() - clock::local(now, &zone).date()).get_days(),
                minutes_ahead: (at - now + 30_000) / 60_000,
                zone: job.task.tz.clone(),
            }
        });
        let repeat = match &job.schedule {
            Schedule::At(_) => Repeat::Never,
            Schedule::Cron(expression) => {
                on_days(expression).unwrap_or_else(|| Repeat::Cron(expression.clone()))
            }
            interval => Repeat::Every(interval.describe().replace("every ", "")),
        };
        JobSummary {
            id: job.id.clone(),
            text: text::preview(&job.task.shown(), 200),
            repeat,
            next,
        }
    }
}

fn on_days(expression: &str) -> Option<Repeat> {
    let [minute, hour, "*", "*", days] = expression.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let (hour, minute): (u8, u8) = (hour.parse().ok()?, minute.parse().ok()?);
    let time = format!("{hour:02}:{minute:02}");
    Some(match days {
        "*" => Repeat::Daily(time),
        "1-5" => Repeat::Weekdays(time),
        day => Repeat::Weekly(day.parse::<usize>().ok()? % 7, time),
    })
}

impl fmt::Display for Repeat {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Repeat::Never => write!(out, "once"),
            Repeat::Daily(time) => write!(out, "every day at {time}"),
            Repeat::Weekdays(time) => write!(out, "every weekday at {time}"),
            Repeat::Weekly(day, time) => write!(out, "every {} at {time}", WEEKDAYS[day % 7]),
            Repeat::Every(interval) => write!(out, "every {interval}"),
            Repeat::Cron(expression) => write!(out, "cron {expression}"),
        }
    }
}

impl fmt::Display for JobSummary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} ({}, ", self.id, self.repeat)?;
        match &self.next {
            Some(next) => {
                let day = WEEKDAYS[next.weekday % 7];
                write!(out, "due {day} {} {}", next.date, next.time)?;
                next.zone
                    .iter()
                    .try_for_each(|zone| write!(out, " {zone}"))?;
            }
            None => write!(out, "not due")?,
        }
        write!(out, "): {}", text::preview(&self.text, 80))
    }
}
