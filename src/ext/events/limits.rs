use std::time::Duration;

use peacrab::limits::KIB;

/// The events of all sessions. A reader that is further behind, or was away for longer, gets a `sync`.
pub const BOARD_BYTES: usize = 256 * KIB;
pub const BOARD_LINGER: Duration = Duration::from_secs(300);
