//! How threads start and share state.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{Builder, JoinHandle};

use crate::limits::STACK_BYTES;

static ALIVE: AtomicUsize = AtomicUsize::new(0);

/// One more in a count, until it is dropped.
pub struct Counted<'a>(pub &'a AtomicUsize);

impl Counted<'_> {
    pub fn new(count: &AtomicUsize) -> Counted<'_> {
        count.fetch_add(1, SeqCst);
        Counted(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

/// The threads that `spawn` has started, and that have not ended.
pub fn alive() -> usize {
    ALIVE.load(SeqCst)
}

/// Unlike `thread::spawn`, running out of threads is an error here and not a panic.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    // Boxed, so that the binary has one copy of the spawning code.
    let work: Box<dyn FnOnce() + Send> = Box::new(move || {
        let _alive = Counted::new(&ALIVE);
        work();
    });
    Builder::new()
        .name(name.to_owned())
        .stack_size(STACK_BYTES)
        .spawn(work)
}

/// For a source that the server cannot do without: after a panic, `serve` is started again.
pub fn keep_running(name: &str, serve: impl Fn() + Send + 'static) -> io::Result<JoinHandle<()>> {
    spawn(name, move || {
        while catch_unwind(AssertUnwindSafe(&serve)).is_err() {
            std::thread::sleep(std::time::Duration::from_secs(5));
        }
    })
}

/// A panic fails its own run only, so a poisoned lock stays usable.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
