use std::time::Duration;

use peacrab::limits::MIB;

/// One file of settings, or one conversation, which from a database counts twice. A larger one is not
/// read, and is named.
pub const IMPORT_FILE_BYTES: usize = 256 * MIB;
/// Files and folders in one workspace. Further ones are not copied, and the report says so.
pub const IMPORT_ENTRIES: usize = 1_000_000;
/// Levels of `$include`, as in OpenClaw, and files in all. Then the import is refused.
pub const IMPORT_INCLUDE_DEPTH: usize = 10;
pub const IMPORT_INCLUDES: usize = 1000;
/// Copies of a database that changes each time. Then the import fails, and says to stop OpenClaw.
pub const IMPORT_COPY_TRIES: usize = 10;
/// One call of sqlite3, zstd or Python. Then it is killed, and the next program is tried.
pub const IMPORT_HELPER_WAIT: Duration = Duration::from_secs(600);
/// The names in one line of the report. Then the list is cut.
pub const IMPORT_LISTED_BYTES: usize = 2000;
/// Instructions that would be cut in a window of this size are pointed out.
pub const IMPORT_SMALL_WINDOW: usize = 8192;
