//! Stopping a run. Every wait inside a run goes through its `Cancel`, which also holds its deadline.

use std::io;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded, never, select_biased};

use crate::threads::{lock, spawn};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    Aborted,
    TimedOut,
    /// The process is leaving. The run gets no ending, and goes on at the next start.
    Shutdown,
}

pub struct Cancel {
    reason: OnceLock<Stop>,
    deadline: OnceLock<Instant>,
    /// Never used to send: dropping it wakes every waiter at once.
    alive: Mutex<Option<Sender<()>>>,
    woken: Receiver<()>,
}

impl Default for Cancel {
    fn default() -> Cancel {
        let (alive, woken) = bounded(0);
        Cancel {
            reason: OnceLock::new(),
            deadline: OnceLock::new(),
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
        let _ = self.deadline.set(Instant::now() + time);
    }

    pub fn check(&self) -> Result<(), Stop> {
        if self
            .deadline
            .get()
            .is_some_and(|&deadline| Instant::now() >= deadline)
        {
            self.stop(Stop::TimedOut);
        }
        self.reason.get().map_or(Ok(()), |&reason| Err(reason))
    }

    /// The next value, or `None` if there is none within `wait` or the sender is gone.
    pub fn recv<T>(&self, from: &Receiver<T>, wait: Duration) -> Result<Option<T>, Stop> {
        let left = self
            .deadline
            .get()
            .map_or(wait, |end| end.saturating_duration_since(Instant::now()));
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
    ) -> Result<io::Result<T>, Stop> {
        let (done, result) = bounded(1);
        if let Err(cause) = spawn("detached", move || drop(done.send(work()))) {
            return Ok(Err(cause));
        }
        let value = self.recv(&result, Duration::from_secs(86_400))?;
        Ok(value.ok_or_else(|| io::Error::other("the work ended without a result")))
    }
}
