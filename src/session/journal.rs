//! The durable inbox: acceptances, idempotency keys and results, in numbered files that only grow.
//! Start-up reads only back to the oldest unfinished run. A run's id begins with the number of its file,
//! so finding an old result needs no index.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::address::SessionKey;
use crate::clock::{self, DAY, Millis};
use crate::config::Config;
use crate::error::{Code, Result, storage};
use crate::event::RunResult;
use crate::limits::SEGMENT_BYTES;
use crate::message::is_default;
use crate::records::{self, Appender};
use crate::run::request::Request;
use crate::text::Hash;
use crate::transcript::entry::FORMAT;
use crate::{disk, sys};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    /// A file's first line. `number` is the oldest file that then held an unfinished run.
    Segment,
    Accepted,
    /// `number` counts starts without progress, and `bytes` is the transcript's length.
    Started,
    Resumed,
    /// `number` is the last event's.
    Ended,
}

#[derive(Serialize, Deserialize)]
struct Record<T> {
    t: Kind,
    id: String,
    #[serde(default, skip_serializing_if = "is_default")]
    number: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    bytes: u64,
    /// The session and the idempotency key, a line apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    /// The format's version, the request or the result.
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<T>,
}

impl<T: Serialize> Record<T> {
    fn new(t: Kind, id: &str, number: u64, data: Option<T>) -> Record<T> {
        Record {
            t,
            id: id.to_owned(),
            number,
            bytes: 0,
            key: None,
            data,
        }
    }

    fn line(&self) -> Vec<u8> {
        let mut line = Vec::new();
        records::encode(self, &mut line);
        line
    }
}

/// An unfinished run.
#[derive(Clone, Default)]
pub struct Open {
    /// The file and the offset of its acceptance, which also give the order.
    pub place: (u64, u64),
    pub resumes: u64,
    pub fruitless_starts: u32,
    pub transcript_bytes: u64,
    /// The place of its latest start.
    pub started: Option<(u64, u64)>,
}

pub struct Journal {
    folder: PathBuf,
    days: u32,
    bytes: u64,
    oldest: u64,
    newest: u64,
    file: Option<Appender>,
    open: HashMap<String, Open>,
    /// Endings that a full disk refused. They go out with the next write that succeeds.
    unwritten: Vec<(String, Vec<u8>)>,
    /// The file that holds each idempotency key, by the key's hash. Read when the first key arrives.
    keys: Option<HashMap<u64, u64>>,
    /// What could not be read at start.
    pub damage: Vec<String>,
}

fn scoped(session: &SessionKey, key: &str) -> String {
    format!("{session}\n{key}")
}

impl Journal {
    /// Writes nothing, so that a server can start on a full disk. It syncs what a killed process left unsynced,
    /// since a repeated idempotency key is acknowledged on the strength of it.
    pub fn open(config: &Config) -> Result<Journal> {
        let folder = config.home.join("journal");
        let number = |path: PathBuf| {
            disk::file_name(&path)
                .strip_suffix(".jsonl")?
                .parse::<u64>()
                .ok()
        };
        let numbers: Vec<u64> = disk::entries(&folder).filter_map(number).collect();
        let (oldest, newest) = (
            numbers.iter().min().copied().unwrap_or(1),
            numbers.iter().max().copied().unwrap_or(1),
        );
        let (days, bytes) = (config.limits.result_days, config.limits.journal_bytes);
        let mut journal = Journal {
            folder,
            days,
            bytes,
            oldest,
            newest,
            file: None,
            open: Default::default(),
            unwritten: Default::default(),
            keys: None,
            damage: Default::default(),
        };
        let header = journal.find::<u32>(newest, Kind::Segment, "");
        if header
            .as_ref()
            .is_some_and(|header| header.data > Some(FORMAT))
        {
            return Err(Code::Internal
                .error("This home was written by a newer peacrab. Upgrade, or restore a backup."));
        }
        for segment in header.map_or(oldest, |header| header.number.max(oldest))..=newest {
            match journal.replay(segment) {
                Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                    return Err(storage(&journal.path(segment), cause));
                }
                _ => {}
            }
        }
        let newest = journal.path(newest);
        let _ = File::open(&newest)
            .and_then(|file| file.sync_data())
            .and_then(|()| disk::sync_parent(&newest));
        Ok(journal)
    }

    fn path(&self, segment: u64) -> PathBuf {
        self.folder.join(format!("{segment:08}.jsonl"))
    }

    fn replay(&mut self, segment: u64) -> io::Result<()> {
        for line in records::forwards(&File::open(self.path(segment))?, 0)? {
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
                    self.damage.push(format!(
                        "Skipped a damaged record at byte {offset} of {}.",
                        self.path(segment).display()
                    ));
                }
                continue;
            };
            match (t, self.open.get_mut(&id)) {
                (Kind::Accepted, _) => {
                    self.open.insert(
                        id,
                        Open {
                            place: (segment, offset),
                            ..Open::default()
                        },
                    );
                }
                (Kind::Started, Some(open)) => {
                    (open.fruitless_starts, open.transcript_bytes, open.started) =
                        (number as u32, bytes, Some((segment, offset)));
                }
                (Kind::Resumed, Some(open)) => open.resumes += 1,
                (Kind::Ended, _) => {
                    self.open.remove(&id);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The unfinished runs, in order. Each is marked as resumed, so that its events get new numbers.
    pub fn resume(&mut self) -> Vec<(String, Open)> {
        self.open.values_mut().for_each(|open| open.resumes += 1);
        let ordered: std::collections::BTreeMap<_, _> = self
            .open
            .iter()
            .map(|(id, open)| (open.place, (id.clone(), open.clone())))
            .collect();
        let lines: Vec<u8> = self
            .open
            .keys()
            .flat_map(|id| Record::<()>::new(Kind::Resumed, id, 0, None).line())
            .collect();
        if !lines.is_empty() {
            let _ = self.write(&lines, true);
        }
        ordered.into_values().collect()
    }

    /// Returns the new run's id. Unless `sync` is false, the message is then safe.
    pub fn accept(&mut self, request: &Request, key: Option<&str>, sync: bool) -> Result<String> {
        self.rotate()
            .map_err(|cause| storage(&self.folder, cause))?;
        let id = format!("{:x}-{}", self.newest, sys::random_hex(8));
        let key = key.map(|key| scoped(&request.session, key));
        let hash = key.as_ref().map(|key| Hash::of(key).0);
        let offset = self.write(
            &Record {
                key,
                ..Record::new(Kind::Accepted, &id, 0, Some(request))
            }
            .line(),
            sync,
        )?;
        self.open.insert(
            id.clone(),
            Open {
                place: (self.newest, offset),
                ..Open::default()
            },
        );
        if let (Some(keys), Some(hash)) = (&mut self.keys, hash) {
            keys.insert(hash, self.newest);
        }
        Ok(id)
    }

    pub fn started(
        &mut self,
        id: &str,
        fruitless_starts: u32,
        transcript_bytes: u64,
        sync: bool,
    ) -> Result<()> {
        let record = Record::<()> {
            bytes: transcript_bytes,
            ..Record::new(Kind::Started, id, fruitless_starts.into(), None)
        };
        self.write(&record.line(), sync).map(drop)
    }

    /// Each result with the number of its last event.
    pub fn end(&mut self, endings: &[(u64, &RunResult)]) -> Result<()> {
        for &(seq, result) in endings {
            self.unwritten.push((
                result.run_id.clone(),
                Record::new(Kind::Ended, &result.run_id, seq, Some(result)).line(),
            ));
        }
        self.flush()
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.unwritten.is_empty() {
            Ok(())
        } else {
            self.write(&[], true).map(drop)
        }
    }

    /// Returns the offset of `lines`.
    fn write(&mut self, lines: &[u8], sync: bool) -> Result<u64> {
        let endings: Vec<u8> = self
            .unwritten
            .iter()
            .flat_map(|(_, line)| line)
            .copied()
            .collect();
        let written = self.appender().and_then(|file| {
            let offset = file.end() + endings.len() as u64;
            file.append(&[&endings, lines].concat())?;
            if sync || !endings.is_empty() {
                file.sync().map(|()| offset)
            } else {
                Ok(offset)
            }
        });
        let offset = written.map_err(|cause| storage(&self.folder, cause))?;
        for (id, _) in self.unwritten.drain(..) {
            self.open.remove(&id);
        }
        Ok(offset)
    }

    fn appender(&mut self) -> io::Result<&mut Appender> {
        let mut file = match self.file.take() {
            Some(file) => file,
            None => disk::make_folder(&self.folder)
                .and_then(|()| Appender::open(&self.path(self.newest)))?,
        };
        if file.end() == 0 {
            file.append(
                &Record::new(Kind::Segment, "", self.oldest_needed(), Some(FORMAT)).line(),
            )?;
        }
        Ok(self.file.insert(file))
    }

    fn oldest_needed(&self) -> u64 {
        self.open
            .values()
            .map(|open| open.place.0)
            .min()
            .unwrap_or(self.newest)
    }

    fn rotate(&mut self) -> io::Result<()> {
        let file = self.appender()?;
        if file.end() >= SEGMENT_BYTES {
            file.sync()?;
            (self.file, self.newest) = (None, self.newest + 1);
            if self.newest.is_multiple_of(8) || self.bytes < 64 * SEGMENT_BYTES {
                self.sweep();
            }
        }
        Ok(())
    }

    /// Deletes the oldest files, by age and by total size, but none that an unfinished run needs.
    pub fn sweep(&mut self) {
        let stats = |segment| {
            self.path(segment)
                .metadata()
                .map_or((0, 0), |file| (file.len(), clock::modified(&file)))
        };
        let stats: Vec<_> = (self.oldest..=self.newest).map(stats).collect();
        let mut total: u64 = stats.iter().map(|(bytes, _)| bytes).sum();
        for (bytes, modified) in stats {
            let expired = clock::now() - modified > i64::from(self.days) * DAY;
            if self.oldest >= self.oldest_needed().min(self.newest - 1)
                || !(expired || total > self.bytes)
            {
                break;
            }
            let _ = fs::remove_file(self.path(self.oldest));
            (total, self.oldest) = (total - bytes, self.oldest + 1);
        }
        self.keys
            .iter_mut()
            .for_each(|keys| keys.retain(|_, segment| *segment >= self.oldest));
    }

    /// Queued messages stay on disk until their turn.
    pub fn request(&self, id: &str) -> Result<Request> {
        let (segment, offset) = self.open.get(id).map_or((0, 0), |open| open.place);
        let line = File::open(self.path(segment))
            .and_then(|file| records::forwards(&file, offset)?.next().transpose());
        let line = line
            .map_err(|cause| storage(&self.path(segment), cause))?
            .unwrap_or_default()
            .1;
        let request = records::parse::<Record<Request>>(&line)
            .filter(|record| record.id == id)
            .and_then(|record| record.data);
        request.ok_or_else(|| {
            Code::Internal.error("The stored message is damaged. Please send it again.")
        })
    }

    /// Gives `visit` each line of a file, until it returns something.
    fn scan<T>(&self, segment: u64, mut visit: impl FnMut(&[u8]) -> Option<T>) -> Option<T> {
        records::forwards(&File::open(self.path(segment)).ok()?, 0)
            .ok()?
            .map_while(io::Result::ok)
            .find_map(|(_, line)| visit(&line))
    }

    fn find<T: DeserializeOwned>(&self, segment: u64, kind: Kind, id: &str) -> Option<Record<T>> {
        let start = format!(r#"{{"t":{},"id":"{id}""#, serde_json::json!(kind));
        self.scan(segment, |line| {
            line.starts_with(start.as_bytes())
                .then(|| records::parse(line))?
        })
    }

    /// A finished run's last event number, time of acceptance and result.
    pub fn result(&self, id: &str) -> Option<(u64, Millis, RunResult)> {
        let first = u64::from_str_radix(id.split_once('-')?.0, 16).ok()?;
        let accepted_at = self
            .find::<Request>(first, Kind::Accepted, id)?
            .data?
            .accepted_at;
        let record: Record<RunResult> = match self.unwritten.iter().find(|(ended, _)| ended == id) {
            Some((_, line)) => records::parse(line)?,
            None => {
                (first..=self.newest).find_map(|segment| self.find(segment, Kind::Ended, id))?
            }
        };
        Some((record.number, accepted_at, record.data?))
    }

    /// The run that was accepted for this session under this idempotency key.
    pub fn run_with_key(&mut self, session: &SessionKey, key: &str) -> Option<String> {
        let keyed = |line: &[u8]| {
            let record: Record<IgnoredAny> = line
                .starts_with(br#"{"t":"accepted""#)
                .then(|| records::parse(line))??;
            Some((record.key?, record.id))
        };
        if self.keys.is_none() {
            let mut keys = HashMap::new();
            for segment in self.oldest..=self.newest {
                self.scan::<()>(segment, |line| {
                    keys.insert(Hash::of(keyed(line)?.0).0, segment);
                    None
                });
            }
            self.keys = Some(keys);
        }
        let wanted = scoped(session, key);
        let segment = *self.keys.as_ref()?.get(&Hash::of(&wanted).0)?;
        self.scan(segment, |line| {
            keyed(line).filter(|(key, _)| *key == wanted)
        })
        .map(|(_, id)| id)
    }
}
