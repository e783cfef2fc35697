//! Keeping `undo/` within its bounds.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use peacrab::base::disk;
use peacrab::sys;

use super::limits::{ALWAYS_KEPT_BYTES, FILE_BYTES, KEPT_BYTES, UNDO_RETENTION};
use super::log::{self, LogEntry};
use super::roots;
use super::tracker::Tracker;
use crate::ext::snapshots::{Copies, Tree};

/// Deletes the logs that have expired, and then the copies, if there may be any to delete.
pub fn all(tracker: &mut Tracker) {
    let home = tracker.home();
    let logs = || disk::entries(&log::folder(home)).filter(|path| path.is_file());
    let before = logs().count();
    UNDO_RETENTION.apply(logs());
    // A large file that was deleted by hand still takes its room.
    let is_orphan = |path: PathBuf| {
        Copies::is_link(disk::file_name(&path))
            && path.metadata().is_ok_and(|stats| stats.nlink() == 1)
    };
    if tracker.unswept_bytes > 0
        || logs().count() < before
        || disk::entries(&roots::copies(home).folder).any(is_orphan)
    {
        copies(tracker);
    }
}

pub fn copies(tracker: &mut Tracker) {
    tracker.unswept_bytes = 0;
    tracker.unload();
    current(tracker.home(), &tracker.watched());
    kept(tracker.home());
}

/// Forgets the files that are no longer as they were listed, unless a running command may have changed them.
fn current(home: &Path, watched: &[PathBuf]) {
    let mut needed = HashSet::new();
    for listing in
        disk::entries(&roots::folder(home)).filter(|path| disk::file_name(path).ends_with(".jsonl"))
    {
        let mut tree = Tree::load(&listing).unwrap_or_default();
        let count = tree.0.len();
        if tree
            .0
            .keys()
            .next()
            .is_some_and(|root| !watched.contains(&root.under(home)))
        {
            tree.0.retain(|path, node| {
                node.copy().is_none()
                    || path
                        .under(home)
                        .symlink_metadata()
                        .is_ok_and(|stats| node.fits(&stats))
            });
        }
        if tree.0.len() < count && tree.store(&listing).is_err() {
            let _ = fs::remove_file(listing);
        }
        needed.extend(
            tree.0
                .values()
                .filter_map(|node| node.copy().map(str::to_owned)),
        );
    }
    roots::copies(home).retain(&needed.iter().map(String::as_str).collect());
}

/// The newest runs' copies stay, up to half of the room that there would be without any.
fn kept(home: &Path) {
    let copies = log::copies(home);
    // One that has another name takes no room of its own.
    let bytes = |path: PathBuf| {
        path.metadata()
            .map_or(0, |stats| if stats.nlink() == 1 { stats.len() } else { 0 })
    };
    let room = (disk::entries(&copies.folder).map(bytes).sum::<u64>()
        + sys::free_disk_bytes(home).unwrap_or(0))
        / 2;
    let (mut needed, mut total, mut copied) = (HashSet::new(), 0, 0);
    for (path, _) in log::all(home) {
        let Ok(entries) = log::entries(&path) else {
            return;
        };
        for entry in entries {
            let LogEntry::Changed(change) = entry else {
                continue;
            };
            let Some(name) = change
                .before
                .as_ref()
                .and_then(|node| node.copy())
                .filter(|name| !needed.contains(*name))
            else {
                continue;
            };
            let size = bytes(copies.folder.join(name));
            let is_copy = !Copies::is_link(name);
            let most = if is_copy && size <= FILE_BYTES {
                room.max(ALWAYS_KEPT_BYTES)
            } else {
                room
            };
            if size == 0 || (total + size <= most && (!is_copy || copied + size <= KEPT_BYTES)) {
                total += size;
                copied += if is_copy { size } else { 0 };
                needed.insert(name.to_owned());
            }
        }
    }
    copies.retain(&needed.iter().map(String::as_str).collect());
}
