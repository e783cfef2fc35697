//! Scheduled jobs, kept in `jobs.json`. The scheduler in `front` fires them.

pub mod cron;
pub mod schedule;
pub mod timing;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Mutex;

use crossbeam_channel::{Receiver, Sender, bounded};
use schedule::{Schedule, When};
use serde::{Deserialize, Serialize};

use crate::address::{SessionKey, Target};
use crate::clock::{self, EARLIEST_PLAUSIBLE, Millis};
use crate::config::Config;
use crate::error::{Code, Result, invalid, storage};
use crate::limits::{JOB_BYTES, JOBS};
use crate::threads::lock;
use crate::{disk, secrets, sys, text};

/// One-time jobs that have fired stay listed, up to this many.
const FINISHED_KEPT: usize = 20;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub id: String,
    pub schedule: Schedule,
    #[serde(flatten)]
    pub task: Task,
    pub next_at: Option<Millis>,
    pub last: Option<Firing>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub message: String,
    pub agent: String,
    pub to: Option<Target>,
    pub check: Option<String>,
    /// The conversation in which the model made this job. `None` for the owner's own.
    pub made_in: Option<SessionKey>,
    pub group: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Firing {
    pub at: Millis,
    pub run_id: String,
    pub outcome: String,
    /// A message was handed over for delivery.
    pub posted: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Book {
    pub format: u32,
    /// The time of the last change, against which the clock is judged after a boot.
    pub written_at: Millis,
    pub jobs: Vec<Job>,
}

pub struct Jobs {
    path: PathBuf,
    book: Mutex<Option<Book>>,
    wake: Sender<()>,
    /// Tells the scheduler to look again.
    pub changes: Receiver<()>,
}

impl Jobs {
    pub fn new(config: &Config) -> Jobs {
        let (wake, changes) = bounded(1);
        Jobs {
            path: config.home.join("jobs.json"),
            book: Mutex::new(None),
            wake,
            changes,
        }
    }

    pub fn book(&self) -> Result<Book> {
        self.load(&mut lock(&self.book)).cloned()
    }

    /// A file that cannot be read is never overwritten.
    fn load<'a>(&self, held: &'a mut Option<Book>) -> Result<&'a Book> {
        let book = match held.take() {
            Some(book) => book,
            None => match std::fs::read(&self.path) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => Book::default(),
                Err(cause) => return Err(storage(&self.path, cause)),
                Ok(bytes) => serde_json::from_str(&text::decode(&bytes))
                    .ok()
                    .filter(|book: &Book| book.format <= 1)
                    .ok_or_else(|| {
                        let path = self.path.display();
                        Code::Internal.error(format!(
                            "{path} is damaged or from a newer peacrab. Repair it, or move it away."
                        ))
                    })?,
            },
        };
        Ok(held.insert(book))
    }

    /// The change takes effect only if it is stored.
    pub fn change<T>(&self, edit: impl FnOnce(&mut Vec<Job>) -> Result<T>) -> Result<T> {
        let mut held = lock(&self.book);
        let mut jobs = self.load(&mut held)?.jobs.clone();
        let outcome = edit(&mut jobs)?;
        self.save(&mut held, jobs).map(|()| outcome)
    }

    fn save(&self, held: &mut Option<Book>, jobs: Vec<Job>) -> Result<()> {
        let book = Book {
            format: 1,
            written_at: clock::now(),
            jobs,
        };
        let mut json = Vec::new();
        crate::records::encode(&book, &mut json);
        disk::replace(&self.path, &json, None).map_err(|cause| storage(&self.path, cause))?;
        *held = Some(book);
        let _ = self.wake.try_send(());
        Ok(())
    }

    pub fn add(&self, config: &Config, when: &When, mut task: Task) -> Result<Job> {
        let (now, zone) = (clock::now(), config.zone());
        if now < EARLIEST_PLAUSIBLE {
            return Err(invalid(format!(
                "The clock says {}. Set it before adding a job.",
                clock::iso(now)
            )));
        }
        task.message = secrets::mask(&text::normalise(&task.message));
        if task.message.is_empty()
            || task.message.len() + task.check.as_ref().map_or(0, String::len) > JOB_BYTES
        {
            return Err(invalid(format!(
                "A job needs a message, of at most {JOB_BYTES} bytes with its check."
            )));
        }
        config.agent(&task.agent)?;
        task.to
            .iter()
            .try_for_each(|target| config.check_target(target))?;
        let schedule = Schedule::parse(when, now, zone)
            .map_err(|problem| invalid(format!("Cannot schedule that: {problem}.")))?;
        let job = Job {
            id: sys::random_hex(3),
            next_at: schedule.next(now, now, zone),
            schedule,
            task,
            last: None,
        };
        self.change(|jobs| {
            let mut surplus = jobs
                .iter()
                .filter(|job| job.next_at.is_none())
                .count()
                .saturating_sub(FINISHED_KEPT);
            jobs.retain(|job| {
                let dropped = job.next_at.is_none() && surplus > 0;
                surplus -= usize::from(dropped);
                !dropped
            });
            if jobs.len() >= JOBS {
                return Err(invalid(format!(
                    "There are {JOBS} jobs already. Remove one first."
                )));
            }
            jobs.push(job.clone());
            Ok(job)
        })
    }

    /// With `made_in`, only that conversation's own jobs can be removed.
    pub fn remove(&self, id: &str, made_in: Option<&SessionKey>) -> Result<()> {
        self.change(|jobs| {
            let allowed = |job: &Job| made_in.is_none() || job.task.made_in.as_ref() == made_in;
            let at = jobs
                .iter()
                .position(|job| job.id == id && allowed(job))
                .ok_or_else(|| missing(id))?;
            jobs.remove(at);
            Ok(())
        })
    }

    /// A job that was removed meanwhile is left so.
    pub fn update(&self, id: &str, edit: impl FnOnce(&mut Job)) -> Result<()> {
        self.change(|jobs| Ok(jobs.iter_mut().find(|job| job.id == id).map(edit)))
            .map(drop)
    }
}

pub fn missing(id: &str) -> crate::error::Error {
    Code::NotFound.error(format!(
        "There is no job `{}`. List the jobs to see their ids.",
        text::preview(id, 40)
    ))
}
