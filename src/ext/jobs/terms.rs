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
    pub run: Option<String>,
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

    pub fn has_time(&self) -> bool {
        self.at.is_some() || self.every.is_some() || self.cron.is_some()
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
        let is_blank = job.task.message.is_empty() && job.task.run.is_none();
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
        let is_rescheduled = is_blank || self.has_time();
        if is_rescheduled {
            let refusal = |problem| invalid(format!("Cannot schedule that: {problem}."));
            job.schedule = Schedule::parse(&when, now, &zone).map_err(refusal)?;
            job.starts_at = when.start(now, &zone).map_err(refusal)?;
        }
        // What a pause has missed is not made up for, but a reminder still reminds.
        let is_resumed = job.paused && self.paused == Some(false) && job.is_recurring();
        if is_rescheduled
            || is_resumed
            || (self.tz.is_some() && matches!(job.schedule, Schedule::Cron(_)))
        {
            job.next_at = job.next(now, now, &zone);
        }
        job.paused = self.paused.unwrap_or(job.paused);
        Ok(())
    }

    /// A job has one of a message, a text and a command.
    fn set_work(&self, task: &mut Task) -> Result<()> {
        match (&self.message, &self.text, &self.run) {
            (None, None, None) => {}
            (Some(words), None, None) | (None, Some(words), None) => {
                task.message = mask(&text::normalise(words));
                (task.is_text, task.run) = (self.text.is_some(), None);
            }
            (None, None, Some(_)) if task.made_in.is_some() => {
                return Err(invalid(
                    "Only the owner's own job can `run` a command. The owner adds one with `peacrab jobs add --run`.",
                ));
            }
            (None, None, Some(command)) => {
                masks::register_within("run", command);
                task.run = Some(command.trim().to_owned());
                (task.is_text, task.message) = (false, String::new());
            }
            _ => {
                return Err(invalid(
                    "Give only one: a `text` to be sent as it is, a `message` for the model, or a command to `run`.",
                ));
            }
        }
        if (task.is_text || task.run.is_some()) && (task.check.is_some() || task.model.is_some()) {
            return Err(invalid(
                "A job with `text` or `run` asks no model, so it takes no check and no model. Give a `message` instead.",
            ));
        }
        if task.run.is_some() && self.once.unwrap_or(task.once) {
            return Err(invalid(
                "`once` does not go with `run`. Give `at` to run it one time.",
            ));
        }
        let work = task.run.as_ref().unwrap_or(&task.message);
        if work.is_empty() || work.len() + task.check.as_ref().map_or(0, String::len) > JOB_BYTES {
            return Err(invalid(format!(
                "A job needs a message, a text or a command, of at most {JOB_BYTES} bytes with its check."
            )));
        }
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
        self.set_work(task)?;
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
