//! How threads start and share state.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{Builder, JoinHandle};

use crate::limits::STACK_BYTES;

/// Unlike `thread::spawn`, running out of threads is an error here and not a panic.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let work: Box<dyn FnOnce() + Send> = Box::new(work); // one copy of the spawning code in the binary
    Builder::new().name(name.to_owned()).stack_size(STACK_BYTES).spawn(work)
}

/// A panic fails its own run only, so a poisoned lock stays usable.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
