//! Signals as bytes on a pipe, so that ordinary code handles them.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd, IntoRawFd};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::files::readable;

static PIPE: AtomicI32 = AtomicI32::new(-1);

extern "C" fn on_signal(signal: libc::c_int) {
    // SAFETY: `write` is async-signal-safe, the byte outlives the call, and the pipe is never closed.
    unsafe { libc::write(PIPE.load(SeqCst), [signal as u8].as_ptr().cast(), 1) };
}

/// Makes a write past a file size limit an error to report, and not the end of the process.
pub(crate) fn survive_file_size_limit() {
    extern "C" fn nothing(_: libc::c_int) {}
    // SAFETY: the handler does nothing. Unlike SIG_IGN, children do not inherit it.
    unsafe { libc::signal(libc::SIGXFSZ, nothing as *const () as libc::sighandler_t) };
}

pub struct Signals(PipeReader);

#[derive(PartialEq)]
pub enum Signal {
    Hangup,
    /// SIGINT or SIGTERM.
    Leave,
}

impl Signals {
    /// Call once. From then on these signals no longer end the process.
    pub fn catch() -> io::Result<Signals> {
        Signals::catch_only(&[libc::SIGINT, libc::SIGTERM])
    }

    /// As `catch`, for other signals. None stays blocked, whatever this process was started with.
    pub(crate) fn catch_only(signals: &[libc::c_int]) -> io::Result<Signals> {
        let (reader, writer) = io::pipe()?;
        PIPE.store(writer.into_raw_fd(), SeqCst);
        // SAFETY: the handler makes one async-signal-safe call, and all zeroes are an empty set.
        unsafe {
            for &signal in signals {
                libc::signal(signal, on_signal as *const () as libc::sighandler_t);
            }
            libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut());
        }
        Ok(Signals(reader))
    }

    /// From then on SIGHUP does not end the process either.
    pub(crate) fn catch_hangup(&self) {
        // SAFETY: as in `catch`.
        unsafe { libc::signal(libc::SIGHUP, on_signal as *const () as libc::sighandler_t) };
    }

    /// The next signal, waiting up to `wait` for one.
    pub fn next(&self, wait: Duration) -> Option<Signal> {
        // The signal itself may interrupt the wait, so its result says nothing.
        readable(self, wait);
        self.take().map(|signal| match signal {
            libc::SIGHUP => Signal::Hangup,
            _ => Signal::Leave,
        })
    }

    /// The number of the next signal that has come.
    pub fn take(&self) -> Option<libc::c_int> {
        let mut number = [0];
        let is_read = readable(self, Duration::ZERO) && (&self.0).read(&mut number).is_ok();
        is_read.then_some(number[0].into())
    }

    /// Whether we are told to leave, waiting up to `wait` for that.
    pub fn wait(&self, wait: Duration) -> bool {
        self.next(wait) == Some(Signal::Leave)
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Undoes `Signals::catch_only`, in a fork whose signals must not reach its parent's pipe.
pub(crate) fn restore_defaults(signals: &[libc::c_int]) {
    for &signal in signals {
        // SAFETY: no memory is passed.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}
