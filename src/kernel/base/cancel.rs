//! Stopping a run. Every wait inside a run goes through its `Cancel`, which also holds its deadline.

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded, never, select_biased};

use super::error::{Code, Error, exhausted};
use super::threads::{lock, spawn};
use crate::limits::FOREVER;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    Aborted,
    TimedOut,
    /// The process is leaving. The run gets no ending, and goes on at the next start.
    Shutdown,
}

/// Why work ends early.
pub enum Halt {
    Failed(Error),
    Stopped(Stop),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Halt {
        Halt::Failed(error)
    }
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Halt {
        Halt::Stopped(stop)
    }
}

pub struct Cancel {
    reason: OnceLock<Stop>,
    deadline: Mutex<Option<Instant>>,
    /// Never used to send: dropping it wakes every waiter at once.
    alive: Mutex<Option<Sender<()>>>,
    woken: Receiver<()>,
}

impl Default for Cancel {
    fn default() -> Cancel {
        let (alive, woken) = bounded(0);
        Cancel {
            reason: OnceLock::new(),
            deadline: Mutex::default(),
            alive: Mutex::new(Some(alive)),
            woken,
        }
    }
}

impl Cancel {
    pub fn stop(&self, reason: Stop) {
        let _ = self.reason.set(reason);
        lock(&self.alive).take();
    }

    pub fn stop_after(&self, time: Duration) {
        *lock(&self.deadline) = Some(Instant::now() + time);
    }

    pub fn check(&self) -> Result<(), Stop> {
        if lock(&self.deadline).is_some_and(|deadline| Instant::now() >= deadline) {
            self.stop(Stop::TimedOut);
        }
        self.reason.get().map_or(Ok(()), |&reason| Err(reason))
    }

    /// The next value, or `None` if there is none within `wait` or the sender is gone.
    pub fn recv<T>(&self, from: &Receiver<T>, wait: Duration) -> Result<Option<T>, Stop> {
        let left =
            lock(&self.deadline).map_or(wait, |end| end.saturating_duration_since(Instant::now()));
        let value = select_biased! {
            recv(self.woken) -> _ => None,
            recv(from) -> value => value.ok(),
            default(wait.min(left)) => None,
        };
        self.check().map(|()| value)
    }

    pub fn sleep(&self, time: Duration) -> Result<(), Stop> {
        self.recv(&never::<()>(), time).map(drop)
    }

    /// Runs work that cannot be interrupted, such as a name lookup, on a thread that can be left behind.
    /// The work must end by itself.
    pub fn detach<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Halt> {
        let (done, result) = bounded(1);
        spawn("detached", move || drop(done.send(work()))).map_err(exhausted)?;
        let value = self.recv(&result, FOREVER)?;
        Ok(value.ok_or_else(|| Code::Internal.error("The work ended without a result."))?)
    }
}
