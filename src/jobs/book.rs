//! `jobs.json`: all jobs, and the changes to them.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Mutex;

use crossbeam_channel::{Receiver, Sender, bounded};
use serde::{Deserialize, Serialize};

use super::job::{Job, Task};
use super::schedule::{Schedule, When};
use crate::base::address::SessionKey;
use crate::base::clock::{self, EARLIEST_PLAUSIBLE, Millis};
use crate::base::error::{Code, Error, Result, invalid, storage};
use crate::base::masks::mask;
use crate::base::text;
use crate::base::threads::lock;
use crate::config::Config;
use crate::limits::{FINISHED_JOBS, JOB_BYTES, JOBS};
use crate::storage::{FORMAT, disk, records};
use crate::sys;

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
                Ok(bytes) => self.parse(&bytes)?,
            },
        };
        Ok(held.insert(book))
    }

    fn parse(&self, bytes: &[u8]) -> Result<Book> {
        let (path, decoded) = (self.path.display(), text::decode(bytes));
        decoded
            .warning(&path)
            .inspect(|warning| log::error!("{warning}"));
        match serde_json::from_str::<Book>(&decoded.text) {
            Ok(book) if book.format <= FORMAT => Ok(book),
            _ => Err(Code::Internal.error(format!(
                "{path} is damaged or from a newer peacrab. Repair it, or move it away."
            ))),
        }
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
            format: FORMAT,
            written_at: clock::now(),
            jobs,
        };
        let mut json = Vec::new();
        records::encode(&book, &mut json);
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
        task.message = mask(&text::normalise(&task.message));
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
                .saturating_sub(FINISHED_JOBS);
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

pub fn missing(id: &str) -> Error {
    Code::NotFound.error(format!(
        "There is no job `{}`. List the jobs to see their ids.",
        text::preview(id, 40)
    ))
}
