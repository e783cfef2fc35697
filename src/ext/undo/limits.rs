use std::time::Duration;

/// The copies of one run. Then further files are changed without one.
pub const UNDO_RUN_BYTES: u64 = 16 << 20;
/// All copies, and the runs that they are of. Then the oldest are deleted, as they are after `UNDO_LASTS`.
pub const UNDO_BYTES: u64 = 64 << 20;
pub const UNDO_RUNS: usize = 500;
pub const UNDO_LASTS: Duration = Duration::from_secs(30 * 86_400);
