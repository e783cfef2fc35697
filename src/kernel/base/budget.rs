//! The budget for request bodies and histories, which are the only large things held in memory.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded};

use super::cancel::{Cancel, Stop};
use super::threads;
use crate::limits::{THREAD_BYTES, UNCOUNTED_THREADS};

pub struct Budget {
    limit: usize,
    used: AtomicUsize,
    evict: Sender<()>,
    /// Idle workers listen here. The one that receives a value retires, freeing its history.
    pub evictions: Receiver<()>,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Budget> {
        let (evict, evictions) = bounded(0);
        Arc::new(Budget {
            limit,
            used: AtomicUsize::new(0),
            evict,
            evictions,
        })
    }

    pub fn used(&self) -> usize {
        self.used.load(SeqCst)
    }

    /// Running runs have grown past the budget.
    pub(crate) fn is_overdrawn(&self) -> bool {
        self.used() > self.room()
    }

    /// The limit, less what a crowd of threads takes in stacks and in the kernel, down to half.
    fn room(&self) -> usize {
        let crowd = threads::alive().saturating_sub(UNCOUNTED_THREADS);
        self.limit - (crowd * THREAD_BYTES).min(self.limit / 2)
    }

    pub fn lease(self: &Arc<Budget>) -> Lease {
        Lease {
            memory: Arc::clone(self),
            bytes: 0,
        }
    }
}

pub struct Lease {
    memory: Arc<Budget>,
    bytes: usize,
}

impl Lease {
    pub fn bytes(&self) -> usize {
        self.bytes
    }
    /// A need above the whole budget counts as the whole budget, so that it can be met alone.
    pub fn try_resize(&mut self, bytes: usize) -> bool {
        let limit = self.memory.room();
        let (held, bytes) = (self.bytes, bytes.min(limit));
        let resized =
            |used: usize| Some(used - held + bytes).filter(|&used| bytes <= held || used <= limit);
        let granted = self
            .memory
            .used
            .fetch_update(SeqCst, SeqCst, resized)
            .is_ok();
        if granted {
            self.bytes = bytes;
        }
        granted
    }

    /// Waits for room. The caller should hold nothing meanwhile, or two waiters could block each other.
    pub fn wait_for(&mut self, bytes: usize, cancel: &Cancel) -> Result<(), Stop> {
        while !self.try_resize(bytes) {
            let evicted = self.memory.evict.try_send(()).is_ok();
            cancel.sleep(Duration::from_millis(if evicted { 1 } else { 10 }))?;
        }
        Ok(())
    }

    /// Records what is held already, even beyond the budget. Others then wait.
    pub fn set(&mut self, bytes: usize) {
        self.memory.used.fetch_add(bytes, SeqCst);
        self.memory.used.fetch_sub(self.bytes, SeqCst);
        self.bytes = bytes;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.set(0);
    }
}
