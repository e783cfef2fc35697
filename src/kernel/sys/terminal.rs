//! The terminal on standard input.

use std::io;
use std::mem::MaybeUninit;

use super::errno::checked;

/// While this lives, keys arrive one by one, unechoed, and Ctrl-C is a key like any other.
pub struct RawMode(libc::termios);

impl RawMode {
    pub fn enter() -> io::Result<RawMode> {
        let mut saved = MaybeUninit::<libc::termios>::uninit();
        // SAFETY: the call fills `saved`, which is read only if it succeeded.
        let saved = unsafe {
            checked(libc::tcgetattr(0, saved.as_mut_ptr()))?;
            saved.assume_init()
        };
        let mut raw = saved;
        raw.c_lflag &= !(libc::ICANON | libc::ECHO | libc::ISIG | libc::IEXTEN);
        raw.c_cc[libc::VMIN] = 1;
        // SAFETY: `raw` is a valid `termios`.
        checked(unsafe { libc::tcsetattr(0, libc::TCSANOW, &raw) })?;
        Ok(RawMode(saved))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        // SAFETY: this is the `termios` that the kernel gave us.
        unsafe { libc::tcsetattr(0, libc::TCSANOW, &self.0) };
    }
}

pub fn columns() -> usize {
    let mut size = libc::winsize {
        ws_row: 0,
        ws_col: 0,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    // SAFETY: TIOCGWINSZ writes one `winsize`.
    unsafe { libc::ioctl(0, libc::TIOCGWINSZ, &mut size) };
    if size.ws_col == 0 {
        80
    } else {
        size.ws_col.into()
    }
}

/// Discards what was typed ahead, so that it cannot answer a question not yet seen.
pub(crate) fn discard_input() {
    // SAFETY: no memory is passed.
    unsafe { libc::tcflush(0, libc::TCIFLUSH) };
}
