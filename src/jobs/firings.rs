//! When each job is next due, and how it last went. That changes with every firing, so it is
//! appended to `firings.jsonl`, and `jobs.json` is written only when a job is added or removed.
//!
//! Nothing here is synced: a firing that is forgotten finds its own run again, by its key.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::job::{Book, Firing, Job};
use crate::base::clock::{self, Millis};
use crate::limits::FIRINGS_BYTES;
use crate::storage::disk;
use crate::storage::records::{self, Appender};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct FiringLine {
    id: String,
    at: Millis,
    /// The job's `nextAt` in `jobs.json`. Once that has changed, it counts and this line does not.
    filed: Option<Millis>,
    next_at: Option<Millis>,
    last: Option<Firing>,
}

pub struct Firings {
    path: PathBuf,
    filed: HashMap<String, Option<Millis>>,
}

impl Firings {
    /// Brings a book that has just been read up to date.
    pub fn apply(home: &Path, book: &mut Book) -> Firings {
        let filed = book
            .jobs
            .iter()
            .map(|job| (job.id.clone(), job.next_at))
            .collect();
        let firings = Firings {
            path: home.join("firings.jsonl"),
            filed,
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
                (job.next_at, job.last) = (line.next_at, line.last);
            }
        }
        firings
    }

    /// `jobs.json` has just been written with these jobs, so the lines so far are spent.
    pub fn restart(&mut self, book: &Book) {
        self.filed = book
            .jobs
            .iter()
            .map(|job| (job.id.clone(), job.next_at))
            .collect();
        let _ = fs::remove_file(&self.path);
    }

    pub fn note(&self, job: &Job, all: &[Job]) -> io::Result<()> {
        let lines = |jobs: &[Job]| {
            let mut lines = Vec::new();
            for Job {
                id, next_at, last, ..
            } in jobs
            {
                let filed = self.filed.get(id).copied().flatten();
                let line = FiringLine {
                    id: id.clone(),
                    at: clock::now(),
                    filed,
                    next_at: *next_at,
                    last: last.clone(),
                };
                records::encode(&line, &mut lines);
            }
            lines
        };
        let mut file = Appender::open(&self.path)?;
        if file.end() > FIRINGS_BYTES {
            return disk::replace(&self.path, &lines(all), None);
        }
        file.append(&lines(std::slice::from_ref(job)))
    }
}
