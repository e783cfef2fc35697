//! SIGINT and SIGTERM as bytes on a pipe, so that ordinary code handles them.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd, IntoRawFd};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::time::Duration;

use super::files::readable;

static PIPE: AtomicI32 = AtomicI32::new(-1);

extern "C" fn on_signal(_: libc::c_int) {
    // SAFETY: `write` is async-signal-safe, the byte outlives the call, and the pipe is never closed.
    unsafe { libc::write(PIPE.load(SeqCst), [1u8].as_ptr().cast(), 1) };
}

/// Makes a write past a file size limit an error to report, and not the end of the process.
pub fn survive_file_size_limit() {
    extern "C" fn nothing(_: libc::c_int) {}
    // SAFETY: the handler does nothing. Unlike SIG_IGN, children do not inherit it.
    unsafe { libc::signal(libc::SIGXFSZ, nothing as *const () as libc::sighandler_t) };
}

pub struct Signals(PipeReader);

impl Signals {
    /// Call once. From then on these signals no longer end the process.
    pub fn catch() -> io::Result<Signals> {
        let (reader, writer) = io::pipe()?;
        PIPE.store(writer.into_raw_fd(), SeqCst);
        for signal in [libc::SIGINT, libc::SIGTERM] {
            // SAFETY: the handler makes one async-signal-safe call.
            unsafe { libc::signal(signal, on_signal as *const () as libc::sighandler_t) };
        }
        Ok(Signals(reader))
    }

    /// Whether a signal came, waiting up to `wait` for one.
    pub fn wait(&self, wait: Duration) -> bool {
        // The signal itself may interrupt the wait, so look once more.
        let came = readable(self, wait) || readable(self, Duration::ZERO);
        came && (&self.0).read(&mut [0]).is_ok()
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
