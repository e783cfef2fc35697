use std::time::Duration;

use peacrab::limits::KIB;

/// The events of all sessions that are held. A reader that is further behind gets a `sync`.
pub const BUS_BYTES: usize = 256 * KIB;
/// How long events are held after the last reader has left. One that comes back later gets a `sync`.
pub const BUS_LINGER: Duration = Duration::from_secs(300);
