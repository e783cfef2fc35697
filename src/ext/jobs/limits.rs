use std::time::Duration;

use peacrab::limits::KIB;

/// The record of jobs' firings. Then it is written anew, with the last of each.
pub const FIRINGS_BYTES: u64 = 512 << 10;

/// All jobs together. Then adding one is refused.
pub const JOBS: usize = 200;
/// A job's message with its check. Then the job is refused; `HEARTBEAT.md` is cut to this.
pub const JOB_BYTES: usize = 8 * KIB;
/// A cron expression. Then it is refused.
pub const CRON_BYTES: usize = KIB;
/// A time or a repetition in words. Then it is refused.
pub const WORDING_BYTES: usize = 120;
/// The command of a `run` job. Then it is killed, and reported.
pub const COMMAND_TIME: Duration = Duration::from_secs(12 * 3600);
/// The earlier firings that a job keeps, and how much of what it last said. Then the rest is forgotten.
pub const JOB_HISTORY: usize = 10;
pub const JOB_TOLD_BYTES: usize = 500;
/// What a check printed. Then it is cut, with a reference to the rest. Of a `run` job, the end is kept.
pub const CHECK_BYTES: usize = 2000;

/// The jobs of one member or guest, and their shortest interval. Past these, adding one is refused.
pub const NON_OWNER_JOBS: usize = 20;
pub const NON_OWNER_JOB_INTERVAL: Duration = Duration::from_secs(60);

/// The wall clock may be set while we sleep, so with jobs waiting it is read at least this often.
pub const CLOCK_CHECK_EVERY: Duration = Duration::from_secs(30);
/// One-time jobs that have fired stay listed, up to this many. Then the oldest are dropped.
pub const FINISHED_JOBS: usize = 20;

/// A firing that comes later than this says so.
pub const LATE: Duration = Duration::from_secs(300);
