use std::time::Duration;

/// The files and folders of one skill, and their size. Past either, it is refused.
pub const SKILL_FILES: usize = 2000;
pub const SKILL_BYTES: u64 = 32 << 20;
/// `git clone`. Then it is killed, and nothing is added.
pub const CLONE_WAIT: Duration = Duration::from_secs(300);
