//! One job, as it is stored.

use std::path::Path;

use jiff::tz::TimeZone;
use peacrab::base::{Millis, SessionKey, Target, clock, is_default, mask, memo, text};
use peacrab::config::{Config, listed_zone};
use peacrab::sandbox::Grant;
use peacrab::sys;
use serde::{Deserialize, Serialize};

use super::limits::{JOB_HISTORY, JOB_TOLD_BYTES};
use super::schedule::Schedule;

const SESSION_PREFIX: &str = "job:";
const HEARTBEAT_FILE: &str = "heartbeat.json";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub id: String,
    pub schedule: Schedule,
    #[serde(flatten)]
    pub task: Task,
    pub next_at: Option<Millis>,
    /// The first firing of an interval, with which the others stay in phase.
    #[serde(default, skip_serializing_if = "is_default")]
    pub starts_at: Option<Millis>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: bool,
    pub last: Option<Firing>,
    /// The firings before the last, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Firing>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub told: Option<LastReply>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found: Option<CheckResult>,
}

pub fn new_id() -> String {
    sys::random_hex(3)
}

impl Job {
    /// It has neither message nor schedule until it is given its `JobChanges`.
    pub fn blank(
        agent: &str,
        to: Option<Target>,
        made_in: Option<SessionKey>,
        grant: Grant,
    ) -> Job {
        let task = Task {
            message: String::new(),
            agent: agent.to_owned(),
            to,
            check: None,
            run: None,
            made_in,
            grant,
            tz: None,
            model: None,
            on_change: false,
            once: false,
            from: None,
            is_text: false,
            is_outside_text: false,
            is_reworded: false,
        };
        Job {
            id: new_id(),
            schedule: Schedule::At(0),
            task,
            next_at: None,
            starts_at: None,
            paused: false,
            last: None,
            earlier: Vec::new(),
            told: None,
            found: None,
        }
    }

    pub fn session_name(&self) -> String {
        format!("{SESSION_PREFIX}{}", self.id)
    }

    /// The id of the job that runs in `session`, if one does.
    pub fn id_in(session: &SessionKey) -> Option<&str> {
        session.name.strip_prefix(SESSION_PREFIX)
    }

    pub fn zone(&self, config: &Config) -> TimeZone {
        self.task
            .tz
            .as_deref()
            .and_then(listed_zone)
            .unwrap_or_else(|| config.zone_of(self.task.grant.caller.person()))
    }

    /// As `Schedule::next`, and never before its start.
    pub fn next(&self, due: Millis, now: Millis, zone: &TimeZone) -> Option<Millis> {
        match self
            .starts_at
            .filter(|_| matches!(self.schedule, Schedule::EveryMs(_)))
        {
            Some(start) if start > now => Some(start),
            start => self.schedule.next(start.unwrap_or(due), now, zone),
        }
    }

    pub fn is_recurring(&self) -> bool {
        !matches!(self.schedule, Schedule::At(_))
    }

    /// A new firing, or an update of the last. Of quiet firings in a row, the history keeps the latest.
    pub fn note(&mut self, firing: Firing) {
        let is_another = |last: &Firing| (&last.run_id, last.at) != (&firing.run_id, firing.at);
        let Some(last) = self.last.replace(firing.clone()).filter(is_another) else {
            return;
        };
        self.earlier
            .pop_if(|before| !before.posted && !last.posted && before.outcome == last.outcome);
        self.earlier.push(last);
        self.earlier
            .drain(..self.earlier.len().saturating_sub(JOB_HISTORY));
    }
}

/// What a job or the heartbeat last said to the user.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct LastReply {
    pub at: Millis,
    pub text: String,
    /// It owes nothing to outside text.
    #[serde(default, rename = "isClean")]
    pub is_clean: bool,
}

impl LastReply {
    pub fn now(reply: &str, is_clean: bool) -> LastReply {
        LastReply {
            is_clean,
            at: clock::now(),
            text: text::excerpt(reply, JOB_TOLD_BYTES),
        }
    }

    pub fn by_heartbeat(home: &Path) -> Option<LastReply> {
        memo::read(&home.join(HEARTBEAT_FILE)).ok().flatten()
    }

    pub fn keep_for_heartbeat(&self, home: &Path) {
        if let Err(error) = memo::write(&home.join(HEARTBEAT_FILE), self) {
            log::warn!("the heartbeat may repeat itself: {error}");
        }
    }
}

/// What a job's check last gave.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckResult {
    /// Empty for the try at which the check was added.
    pub run_id: String,
    pub output: String,
    /// It differs from the one before.
    pub is_new: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    /// Empty if it has `run`.
    #[serde(default)]
    pub message: String,
    /// The owner's command, which is all that the job does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub run: Option<String>,
    pub agent: String,
    pub to: Option<Target>,
    pub check: Option<String>,
    /// The conversation in which the model made this job, or wrote its check. `None` for the owner's own.
    pub made_in: Option<SessionKey>,
    pub grant: Grant,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tz: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// The model is asked when the check's output changes, and not whenever there is any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_change: bool,
    /// It is removed once it has told the user something.
    #[serde(default, skip_serializing_if = "is_default")]
    pub once: bool,
    /// Whom its replies are from, if `to` is someone else.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from: Option<String>,
    /// Its message is delivered as it is, with no model.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_text: bool,
    /// A model wrote that message after reading outside text, and nobody has seen it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_outside_text: bool,
    /// The owner made it, and a model has written its message since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_reworded: bool,
}

impl Task {
    /// Its message, text or command, as it may be shown.
    pub fn shown(&self) -> String {
        mask(self.run.as_ref().unwrap_or(&self.message))
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobsFile {
    pub format: u32,
    /// The time of the last change, against which the clock is judged after a boot.
    pub written_at: Millis,
    pub jobs: Vec<Job>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Firing {
    pub at: Millis,
    pub run_id: String,
    pub outcome: String,
    /// A message was handed over for delivery.
    pub posted: bool,
}
