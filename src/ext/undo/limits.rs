use std::time::Duration;

use peacrab::base::Retention;

/// The runs that can be undone.
pub const UNDO_RETENTION: Retention = Retention {
    files: 500,
    ..Retention::days(30)
};
/// Files and folders under one root. With more, commands cannot be undone there, and their results say so.
pub const FILES: usize = 100_000;
/// A larger file gets a hard link and no copy.
pub const FILE_BYTES: u64 = 16 << 20;
/// The copies of one root's present files, smallest first. Past it, each look copies `FILE_BYTES` more.
pub const CURRENT_BYTES: u64 = 256 << 20;
/// The copies of what runs have changed: at most this, and at least that however full the disk is.
pub const KEPT_BYTES: u64 = 1 << 30;
pub const ALWAYS_KEPT_BYTES: u64 = 64 << 20;
/// How long a root's listing stays in memory, and how long one with too many files is left alone.
pub const IN_MEMORY: Duration = Duration::from_secs(60);
/// Files that a report names, of each kind. It counts the rest.
pub const NAMED_FILES: usize = 20;

/// Of one command's changes, in the server's log. Unpacking an archive must not flood that.
pub const AUDITED_FILES: usize = 1000;
