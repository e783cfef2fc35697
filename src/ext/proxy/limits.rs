//! The proxy's bounds.

use std::time::Duration;

/// Open at once, for one command and for all. Then a further one is closed.
pub const CONNECTIONS_OF_ONE: usize = 64;
pub const CONNECTIONS: usize = 256;
/// A request's head. Then 400.
pub const HEAD_BYTES: usize = 32 << 10;
pub const HEADERS: usize = 100;
/// For each read of a request's head, of a body that is held, or of another proxy's answer, and for each
/// write to a host. Then it is closed.
pub const READ_WAIT: Duration = Duration::from_secs(60);
/// A body that is held whole: for a service, or for an `https` address that we must fetch ourselves. Then 413.
pub const BODY_BYTES: usize = 8 << 20;
/// For all of such an `https` request.
pub const FETCH_WAIT: Duration = Duration::from_secs(3600);
