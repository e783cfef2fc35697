//! The open transcript of one session: loading its end, and appending to it.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::entry::{
    Asking, Compaction, CompactionDetails, Custom, Ending, Entry, EntryBody, SessionInfo, Settings,
};
use super::history::History;
use super::paths::{identity, path_of};
use crate::agent::hook::{self, Change};
use crate::base::{
    Appender, Backwards, Code, FORMAT, Message, Result, SessionKey, Stamp, clock, disk, records,
    reserve, storage, text,
};
use crate::limits::HISTORY_BYTES;
use crate::sys;

pub struct Transcript {
    pub history: History,
    pub path: PathBuf,
    /// The stored size of what is loaded.
    pub bytes: usize,
    /// What loading had to pass over, for the user.
    pub warnings: Vec<String>,
    /// Hooks are told of each entry once it is written.
    pub is_published: bool,
    key: SessionKey,
    workspace: PathBuf,
    file: Option<Appender>,
    /// The file's length when we last knew all of it.
    end: u64,
    /// A failed sync took back entries that `history` still holds.
    stale: bool,
    last_id: Option<String>,
    /// Of the file when it was last closed.
    stamp: Stamp,
}

/// What a run had stored before the process ended.
#[derive(Default)]
pub struct Steps {
    pub messages: Vec<Message>,
    pub ending: Option<Ending>,
    /// Its first open call was waiting for an answer.
    pub is_asking: bool,
}

impl Transcript {
    /// Reads only as far back as the model can see. No file is made until something is appended.
    pub fn load(path: PathBuf, key: &SessionKey, workspace: &Path) -> Result<Transcript> {
        let mut transcript = Transcript::unread(path, key, workspace);
        if transcript.path.exists() {
            transcript.check_identity()?;
            let read = Appender::open(&transcript.path)
                .and_then(|file| transcript.read_tail(file.file(), file.end()).map(|()| file));
            transcript.file = Some(read.map_err(|cause| storage(&transcript.path, cause))?);
        }
        Ok(transcript)
    }

    /// The history as another thread may read it while a worker appends: nothing is repaired.
    pub fn peek(home: &Path, key: &SessionKey) -> History {
        Transcript::as_of(path_of(home, key), key, u64::MAX)
    }

    /// The history as it was when the file had `end` bytes.
    pub fn as_of(path: PathBuf, key: &SessionKey, end: u64) -> History {
        let mut transcript = Transcript::unread(path, key, Path::new(""));
        let _ = File::open(&transcript.path)
            .and_then(|file| transcript.read_tail(&file, end.min(file.metadata()?.len())));
        transcript.history
    }

    fn unread(path: PathBuf, key: &SessionKey, workspace: &Path) -> Transcript {
        Transcript {
            history: History::default(),
            path,
            bytes: 0,
            warnings: Vec::new(),
            is_published: false,
            key: key.clone(),
            workspace: workspace.to_owned(),
            file: None,
            end: 0,
            stale: false,
            last_id: None,
            stamp: None,
        }
    }

    fn check_identity(&self) -> Result<()> {
        let path = self.path.display();
        match identity(&self.path) {
            Some(found) if found.format > FORMAT => Err(Code::Internal.error(format!(
                "{path} was written by a newer peacrab. Upgrade to use it."
            ))),
            Some(found) if found.key != self.key => Err(Code::Internal.error(format!(
                "{path} belongs to another session. Use another key."
            ))),
            _ => Ok(()),
        }
    }

    fn read_tail(&mut self, file: &File, end: u64) -> io::Result<()> {
        self.end = end;
        let mut entries: Vec<Entry> = Vec::new();
        let mut first_kept: Option<String> = None;
        for line in Backwards::new(file, end) {
            let (offset, line) = line?;
            let Some(entry) = records::parse::<Entry>(&line) else {
                if self.warnings.len() < 3 && !line.trim_ascii().is_empty() {
                    self.warnings.push(format!(
                        "Skipped a damaged record at byte {offset} of {}.",
                        self.path.display()
                    ));
                }

                continue;
            };
            if let (None, EntryBody::Compaction(compaction)) = (&first_kept, &entry.body) {
                first_kept = Some(compaction.first_kept_entry_id.clone());
            }
            let reached = first_kept.as_ref() == Some(&entry.id);
            // The first kept record should have come here, so it is the damaged one.
            if !reached
                && first_kept.is_some()
                && entries
                    .last()
                    .is_some_and(|next| next.parent_id == first_kept)
            {
                break;
            }
            if offset > 0 {
                self.last_id.get_or_insert_with(|| entry.id.clone());
            }
            entries.push(entry);
            self.bytes += line.len();
            if self.bytes > HISTORY_BYTES && !reached {
                let size = text::size(HISTORY_BYTES as u64);
                self.warnings.push(format!(
                    "Only the last {size} of this session were loaded; the rest is on disk."
                ));
                entries.push(carried_from(file, offset)?);
                break;
            }
            if reached {
                break;
            }
        }
        entries
            .into_iter()
            .rev()
            .for_each(|entry| self.history.apply(entry.id, entry.body));
        Ok(())
    }

    /// For a closed transcript. False after a failed write, or if another program has changed the file.
    pub fn is_current(&self) -> bool {
        !self.stale && disk::stamp(&self.path) == self.stamp
    }

    /// Whether all that has been appended is safe on the disk.
    pub(crate) fn is_safe(&mut self) -> bool {
        self.sync().is_ok() && !self.stale
    }

    pub(crate) fn is_stored(&self) -> bool {
        self.end > 0
    }

    pub fn length(&self) -> u64 {
        self.end
    }

    pub fn append(&mut self, body: EntryBody) -> Result<()> {
        self.write(sys::random_hex(4), body)
            .map_err(|cause| storage(&self.path, cause))
    }

    pub fn push(&mut self, message: Message) -> Result<()> {
        self.append(EntryBody::Message { message })
    }

    /// `first_kept` is a position in `history.items`.
    pub fn compact(&mut self, mut compaction: Compaction, first_kept: usize) -> Result<()> {
        let id = sys::random_hex(4);
        compaction.first_kept_entry_id = self
            .history
            .items
            .get(first_kept)
            .map_or(&id, |item| &item.id)
            .clone();
        self.write(id, EntryBody::Compaction(compaction))
            .map_err(|cause| storage(&self.path, cause))?;
        self.bytes = self.history.tokens() * 6;
        Ok(())
    }

    fn write(&mut self, id: String, body: EntryBody) -> io::Result<()> {
        // What has been removed or replaced meanwhile is not written to in the dark.
        self.stale |= self
            .file
            .take_if(|file| !file.is_still(&self.path))
            .is_some();
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                reserve::or_spend(|| disk::make_folder(self.path.parent().unwrap_or(&self.path)))?;
                self.file.insert(Appender::open(&self.path)?)
            }
        };
        let timestamp = clock::iso(clock::now());
        let mut lines = Vec::new();
        let mut parent_id = self.last_id.clone();
        if file.end() == 0 {
            records::encode(&header(&timestamp, &self.workspace), &mut lines);
            parent_id = None;
        }
        if parent_id.is_none() {
            let body = SessionInfo {
                key: self.key.clone(),
                format: FORMAT,
            }
            .body();
            let identity = Entry {
                body,
                id: sys::random_hex(4),
                parent_id,
                timestamp: timestamp.clone(),
            };
            records::encode(&identity, &mut lines);
            parent_id = Some(identity.id);
        }
        let entry = Entry {
            body,
            id,
            parent_id,
            timestamp,
        };
        records::encode(&entry, &mut lines);
        file.append(&lines)?;
        self.end = file.end();
        if self.is_published {
            let (session, inode, end) = (&self.key, file.inode(), self.end);
            hook::publish(&Change::Stored {
                session,
                entry: &entry,
                inode,
                end,
            });
        }
        self.bytes += lines.len();
        self.last_id = Some(entry.id.clone());
        self.history.apply(entry.id, entry.body);
        Ok(())
    }

    pub fn sync(&mut self) -> Result<()> {
        let synced = self.file.as_mut().map_or(Ok(()), Appender::sync);
        if synced.is_err() {
            self.stale = true;
            if self.is_published {
                hook::publish(&Change::Session(&self.key, "changed"));
            }
        }
        synced.map_err(|cause| storage(&self.path, cause))
    }

    /// An idle session holds no descriptor.
    pub fn close(&mut self) {
        self.file = None;
        self.stamp = disk::stamp(&self.path);
        self.stale |= self.stamp.map_or(0, |(_, bytes, ..)| bytes) != self.end;
    }

    /// Starts afresh, keeping the old file beside the new one.
    pub fn archive(&mut self) -> Result<()> {
        let archived =
            self.path
                .with_extension(format!("{}-{}.jsonl", clock::now(), sys::random_hex(2)));
        match fs::rename(&self.path, archived).and_then(|()| disk::sync_parent(&self.path)) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                return Err(storage(&self.path, cause));
            }
            _ => {
                let fresh = Transcript::load(self.path.clone(), &self.key, &self.workspace)?;
                *self = Transcript {
                    is_published: self.is_published,
                    ..fresh
                };
            }
        }
        Ok(())
    }

    /// Read from the file, since a compaction may have taken the run's first steps from the history.
    pub(crate) fn steps_of(&self, run_id: &str) -> Result<Steps> {
        let (mut steps, mut asking) = (Steps::default(), None);
        if self.end == 0 {
            return Ok(steps);
        }
        let file = File::open(&self.path).map_err(|cause| storage(&self.path, cause))?;
        for line in Backwards::new(&file, self.end) {
            let (offset, line) = line.map_err(|cause| storage(&self.path, cause))?;
            let Some(Entry { body, .. }) = records::parse(&line) else {
                continue;
            };
            match (Ending::from_body(&body), body) {
                (Some(ending), _) if ending.run_id == run_id => steps.ending = Some(ending),
                (Some(_), _) => break,
                _ if self.end - offset > 2 * HISTORY_BYTES as u64 => break,
                (None, EntryBody::Message { message }) => {
                    let first = matches!(&message, Message::User(user) if user.run_id == run_id);
                    steps.messages.push(message);
                    if first {
                        steps.messages.reverse();
                        steps.is_asking = asking.is_some_and(|own: Asking| own.is_waiting);
                        return Ok(steps);
                    }
                }
                (None, body) if steps.messages.is_empty() => {
                    asking = asking.or(Asking::from_body(&body));
                }
                _ => {}
            }
        }
        Ok(Steps {
            messages: Vec::new(),
            ..steps
        })
    }
}

/// Stands for all before `end`, which is too much to load: the latest settings, and the latest summary.
fn carried_from(file: &File, end: u64) -> io::Result<Entry> {
    let mut outside_from = None;
    let (mut settings, mut summary) = (None, String::new());
    for line in Backwards::new(file, end) {
        let (_, line) = line?;
        if line.starts_with(br#"{"type":"message""#) {
            continue;
        }
        match records::parse::<Entry>(&line).map(|entry| entry.body) {
            Some(EntryBody::Compaction(compaction)) => {
                outside_from = compaction.details.outside_from;
                (settings, summary) = (
                    settings.or(Some(compaction.details.settings)),
                    compaction.summary + "\n",
                );
                break;
            }
            Some(other) if settings.is_none() => settings = Settings::from_body(&other),
            _ => {}
        }
    }
    let details = CompactionDetails {
        settings: settings.unwrap_or_default(),
        outside_from,
        ..CompactionDetails::default()
    };
    let compaction = Compaction {
        summary: summary + "[Older messages are left out.]",
        details,
        ..Compaction::default()
    };
    Ok(Entry {
        body: EntryBody::Compaction(compaction),
        id: String::new(),
        parent_id: None,
        timestamp: String::new(),
    })
}

fn header(timestamp: &str, workspace: &Path) -> impl serde::Serialize {
    #[derive(serde::Serialize)]
    struct Header {
        r#type: &'static str,
        version: u32,
        id: String,
        timestamp: String,
        cwd: String,
    }
    let hex = sys::random_hex;
    let (time, variant) = (hex(2), hex(2));
    let id = format!(
        "{}-{}-4{}-8{}-{}",
        hex(4),
        hex(2),
        text::head(&time, 3),
        text::head(&variant, 3),
        hex(6)
    );
    // pi reads only the first 512 bytes to recognise a session.
    let cwd = text::head(&workspace.to_string_lossy(), 300).to_owned();
    Header {
        r#type: "session",
        version: 3,
        id,
        timestamp: timestamp.to_owned(),
        cwd,
    }
}
