use std::time::Duration;

use peacrab::limits::KIB;

/// The events of all sessions. A reader that is further behind, or was away for longer, gets a `sync`.
pub const BUS_BYTES: usize = 256 * KIB;
pub const BUS_LINGER: Duration = Duration::from_secs(300);
