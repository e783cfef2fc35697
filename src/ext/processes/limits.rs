//! The bounds of commands in the background.

use std::time::Duration;

use peacrab::config::{Checked, Config, Document, Section, require};
use peacrab::limits::Seconds;

pub struct ProcessLimits {
    /// `limits.processes`. Then another is refused.
    pub processes: usize,
    /// `limits.backgroundSeconds`, for one of them. Then it is killed, and reported.
    pub time: Duration,
}

impl ProcessLimits {
    pub fn of(config: &Config) -> &ProcessLimits {
        config.section()
    }
}

pub const SECTION: Section = Section {
    keys: &["limits.processes", "limits.backgroundSeconds"],
    read,
    check: |_| Ok(()),
};

fn read(document: &Document, config: &mut Config) -> Checked {
    let processes = document.get_or("limits.processes", 16)?;
    let Seconds(time) = document.get_or(
        "limits.backgroundSeconds",
        Seconds(Duration::from_secs(86_400)),
    )?;
    config.set_section(ProcessLimits { processes, time });
    require(
        processes <= 1000,
        "limits.processes",
        "must be from 0 to 1000",
    )
}

/// Two files of this size hold the newest output. Then the older is deleted.
pub const PROCESS_LOG_BYTES: u64 = 1 << 20;
/// All that is written to one. Then more is refused.
pub const PROCESS_INPUT_BYTES: u64 = 1 << 20;
/// The end of its output that goes into its report.
pub const PROCESS_TAIL_BYTES: u64 = 2000;
/// The end of its output that the API gives.
pub const PROCESS_SHOWN_BYTES: u64 = 64 << 10;
/// The longest that `poll` waits. A longer wait is refused.
pub const PROCESS_POLL_WAIT: Duration = Duration::from_secs(30);
/// What a command leaves gets this long to end by itself. Then it is adopted.
pub const PROCESS_LINGER: Duration = Duration::from_millis(150);
/// Between SIGTERM and SIGKILL.
pub const PROCESS_GRACE: Duration = Duration::from_secs(2);
/// Those that have ended and been reported. Then the oldest is deleted.
pub const ENDED_PROCESSES: usize = 16;
