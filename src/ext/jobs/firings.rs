//! When each job is next due, and how it last went. That changes with every firing, so it is
//! appended to `firings.jsonl`, and `jobs.json` is written only when a job is added, changed or removed.
//!
//! Nothing here is synced: a firing that is forgotten finds its own run again, by its key.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use peacrab::base::{Appender, Millis, clock, disk, records};
use serde::{Deserialize, Serialize};

use super::job::{CheckResult, Firing, Job, JobsFile, LastReply};
use super::limits::FIRINGS_BYTES;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct FiringLine {
    id: String,
    at: Millis,
    /// The job's `nextAt` in `jobs.json`. Once that has changed, it counts and this line does not.
    filed: Option<Millis>,
    next_at: Option<Millis>,
    last: Option<Firing>,
    /// These three are left out where they are as before.
    #[serde(skip_serializing_if = "Option::is_none")]
    earlier: Option<Vec<Firing>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    told: Option<LastReply>,
    #[serde(skip_serializing_if = "Option::is_none")]
    found: Option<CheckResult>,
}

pub struct Firings {
    path: PathBuf,
    filed: HashMap<String, Option<Millis>>,
    /// The file's size when it was last cut down to a line for each job.
    condensed_bytes: u64,
}

impl Firings {
    /// Brings the jobs that have just been read from `jobs.json` up to date.
    pub fn apply(home: &Path, book: &mut JobsFile) -> Firings {
        let filed = book
            .jobs
            .iter()
            .map(|job| (job.id.clone(), job.next_at))
            .collect();
        let firings = Firings {
            path: home.join("firings.jsonl"),
            filed,
            condensed_bytes: 0,
        };
        let Ok(file) = File::open(&firings.path) else {
            return firings;
        };
        let lines = records::forwards(&file, 0)
            .into_iter()
            .flatten()
            .map_while(Result::ok);
        for line in lines.filter_map(|(_, line)| records::parse::<FiringLine>(&line)) {
            book.written_at = book.written_at.max(line.at);
            if let Some(job) = book.jobs.iter_mut().find(|job| job.id == line.id)
                && firings.filed[&line.id] == line.filed
            {
                job.next_at = line.next_at;
                line.last.into_iter().for_each(|firing| job.note(firing));
                job.earlier = line.earlier.unwrap_or(std::mem::take(&mut job.earlier));
                (job.told, job.found) = (
                    line.told.or(job.told.take()),
                    line.found.or(job.found.take()),
                );
            }
        }
        firings
    }

    /// `jobs.json` has just been written with these jobs, so the lines so far are obsolete.
    pub fn restart(&mut self, book: &JobsFile) {
        self.filed = book
            .jobs
            .iter()
            .map(|job| (job.id.clone(), job.next_at))
            .collect();
        let _ = fs::remove_file(&self.path);
    }

    fn line(&self, job: &Job) -> FiringLine {
        FiringLine {
            id: job.id.clone(),
            at: clock::now(),
            filed: self.filed.get(&job.id).copied().flatten(),
            next_at: job.next_at,
            last: job.last.clone(),
            earlier: Some(job.earlier.clone()),
            told: job.told.clone(),
            found: job.found.clone(),
        }
    }

    pub fn note(&mut self, before: &Job, job: &Job, all: &[Job]) -> io::Result<()> {
        let (mut file, mut lines) = (Appender::open(&self.path)?, Vec::new());
        if file.end() > FIRINGS_BYTES + self.condensed_bytes {
            all.iter()
                .for_each(|job| records::encode(&self.line(job), &mut lines));
            self.condensed_bytes = lines.len() as u64;
            return disk::replace(&self.path, &lines, None);
        }
        let mut line = FiringLine {
            earlier: None,
            ..self.line(job)
        };
        line.told.take_if(|_| job.told == before.told);
        line.found.take_if(|_| job.found == before.found);
        records::encode(&line, &mut lines);
        file.append(&lines)
    }
}
