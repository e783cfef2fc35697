use std::time::Duration;

/// The entries of a workspace among which Markdown files are looked for. Then the list says that it is cut.
pub const LISTED_FILES: usize = 20_000;
/// `doctor`, started from the page. Then it is killed.
pub const DOCTOR_WAIT: Duration = Duration::from_secs(600);
/// Free disk space. Below this, the disk is reported as nearly full.
pub const LOW_DISK_BYTES: u64 = 50 << 20;
