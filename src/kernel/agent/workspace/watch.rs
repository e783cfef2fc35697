//! Noticing that files have changed, by their metadata alone.

use std::path::{Path, PathBuf};

use crate::base::{Stamp, clock, stamp};

#[derive(Default)]
pub struct Watch {
    stamps: Vec<(PathBuf, Stamp)>,
    /// A file changed so recently that a second change could get the same time.
    unsettled: bool,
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

    /// What is being read can change without any file that is watched.
    pub fn unsettle(&mut self) {
        self.unsettled = true;
    }

    pub fn changed(&self) -> bool {
        self.unsettled || self.stamps.iter().any(|(path, seen)| stamp(path) != *seen)
    }
}
