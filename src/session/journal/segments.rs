//! Reading the journal's files. Nothing here takes a lock.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;
use serde_json::value::RawValue;

use super::record::{Kind, Open, Record};
use crate::base::error::{Code, Result, storage};
use crate::run::request::Request;
use crate::storage::{disk, records};

pub struct Segments {
    pub folder: PathBuf,
}

/// What the files say of the runs that were unfinished when the last process ended.
#[derive(Default)]
pub struct Replayed {
    pub open: HashMap<String, Open>,
    /// What could not be read.
    pub damage: Vec<String>,
}

impl Segments {
    pub fn path(&self, segment: u64) -> PathBuf {
        self.folder.join(format!("{segment:08}.jsonl"))
    }

    pub fn on_disk(&self) -> RangeInclusive<u64> {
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

    fn replay_one(&self, segment: u64, Replayed { open, damage }: &mut Replayed) -> io::Result<()> {
        let path = self.path(segment);
        for line in records::forwards(&File::open(&path)?, 0)? {
            let (offset, line) = line?;
            let Some(Record::<IgnoredAny> {
                t,
                id,
                number,
                bytes,
                ..
            }) = records::parse(&line)
            else {
                if line.ends_with(b"\n") {
                    damage.push(format!(
                        "Skipped a damaged record at byte {offset} of {}.",
                        path.display()
                    ));
                }
                continue;
            };
            match (t, open.get_mut(&id)) {
                (Kind::Accepted, _) => {
                    open.insert(
                        id,
                        Open {
                            place: (segment, offset),
                            ..Open::default()
                        },
                    );
                }
                (Kind::Started, Some(run)) => {
                    (run.fruitless_starts, run.transcript_bytes) = (number as u32, bytes);
                    run.started = Some((segment, offset));
                }
                (Kind::Resumed, Some(run)) => run.resumes += 1,
                (Kind::Ended, _) => {
                    open.remove(&id);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The request that was accepted under `id` at this place.
    pub fn request(&self, id: &str, (segment, offset): (u64, u64)) -> Result<Request> {
        let path = self.path(segment);
        let line =
            File::open(&path).and_then(|file| records::forwards(&file, offset)?.next().transpose());
        let (_, line) = line
            .map_err(|cause| storage(&path, cause))?
            .unwrap_or_default();
        let record =
            records::parse::<Record<Box<RawValue>>>(&line).filter(|record| record.id == id);
        let request = record.and_then(|record| Request::stored(record.data?.get()).ok());
        request.ok_or_else(|| {
            Code::Internal.error("The stored message is damaged. Please send it again.")
        })
    }

    /// Gives `visit` each record of one kind, until it returns something.
    pub fn scan<T>(
        &self,
        segment: u64,
        kind: Kind,
        mut visit: impl FnMut(&[u8]) -> Option<T>,
    ) -> Option<T> {
        // We write the kind first, which spares parsing all other lines.
        let mut start = json!({"t": kind}).to_string();
        start.pop();
        let file = File::open(self.path(segment)).ok()?;
        let lines = records::forwards(&file, 0).ok()?.map_while(io::Result::ok);
        lines
            .filter(|(_, line)| line.starts_with(start.as_bytes()))
            .find_map(|(_, line)| visit(&line))
    }

    pub fn find<T: DeserializeOwned>(
        &self,
        segment: u64,
        kind: Kind,
        id: &str,
    ) -> Option<Record<T>> {
        self.scan(segment, kind, |line| {
            let start = String::from_utf8_lossy(line.get(..100).unwrap_or(line));
            let record: Record<T> = if start.contains(id) {
                records::parse(line)?
            } else {
                return None;
            };
            (record.id == id).then_some(record)
        })
    }
}
