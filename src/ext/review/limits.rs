//! The bounds of a review.

use std::time::Duration;

/// A larger file among the skills is not copied, nor any past `COPIED_BYTES` at once. A change to it is
/// still seen, and cannot be taken back.
pub const FILE_BYTES: u64 = 16 << 20;
pub const COPIED_BYTES: u64 = 128 << 20;
/// Files among the skills. Then a call that follows outside text is refused.
pub const FILES: usize = 100_000;
/// How long a change in the background waits before it is asked about again.
pub const ASK_AGAIN: Duration = Duration::from_secs(3600);
/// How long a change in the background must have been still before it is asked about.
pub const STILL: Duration = Duration::from_secs(1);
/// A snapshot that holds nothing back. Then it is deleted.
pub const SNAPSHOT_LASTS: Duration = Duration::from_secs(1800);
/// Files that are known to hold outside text. Then the oldest are forgotten.
pub const MARKS: usize = 2000;
/// With more new files than this, a command marks their folders instead.
pub const MARKS_AT_ONCE: usize = 100;
/// The files that are looked at for a command's writes. Deeper ones are not marked.
pub const MARK_SEARCH: usize = 20_000;

/// Of the files of one change that is taken back, so many are stored.
pub const KEPT_FILES: usize = 200;
