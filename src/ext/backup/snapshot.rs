//! A snapshot of the files that must agree with each other, as they all were at one instant.
//!
//! That is what a crash at that instant would have left, and a server recovers from a crash with no
//! message lost and no finished run repeated. No order of copying gives as much: a journal that is older
//! than the outbox sends a reply twice, and one that is newer loses it.
//!
//! The server is not held up. These files only grow, or are replaced whole, so an open descriptor and a
//! length keep a file's content. If two scans in a row see the same files at the same lengths, all were
//! so at the instant between the scans.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use peacrab::base::{Code, Result, disk, storage};
use peacrab::sys;

use super::limits::{BACKUP_DESCRIPTORS, BACKUP_WAIT};

pub struct Pinned {
    /// `None` for a transcript that `/new` has set aside. Those never change, and there may be many.
    pub file: Option<File>,
    pub stats: Metadata,
}

/// By their paths.
pub type Pins = BTreeMap<PathBuf, Pinned>;

const FOLDERS: [&str; 5] = ["journal", "agents", "scratch", "outbox", "processes"];
const FILE_STARTS: [&str; 6] = [
    "jobs.json",
    "firings.jsonl",
    "removed-job-",
    "heartbeat.json",
    "people.json",
    "channel-",
];

/// Whether the file at this path in the home is one of those that must agree.
pub fn covers(within: &Path) -> bool {
    let name = disk::file_name(within);
    if FOLDERS.iter().any(|folder| within.starts_with(folder)) {
        // A command that keeps printing would never let two scans agree, and nothing depends on its output.
        return !name.starts_with("output-") && !disk::is_unfinished(within);
    }
    within == Path::new(name) && FILE_STARTS.iter().any(|start| name.starts_with(start))
}

pub fn take(home: &Path) -> Result<Pins> {
    sys::raise_descriptor_limit(BACKUP_DESCRIPTORS);
    let deadline = Instant::now() + BACKUP_WAIT;
    let mut pins = Pins::new();
    loop {
        match scan(home, &mut pins) {
            Ok(true) => return Ok(pins),
            Ok(false) => {}
            // A file was removed during the scan, which is a change like any other.
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) if cause.raw_os_error() == Some(libc::EMFILE) => {
                return Err(Code::Busy.error(
                    "The home has more conversations than this process may open. Raise `ulimit -Hn`.",
                ));
            }
            Err(cause) => return Err(storage(home, cause)),
        }
        if Instant::now() >= deadline {
            return Err(Code::Busy.error(format!(
                "The server wrote without a pause for {BACKUP_WAIT:?}. Try again when it is less busy."
            )));
        }
    }
}

/// Brings `pins` up to date, and says whether they were so already.
fn scan(home: &Path, pins: &mut Pins) -> io::Result<bool> {
    let mut before = std::mem::take(pins);
    let mut is_same = true;
    let mut folders = vec![home.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            let (path, kind) = (entry.path(), entry.file_type()?);
            if !path.strip_prefix(home).is_ok_and(covers) {
                continue;
            }
            if kind.is_dir() {
                folders.push(path);
            } else if kind.is_file() {
                let stats = entry.metadata()?;
                let held = before.remove(&path);
                let pinned = match held.filter(|held| held.stats.ino() == stats.ino()) {
                    Some(held) => {
                        is_same &= held.stats.len() == stats.len();
                        Pinned { stats, ..held }
                    }
                    None => {
                        is_same = false;
                        pin(&path, stats)?
                    }
                };
                pins.insert(path, pinned);
            }
        }
    }
    Ok(is_same && before.is_empty())
}

fn pin(path: &Path, stats: Metadata) -> io::Result<Pinned> {
    let name = disk::file_name(path);
    if name.starts_with("s-") && name.matches('.').count() > 1 {
        return Ok(Pinned { file: None, stats });
    }
    // The name may lead to another file by now, and it is the open one that will be copied.
    let file = File::open(path)?;
    Ok(Pinned {
        stats: file.metadata()?,
        file: Some(file),
    })
}
