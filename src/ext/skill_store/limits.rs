use std::time::Duration;

// `skills add`. Past these it is refused.
pub const SKILL_FILES: usize = 2000;
pub const SKILL_BYTES: u64 = 32 << 20;
pub const CLONE_WAIT: Duration = Duration::from_secs(300);
