//! Noticing that files have changed, by their metadata alone.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::base::clock;

/// Inode, size, and the time of the last change of any kind. `None` for what does not exist.
type Stamp = Option<(u64, u64, i64, i64)>;

#[derive(Default)]
pub struct Watch {
    stamps: Vec<(PathBuf, Stamp)>,
    /// A file changed so recently that a second change could get the same time.
    unsettled: bool,
}

fn stamp(path: &Path) -> Stamp {
    path.metadata()
        .ok()
        .map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

impl Watch {
    /// Call before reading `path`.
    pub fn add(&mut self, path: &Path) {
        let stamp = stamp(path);
        if let Some((.., seconds, nanos)) = stamp {
            self.unsettled |= (clock::now() - (seconds * 1000 + nanos / 1_000_000)).abs() < 12;
        }
        self.stamps.push((path.to_owned(), stamp));
    }

    pub fn changed(&self) -> bool {
        self.unsettled || self.stamps.iter().any(|(path, seen)| stamp(path) != *seen)
    }
}
