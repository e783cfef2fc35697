//! `jobs.json`: all jobs, and the changes to them.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crossbeam_channel::{Receiver, Sender, bounded};
use peacrab::base::{
    Code, Digest, Error, FORMAT, Result, Stamp, clock, disk, invalid, lock, masks, reserve,
    storage, text,
};
use peacrab::config::Config;
use peacrab::extension::State;

use super::firings::Firings;
use super::job::{Job, JobsFile};
use super::limits::{FINISHED_JOBS, JOBS, NON_OWNER_JOB_INTERVAL, NON_OWNER_JOBS};
use super::reading;
use super::schedule::Schedule;

const TOMBSTONE: &str = "removed-job-";

pub struct Jobs {
    home: PathBuf,
    path: PathBuf,
    loaded: Mutex<Option<LoadedJobs>>,
    wake: Sender<()>,
    /// Tells the scheduler to look again.
    pub changes: Receiver<()>,
}

struct LoadedJobs {
    book: Arc<JobsFile>,
    firings: Firings,
    /// Of the file that it was read from. The file is read again when that changes.
    stamp: Stamp,
}

impl State for Jobs {
    fn new(home: &Path) -> Jobs {
        let (wake, changes) = bounded(1);
        Jobs {
            home: home.to_owned(),
            path: home.join("jobs.json"),
            loaded: Mutex::new(None),
            wake,
            changes,
        }
    }
}

impl Jobs {
    pub fn book(&self, config: &Config) -> Result<Arc<JobsFile>> {
        Ok(Arc::clone(
            &self.load(config, &mut lock(&self.loaded))?.book,
        ))
    }

    /// After a reload, in which a zone may have changed.
    pub fn follow_zones(&self, config: &Config) -> Result<()> {
        let book = self.book(config)?;
        for job in book
            .jobs
            .iter()
            .filter(|job| matches!(job.schedule, Schedule::Cron(_)))
        {
            let follow = |job: &mut Job| reading::reschedule(job, clock::now(), &job.zone(config));
            let mut moved = job.clone();
            follow(&mut moved);
            if moved.next_at != job.next_at {
                self.update(config, &job.id, follow)?;
            }
        }
        Ok(())
    }

    /// Has the scheduler look again.
    pub fn wake(&self) {
        let _ = self.wake.try_send(());
    }

    /// Has the scheduler look again if the file has been edited.
    pub fn notice_edits(&self) {
        if lock(&self.loaded)
            .as_ref()
            .is_some_and(|loaded| loaded.stamp != disk::stamp(&self.path))
        {
            self.wake();
        }
    }

    /// A file that cannot be read is never overwritten.
    fn load<'a>(
        &self,
        config: &Config,
        held: &'a mut Option<LoadedJobs>,
    ) -> Result<&'a mut LoadedJobs> {
        let stamp = disk::stamp(&self.path);
        if let Some(current) = held.take_if(|loaded| loaded.stamp == stamp) {
            return Ok(held.insert(current));
        }
        *held = None;
        let mut book = match fs::read(&self.path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => JobsFile::default(),
            Err(cause) => return Err(storage(&self.path, cause)),
            Ok(bytes) => self.parse(&bytes)?,
        };
        let firings = Firings::apply(&self.home, &mut book);
        book.jobs.retain(|job| !self.tombstone(&job.id).exists());
        for job in &mut book.jobs {
            let owners_check = job
                .task
                .check
                .as_deref()
                .filter(|_| job.task.made_in.is_none());
            masks::register_within("check", owners_check.unwrap_or(""));
            masks::register_within("run", job.task.run.as_deref().unwrap_or(""));
            reading::reschedule(job, clock::now(), &job.zone(config));
        }
        self.wake();
        Ok(held.insert(LoadedJobs {
            book: Arc::new(book),
            firings,
            stamp,
        }))
    }

    fn parse(&self, bytes: &[u8]) -> Result<JobsFile> {
        let (path, decoded) = (self.path.display(), text::decode(bytes));
        decoded
            .warning(&path)
            .inspect(|warning| log::error!("{warning}"));
        let book = reading::parse(&decoded.text);
        let mut book = book.map_err(|problem| {
            Code::Internal.error(format!("{path} {problem}. Repair it, or move it away."))
        })?;
        if book.written_at == 0 {
            book.written_at = self
                .path
                .metadata()
                .map_or(0, |file| clock::modified(&file));
        }
        Ok(book)
    }

    /// An empty file that says that a job is removed. A full disk accepts that, but no new `jobs.json`.
    fn tombstone(&self, id: &str) -> PathBuf {
        self.home
            .join(format!("{TOMBSTONE}{}", Digest::of(id).hex(8)))
    }

    /// The change takes effect only if it is stored.
    fn save(&self, loaded: &mut LoadedJobs, jobs: Vec<Job>) -> Result<()> {
        let book = JobsFile {
            format: FORMAT,
            written_at: clock::now(),
            jobs,
        };
        let json = serde_json::to_vec_pretty(&book).unwrap_or_default();
        reserve::or_spend(|| disk::replace(&self.path, &json, None))
            .map_err(|cause| storage(&self.path, cause))?;
        loaded.firings.restart(&book);
        (loaded.book, loaded.stamp) = (Arc::new(book), disk::stamp(&self.path));
        let tombstones =
            disk::entries(&self.home).filter(|path| disk::file_name(path).starts_with(TOMBSTONE));
        tombstones.for_each(|path| drop(fs::remove_file(path)));
        self.wake();
        Ok(())
    }

    pub fn find(&self, config: &Config, id: &str) -> Result<Job> {
        let book = self.book(config)?;
        book.jobs
            .iter()
            .find(|job| job.id == id)
            .cloned()
            .ok_or_else(|| missing(id))
    }

    /// The change takes effect only if all of it works, and it is stored.
    pub fn change(
        &self,
        config: &Config,
        id: &str,
        edit: impl FnOnce(&mut Job) -> Result<()>,
    ) -> Result<Job> {
        let mut held = lock(&self.loaded);
        let loaded = self.load(config, &mut held)?;
        let mut jobs = loaded.book.jobs.clone();
        let at = jobs
            .iter()
            .position(|job| job.id == id)
            .ok_or_else(|| missing(id))?;
        let mut job = jobs.remove(at);
        edit(&mut job)?;
        check_quota(&job, &jobs)?;
        jobs.insert(at, job.clone());
        self.save(loaded, jobs).map(|()| job)
    }

    pub fn add(&self, config: &Config, mut job: Job) -> Result<Job> {
        let mut held = lock(&self.loaded);
        let loaded = self.load(config, &mut held)?;
        let mut jobs = loaded.book.jobs.clone();
        while jobs.iter().any(|other| other.id == job.id) {
            job.id = super::job::new_id();
        }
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
        check_quota(&job, &jobs)?;
        jobs.push(job.clone());
        self.save(loaded, jobs).map(|()| job)
    }

    /// A job that is not `allowed` counts as missing.
    pub fn remove(&self, config: &Config, id: &str, allowed: impl Fn(&Job) -> bool) -> Result<()> {
        let mut held = lock(&self.loaded);
        let loaded = self.load(config, &mut held)?;
        let mut jobs = loaded.book.jobs.clone();

        jobs.remove(
            jobs.iter()
                .position(|job| job.id == id && allowed(job))
                .ok_or_else(|| missing(id))?,
        );
        self.save(loaded, jobs.clone()).or_else(|error| {
            let tombstone = self.tombstone(id);
            File::create(&tombstone)
                .and_then(|_| disk::sync_parent(&tombstone))
                .map_err(|_| error)?;
            Arc::make_mut(&mut loaded.book).jobs = jobs;
            Ok(())
        })
    }

    /// Changes a job's next time, or what it remembers. A job that was removed meanwhile is left so.
    /// If the disk refuses the change, it holds all the same until a restart.
    pub fn update(&self, config: &Config, id: &str, edit: impl FnOnce(&mut Job)) -> Result<()> {
        let mut held = lock(&self.loaded);
        let LoadedJobs { book, firings, .. } = self.load(config, &mut held)?;
        let book = Arc::make_mut(book);
        let Some(at) = book.jobs.iter().position(|job| job.id == id) else {
            return Ok(());
        };
        let before = book.jobs[at].clone();
        edit(&mut book.jobs[at]);
        book.written_at = clock::now();
        if let Err(cause) = firings.note(&before, &book.jobs[at], &book.jobs) {
            log::warn!("cannot note the firing of job {id}: {cause}");
        }
        self.wake();
        Ok(())
    }
}

/// No member or guest can keep the model busy, or leave no room for the jobs of others.
fn check_quota(new: &Job, jobs: &[Job]) -> Result<()> {
    let Some(person) = new.task.grant.caller.non_owner() else {
        return Ok(());
    };
    let least = NON_OWNER_JOB_INTERVAL.as_secs();
    if matches!(new.schedule, Schedule::EveryMs(every) if every < 1000 * least as i64) {
        return Err(invalid(format!(
            "Only an owner's job can repeat more often than every {least} seconds."
        )));
    }
    let is_theirs =
        |job: &&Job| job.next_at.is_some() && job.task.grant.caller.person() == Some(person);
    if jobs.iter().filter(is_theirs).count() >= NON_OWNER_JOBS {
        return Err(invalid(format!(
            "{person} has {NON_OWNER_JOBS} jobs already. Remove one first."
        )));
    }
    Ok(())
}

pub fn missing(id: &str) -> Error {
    Code::NotFound.error(format!(
        "There is no job `{}`. List the jobs to see their ids.",
        text::preview(id, 40)
    ))
}
