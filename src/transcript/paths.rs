//! Where a session's transcripts lie.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::entry::{Custom, Entry, EntryBody, Identity};
use crate::base::address::SessionKey;
use crate::base::hash::{Digest, released_hash};
use crate::storage::{disk, records};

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
    [released_hash(&key.name), Digest::of(&key.name).hex(16)].map(|hash| named(home, key, &hash))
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

/// The transcripts that `/new` has set aside.
pub fn earlier(home: &Path, key: &SessionKey) -> Vec<PathBuf> {
    let names = names(home, key);
    let stem = |path: &Path| disk::file_name(path).split('.').next().map(str::to_owned);
    let is_set_aside =
        |path: &PathBuf| !names.contains(path) && names.iter().any(|name| stem(name) == stem(path));
    let all = disk::entries(names[0].parent().unwrap_or(home));
    all.filter(is_set_aside)
        .filter(|path| belongs_to(path, key))
        .collect()
}

pub fn first_entries(file: &File) -> impl Iterator<Item = EntryBody> {
    let lines = records::forwards(file, 0)
        .into_iter()
        .flatten()
        .take(6)
        .flatten();
    lines.filter_map(|(_, line)| Some(records::parse::<Entry>(&line)?.body))
}

pub fn identity(path: &Path) -> Option<Identity> {
    first_entries(&File::open(path).ok()?).find_map(|body| Identity::from_body(&body))
}
