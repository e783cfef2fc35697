//! The one rule by which stored files expire.

use std::fs;
use std::path::PathBuf;

use super::clock::{self, DAY};

/// Past any of these, the oldest files are deleted.
pub struct Retention {
    pub days: i64,
    /// The newest file is spared for its size.
    pub bytes: u64,
    pub files: usize,
}

impl Retention {
    pub const fn days(days: i64) -> Retention {
        Retention {
            days,
            bytes: u64::MAX,
            files: usize::MAX,
        }
    }

    pub fn apply(&self, paths: impl Iterator<Item = PathBuf>) {
        let described = |path: PathBuf| {
            let stats = path.metadata().ok()?;
            Some((
                stats.modified().ok()?,
                clock::modified(&stats),
                stats.len(),
                path,
            ))
        };
        let mut files: Vec<_> = paths.filter_map(described).collect();
        files.sort_unstable();
        let mut total = 0;
        for (newer, (_, modified, bytes, path)) in files.into_iter().rev().enumerate() {
            let is_surplus = newer >= self.files || (newer > 0 && total + bytes > self.bytes);
            if is_surplus || clock::now() - modified > self.days * DAY {
                let _ = fs::remove_file(path);
            }
            // A file takes at least one block.
            total += bytes.max(4096);
        }
    }
}
