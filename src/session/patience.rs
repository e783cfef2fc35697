//! Waiting for room, for work that nobody would send again: a job, or a delivery.

use std::time::{Duration, Instant};

use super::hub::Hub;
use crate::base::address::SessionKey;
use crate::base::cancel::{Cancel, Stop};
use crate::limits::{ROOM_BACK_OFF, ROOM_WAIT};
use crate::run::request::Work;

pub struct Patience {
    since: Instant,
    pause: Duration,
}

impl Patience {
    pub fn new() -> Patience {
        Patience {
            since: Instant::now(),
            pause: Duration::from_millis(100),
        }
    }

    /// Pauses, and returns whether to try again. The waiting must not keep `session` from being
    /// stopped or deleted, since that is how room is made.
    pub fn wait(&mut self, hub: &Hub, session: &SessionKey, cancel: &Cancel) -> Result<bool, Stop> {
        let until = Instant::now() + self.pause;
        self.pause = (self.pause * 3 / 2).min(ROOM_BACK_OFF);
        while Instant::now() < until {
            if hub.is_closing() {
                return Err(Stop::Shutdown);
            }
            if hub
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

/// For notes, which must not take a model from someone who is waiting for it.
#[cfg(feature = "notes")]
pub fn await_quiet(hub: &Hub, cancel: &Cancel, quiet: Duration) -> Result<(), Stop> {
    let (began, mut stirred, mut endings) = (Instant::now(), Instant::now(), hub.endings());
    while hub.registry().serving
        && stirred.elapsed() < quiet
        && began.elapsed() < crate::limits::NOTES_PATIENCE
    {
        if hub.is_closing() {
            return Err(Stop::Shutdown);
        }
        cancel.stop_after(hub.config().limits.run_seconds.0);
        cancel.sleep(Duration::from_millis(100))?;
        let is_busy = hub
            .all_open()
            .iter()
            .any(|run| !run.session.name.starts_with(crate::run::notes::PREFIX));
        if is_busy || std::mem::replace(&mut endings, hub.endings()) != endings {
            stirred = Instant::now();
        }
    }
    Ok(())
}
