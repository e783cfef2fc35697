//! What a user or a model says about a job, in adding it or in changing it.

use peacrab::base::{EARLIEST_PLAUSIBLE, Result, Target, clock, invalid, mask, masks, text};
use peacrab::config::{Config, listed_zone};
use serde::Deserialize;

use super::job::{Job, Task};
use super::limits::JOB_BYTES;
use super::schedule::{Schedule, When};
use crate::ext::people::HasDirectory;

/// What is left out stays as it is. An empty `tz`, `model` or `check` removes that.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct JobChanges {
    pub message: Option<String>,
    pub text: Option<String>,
    pub at: Option<String>,
    pub every: Option<String>,
    pub cron: Option<String>,
    pub tz: Option<String>,
    pub agent_id: Option<String>,
    pub model: Option<String>,
    pub to: Option<Target>,
    pub check: Option<String>,
    pub on_change: Option<bool>,
    pub once: Option<bool>,
    pub paused: Option<bool>,
}

impl JobChanges {
    pub fn words(&self) -> Option<&String> {
        self.message.as_ref().or(self.text.as_ref())
    }

    /// The check that must be tried first.
    pub fn new_check(&self) -> Option<&str> {
        self.check
            .as_deref()
            .map(str::trim)
            .filter(|check| !check.is_empty())
    }

    /// After an error `job` is half changed, and must be dropped.
    pub fn apply(&self, job: &mut Job, config: &Config) -> Result<()> {
        let is_blank = job.task.message.is_empty();
        // What it has told one reader is not for the next.
        job.told
            .take_if(|_| self.to.is_some() && self.to != job.task.to);
        self.word(&mut job.task, config)?;
        if self.check.is_some() {
            job.found = None;
        }
        let (now, zone) = (clock::now(), job.zone(config));
        if now < EARLIEST_PLAUSIBLE {
            return Err(invalid(format!(
                "The clock says {}. Set it before adding a job.",
                clock::iso(now)
            )));
        }
        let when = When {
            at: self.at.clone(),
            every: self.every.clone(),
            cron: self.cron.clone(),
        };
        let is_rescheduled =
            is_blank || when.at.is_some() || when.every.is_some() || when.cron.is_some();
        if is_rescheduled {
            job.schedule = Schedule::parse(&when, now, &zone)
                .map_err(|problem| invalid(format!("Cannot schedule that: {problem}.")))?;
        }
        // What a pause has missed is not made up for, but a reminder still reminds.
        let is_resumed = job.paused && self.paused == Some(false) && job.is_recurring();
        if is_rescheduled
            || is_resumed
            || (self.tz.is_some() && matches!(job.schedule, Schedule::Cron(_)))
        {
            job.next_at = job.schedule.next(now, now, &zone);
        }
        job.paused = self.paused.unwrap_or(job.paused);
        Ok(())
    }

    fn word(&self, task: &mut Task, config: &Config) -> Result<()> {
        for (given, held) in [
            (&self.tz, &mut task.tz),
            (&self.model, &mut task.model),
            (&self.check, &mut task.check),
        ] {
            if let Some(given) = given {
                *held = Some(given.trim().to_owned()).filter(|value| !value.is_empty());
            }
        }
        if task.made_in.is_none() {
            masks::register_within("check", task.check.as_deref().unwrap_or(""));
        }
        if self.message.is_some() && self.text.is_some() {
            return Err(invalid(
                "Give a `text` to be sent as it is, or a `message` for the model, but not both.",
            ));
        }
        task.is_text = self.text.is_some() || (task.is_text && self.message.is_none());
        if task.is_text && (task.check.is_some() || task.model.is_some()) {
            return Err(invalid(
                "A `text` is sent as it is, so it takes no check and no model. Give a `message` instead.",
            ));
        }
        task.message = mask(&text::normalise(self.words().unwrap_or(&task.message)));
        if task.message.is_empty()
            || task.message.len() + task.check.as_ref().map_or(0, String::len) > JOB_BYTES
        {
            return Err(invalid(format!(
                "A job needs a message or a text, of at most {JOB_BYTES} bytes with its check."
            )));
        }
        if let Some(tz) = task.tz.as_ref().filter(|tz| listed_zone(tz).is_none()) {
            return Err(invalid(format!(
                "`{}` is no time zone on this box. Write one like Europe/Berlin.",
                text::preview(tz, 60)
            )));
        }
        task.model
            .iter()
            .filter(|_| self.model.is_some())
            .try_for_each(|model| config.model(model).map(drop))?;
        task.agent = self.agent_id.clone().unwrap_or(task.agent.clone());
        task.to = self.to.clone().or(task.to.take());
        task.once = self.once.unwrap_or(task.once);
        task.on_change = self
            .on_change
            .unwrap_or(task.on_change && task.check.is_some());
        if task.on_change && task.check.is_none() {
            return Err(invalid(
                "`onChange` compares the output of a check. Give a check too.",
            ));
        }
        // A job whose chat or agent has gone can still be paused.
        if self.paused != Some(true) || self.to.is_some() || self.agent_id.is_some() {
            config.agent(&task.agent)?;
            task.to
                .iter()
                .try_for_each(|target| config.check_target(target))?;
        }
        Ok(())
    }
}
