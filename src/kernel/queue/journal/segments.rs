//! Reading the journal's files. Nothing here takes a lock.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde::Deserialize;

use super::record::{Kind, Open, Record};
use crate::base::{Code, Error, Millis, Result, SessionKey, disk, records, storage};
use crate::queue::request::Request;
use crate::sys;

pub struct Segments {
    pub folder: PathBuf,
}

/// What the files say of the runs that were unfinished when the last process ended.
#[derive(Default)]
pub struct Replayed {
    pub open: HashMap<String, Open>,
    /// What could not be read.
    pub damage: Vec<String>,
    /// The session of each run in `open`.
    sessions: HashMap<String, SessionKey>,
}

/// The part of a request that is needed without running it.
#[derive(serde::Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Acceptance {
    pub session: SessionKey,
    pub accepted_at: Millis,
}

impl Replayed {
    fn take(&mut self, record: Record, place: (u64, u64)) {
        match (record.t, self.open.get_mut(&record.id)) {
            (Kind::Accepted, _) => {
                self.sessions.extend(
                    record
                        .data()
                        .map(|Acceptance { session, .. }| (record.id.clone(), session)),
                );
                self.open.insert(
                    record.id,
                    Open {
                        place,
                        key: record.key,
                        ..Open::default()
                    },
                );
            }
            (Kind::Started, Some(run)) => {
                (run.fruitless_starts, run.transcript_bytes) = (record.number as u32, record.bytes);
                let is_first_start = run.started.replace(place).is_none();
                // A session's runs start in order, so all before this one have ended, whatever was lost.
                let (accepted, session) = (
                    run.place,
                    self.sessions.get(&record.id).filter(|_| is_first_start),
                );
                if session.is_some() {
                    self.open.retain(|id, other| {
                        other.place >= accepted || self.sessions.get(id) != session
                    });
                }
            }
            (Kind::Resumed, Some(run)) => run.resumes += 1,
            (Kind::Closed, Some(run)) if record.bytes == 1 => run.has_ended = true,
            (Kind::Ended | Kind::Closed, _) => {
                self.open.remove(&record.id);
                self.sessions.remove(&record.id);
            }
            _ => {}
        }
    }
}

impl Segments {
    pub fn path(&self, segment: u64) -> PathBuf {
        self.folder.join(format!("{segment:08}.jsonl"))
    }

    pub(crate) fn on_disk(&self) -> RangeInclusive<u64> {
        let number = |path: PathBuf| disk::file_name(&path).strip_suffix(".jsonl")?.parse().ok();
        let numbers: Vec<u64> = disk::entries(&self.folder).filter_map(number).collect();
        *numbers.iter().min().unwrap_or(&1)..=*numbers.iter().max().unwrap_or(&1)
    }

    pub fn replay(&self, segments: RangeInclusive<u64>) -> Result<Replayed> {
        let mut replayed = Replayed::default();
        for segment in segments {
            match self.replay_one(segment, &mut replayed) {
                Err(cause) if cause.kind() != ErrorKind::NotFound => {
                    return Err(storage(&self.path(segment), cause));
                }
                _ => {}
            }
        }
        Ok(replayed)
    }

    fn replay_one(&self, segment: u64, replayed: &mut Replayed) -> io::Result<()> {
        let path = self.path(segment);
        for line in records::forwards(&File::open(&path)?, 0)? {
            let (offset, line) = line?;
            let (records, is_damaged) = Record::all_in(&line);
            // A last line without its end was torn by a crash, and never acknowledged.
            if is_damaged && line.ends_with(b"\n") {
                replayed.damage.push(format!(
                    "Skipped a damaged record at byte {offset} of {}.",
                    path.display()
                ));
            }
            records
                .into_iter()
                .for_each(|(at, record)| replayed.take(record, (segment, offset + at)));
        }
        Ok(())
    }

    /// The request that was accepted under `id` at this place.
    pub fn request(
        &self,
        id: &str,
        (segment, offset): (u64, u64),
        decode: fn(&str) -> Result<Request>,
    ) -> Result<Request> {
        let path = self.path(segment);
        let line =
            File::open(&path).and_then(|file| records::forwards(&file, offset)?.next().transpose());
        let (_, line) = match line {
            Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(storage(&path, cause)),
            line => line.ok().flatten().unwrap_or_default(),
        };
        let record = Record::all_in(&line)
            .0
            .into_iter()
            .find(|(_, record)| record.id == id);
        let data = record.and_then(|(_, record)| record.data);
        decode(data.ok_or_else(damaged)?.get())
    }

    /// Gives `visit` the records of each line that holds `needle`, until it returns something.
    /// Looking for the text first spares parsing all other lines.
    pub fn scan<T>(
        &self,
        segment: u64,
        needle: &str,
        mut visit: impl FnMut(Record) -> Option<T>,
    ) -> Option<T> {
        let file = File::open(self.path(segment)).ok()?;
        let lines = records::forwards(&file, 0).ok()?.map_while(io::Result::ok);
        let wanted = lines
            .filter(|(_, line)| needle.is_empty() || sys::find(line, needle.as_bytes()).is_some());
        wanted
            .flat_map(|(_, line)| Record::all_in(&line).0)
            .find_map(|(_, record)| visit(record))
    }

    pub fn find(&self, segment: u64, kind: Kind, id: &str) -> Option<Record> {
        self.scan(segment, id, |record| {
            (record.t == kind && record.id == id).then_some(record)
        })
    }
}

pub fn damaged() -> Error {
    Code::Internal.error("The stored message is damaged or gone. Please send it again.")
}
