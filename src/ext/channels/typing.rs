//! The typing indicator while a run works. Nothing depends on it, so its failures are ignored.

use std::time::{Duration, Instant};

use peacrab::queue::RunHandle;

/// Calls `show` once the run has begun, and again before each indicator expires.
/// Returns when the run has ended, and says whether one was shown.
pub fn while_running(run: &RunHandle, lasts: Duration, mut show: impl FnMut()) -> bool {
    let (mut shown, mut wait) = (None::<Instant>, Duration::from_millis(20));
    while !run.events.wait_for_close(wait) {
        wait = Duration::from_secs(1);
        if run.is_claimed() && shown.is_none_or(|at| at.elapsed() >= lasts) {
            shown = Some(Instant::now());
            show();
        }
    }
    shown.is_some()
}
