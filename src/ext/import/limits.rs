use std::time::Duration;

use peacrab::limits::MIB;

// `peacrab import`. What is past one of these is named in the report.
/// One file of settings, or one conversation, which from a database counts twice.
pub const IMPORT_FILE_BYTES: usize = 256 * MIB;
/// Files and folders in one workspace.
pub const IMPORT_ENTRIES: usize = 1_000_000;
/// Levels of `$include`, as in OpenClaw, and files in all.
pub const IMPORT_INCLUDE_DEPTH: usize = 10;
pub const IMPORT_INCLUDES: usize = 1000;
/// Copies of a database that changes each time.
pub const IMPORT_COPY_TRIES: usize = 10;
/// One call of sqlite3, zstd or Python.
pub const IMPORT_HELPER_WAIT: Duration = Duration::from_secs(600);
/// The names in one line of the report. Then the list is cut.
pub const IMPORT_LISTED_BYTES: usize = 2000;
/// Instructions that would be cut in a window of this size are pointed out.
pub const IMPORT_SMALL_WINDOW: usize = 8192;
