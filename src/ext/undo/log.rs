//! One run's log: a line that says whose it is, and then a line for each change.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use peacrab::base::{Appender, Backwards, Digest, Millis, SessionKey, disk, records};
use peacrab::limits::DOCUMENT_BYTES;
use peacrab::sandbox::{Grant, PathPolicy, STEERING};
use serde::{Deserialize, Serialize};

use super::limits::UNDO_RETENTION;

/// A log gets this extension once it has been undone.
pub const UNDONE: &str = "undone";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub run_id: String,
    pub session: SessionKey,
    /// The session keeps no conversation.
    #[serde(rename = "isScratch")]
    pub is_ephemeral: bool,
    pub grant: Grant,
    pub at: Millis,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LogEntry {
    /// Noted before the file is changed, so the change may not have happened.
    Change {
        path: PathBuf,
        was: FileState,
        becomes: FileState,
        copy: Backup,
    },
    /// A call whose effects are not known, as people are shown it.
    Command(String),
    /// The run of the `/undo` that has chosen this log.
    UndoneBy(String),
}

/// A file's length and the digest of its last 2 MiB. `None` if there is no such file.
pub type FileState = Option<(u64, String)>;

/// What it takes to put a file back as it was.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Backup {
    /// It is new, or has only grown.
    NotNeeded,
    Base64(String),
    TooLarge,
    /// Another run changed it during the same command, so whose change is which cannot be told.
    Contested,
}

pub fn state_of(length: u64, end: &[u8]) -> FileState {
    Some((
        length,
        Digest::of(&end[end.len().saturating_sub(DOCUMENT_BYTES)..]).hex(16),
    ))
}

/// A file's length and its last 2 MiB, if there is such a file.
pub type FileEnd = Option<(u64, Vec<u8>)>;

pub fn state(file: &FileEnd) -> FileState {
    file.as_ref()
        .and_then(|(length, end)| state_of(*length, end))
}

pub fn end_of(paths: &PathPolicy, path: &Path) -> io::Result<FileEnd> {
    let mut file = match paths.find(path).and_then(|found| found.open()) {
        Err(cause) if cause.kind() == ErrorKind::NotFound && !path.is_symlink() => return Ok(None),
        opened => opened?,
    };
    let (length, mut end) = (file.metadata()?.len(), Vec::new());
    file.seek(SeekFrom::Start(
        length.saturating_sub(DOCUMENT_BYTES as u64),
    ))?;
    file.take(DOCUMENT_BYTES as u64).read_to_end(&mut end)?;
    Ok(Some((length, end)))
}

pub fn is_instruction_file(path: &Path) -> bool {
    STEERING
        .iter()
        .any(|name| disk::file_name(path).eq_ignore_ascii_case(name))
}

pub fn folder(home: &Path) -> PathBuf {
    home.join("undo")
}

/// It is the first line, unless a power cut has spoilt that.
pub fn authorship(log: &Path) -> Option<Header> {
    let file = File::open(log).ok()?;
    let mut lines = records::forwards(&file, 0).ok()?.map_while(Result::ok);
    lines.find_map(|(_, line)| records::parse(&line))
}

pub fn mark_undone_by(log: &Path, run_id: &str) -> io::Result<()> {
    let (mut file, mut line) = (Appender::open(log)?, Vec::new());
    records::encode(&LogEntry::UndoneBy(run_id.to_owned()), &mut line);
    file.append(&line).and_then(|()| file.sync())
}

pub fn undone_by(log: &Path) -> Option<String> {
    let file = File::open(log).ok()?;
    let mut lines = Backwards::new(&file, file.metadata().ok()?.len());
    match records::parse(&lines.next()?.ok()?.1)? {
        LogEntry::UndoneBy(run_id) => Some(run_id),
        _ => None,
    }
}

/// Each log with its size, the newest first.
pub fn all(home: &Path) -> Vec<(PathBuf, fs::Metadata)> {
    let mut logs: Vec<_> = disk::entries(&folder(home))
        .filter_map(|path| path.metadata().ok().map(|stats| (path, stats)))
        .collect();
    logs.sort_by_key(|(_, stats)| std::cmp::Reverse(stats.modified().ok()));
    logs
}

pub fn sweep(home: &Path) {
    UNDO_RETENTION.apply(disk::entries(&folder(home)));
}
