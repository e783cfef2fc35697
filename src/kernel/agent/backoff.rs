//! Waiting for room, for work that nobody would send again, such as a background run or a delivery.

use std::time::{Duration, Instant};

use super::hub::Hub;
use crate::base::{Cancel, SessionKey, Stop};
use crate::limits::{ROOM_BACK_OFF, ROOM_WAIT};
use crate::queue::Work;

pub struct Backoff {
    since: Instant,
    pause: Duration,
}

impl Default for Backoff {
    fn default() -> Backoff {
        Backoff {
            since: Instant::now(),
            pause: Duration::from_millis(100),
        }
    }
}

impl Backoff {
    /// Pauses, and returns whether to try again. The waiting must not keep `session` from being
    /// stopped or deleted, since that is how room is made.
    pub fn wait(&mut self, hub: &Hub, session: &SessionKey, cancel: &Cancel) -> Result<bool, Stop> {
        let until = Instant::now() + self.pause;
        self.pause = (self.pause * 3 / 2).min(ROOM_BACK_OFF);
        while Instant::now() < until {
            if hub.queue.is_closing() {
                return Err(Stop::Shutdown);
            }
            if hub
                .queue
                .open_runs(session)
                .iter()
                .any(|run| run.work == Work::Delete)
            {
                return Ok(false);
            }
            // This time is not the run's own.
            cancel.stop_after(hub.config().limits.run_seconds.0);
            cancel.sleep(Duration::from_millis(100))?;
        }
        Ok(self.since.elapsed() < ROOM_WAIT)
    }
}
