//! Where a session's transcripts lie.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::entry::{Custom, Entry, EntryBody, SessionInfo};
use crate::base::{Code, Digest, Error, Millis, SessionKey, disk, records};
use crate::limits::TITLE_ENTRIES;
use crate::migrate;

/// A readable start and a hash: a key never becomes a path as it is.
fn named(home: &Path, key: &SessionKey, hash: &str) -> PathBuf {
    let plain = |c: char| {
        if c.is_ascii_alphanumeric() {
            c.to_ascii_lowercase()
        } else {
            '-'
        }
    };
    let start: String = key.name.chars().take(24).map(plain).collect();
    let folder = home.join("agents").join(&key.agent).join("sessions");
    folder.join(format!("s-{start}-{hash}.jsonl"))
}

/// The name that format 1 gave this session, and today's.
fn names(home: &Path, key: &SessionKey) -> [PathBuf; 2] {
    [
        migrate::transcript_hash(&key.name),
        Digest::of(&key.name).hex(16),
    ]
    .map(|hash| named(home, key, &hash))
}

/// Two keys can share a name of format 1, so such a file must also say that it is this session's.
fn belongs_to(path: &Path, key: &SessionKey) -> bool {
    path.exists() && identity(path).is_none_or(|found| found.key == *key)
}

/// The transcript of the conversation that goes on. It need not exist yet.
pub fn path_of(home: &Path, key: &SessionKey) -> PathBuf {
    let [old, new] = names(home, key);
    if belongs_to(&old, key) { old } else { new }
}

/// The file beside a transcript that holds the name that its session was given.
pub fn title_path(transcript: &Path) -> PathBuf {
    transcript.with_extension("title")
}

/// When a transcript was archived, if it was.
pub fn archived_at(path: &Path) -> Option<Millis> {
    let (_, mark) = disk::file_name(path)
        .strip_suffix(".jsonl")?
        .split_once('.')?;
    Some(mark.split('-').next()?.parse().unwrap_or(0))
}

/// The transcripts that `/new` has archived, the newest first.
pub fn earlier(home: &Path, key: &SessionKey) -> Vec<PathBuf> {
    let names = names(home, key);
    let stem = |path: &Path| disk::file_name(path).split('.').next().map(str::to_owned);
    let is_archived = |path: &PathBuf| {
        archived_at(path).is_some() && names.iter().any(|name| stem(name) == stem(path))
    };
    let all = disk::entries(names[0].parent().unwrap_or(home));
    let mut own: Vec<_> = all
        .filter(|path| is_archived(path) && belongs_to(path, key))
        .collect();
    own.sort_by_key(|path| archived_at(path).map(|at| -at));
    own
}

pub fn first_entries(file: &File) -> impl Iterator<Item = EntryBody> {
    let lines = records::forwards(file, 0)
        .into_iter()
        .flatten()
        .take(TITLE_ENTRIES)
        .flatten();
    lines.filter_map(|(_, line)| Some(records::parse::<Entry>(&line)?.body))
}

pub fn identity(path: &Path) -> Option<SessionInfo> {
    first_entries(&File::open(path).ok()?).find_map(|body| SessionInfo::from_body(&body))
}

pub fn missing(key: &SessionKey) -> Error {
    Code::NotFound.error(format!(
        "There is no session {key}. `peacrab sessions list` shows those there are."
    ))
}

/// The files of a session: its transcripts, and its title.
pub fn all_of(home: &Path, key: &SessionKey) -> Vec<PathBuf> {
    let live = path_of(home, key);
    [earlier(home, key), vec![title_path(&live), live]].concat()
}
