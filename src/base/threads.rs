//! How threads start and share state.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{Builder, JoinHandle};

use crate::limits::STACK_BYTES;

/// Unlike `thread::spawn`, running out of threads is an error here and not a panic.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let work: Box<dyn FnOnce() + Send> = Box::new(work); // one copy of the spawning code in the binary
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
