//! Pseudo-terminals for commands.

use std::fs::OpenOptions;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;

use super::errno::checked;

/// Makes `terminal` the controlling terminal of the session that this process leads.
pub fn control(terminal: &impl AsRawFd) -> io::Result<()> {
    // SAFETY: no memory is passed.
    unsafe {
        // Otherwise the shell's end would kill what it has just started, before `nohup` can act.
        libc::signal(libc::SIGHUP, libc::SIG_IGN);
        checked(libc::ioctl(terminal.as_raw_fd(), libc::TIOCSCTTY as _, 0)).map(drop)
    }
}

/// A new pseudo-terminal whose lines end in a bare line feed: our side, and the command's.
pub fn open() -> io::Result<(OwnedFd, OwnedFd)> {
    let ours = OpenOptions::new()
        .read(true)
        .write(true)
        .custom_flags(libc::O_NOCTTY)
        .open("/dev/ptmx")?;
    let (fd, flags) = (
        ours.as_raw_fd(),
        libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC,
    );
    let size = libc::winsize {
        ws_row: 40,
        ws_col: 120,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    let mut modes = MaybeUninit::<libc::termios>::zeroed();
    // SAFETY: each call gets an open descriptor and a valid structure; the new descriptor has no other owner.
    unsafe {
        checked(libc::unlockpt(fd))?;
        checked(libc::ioctl(fd, libc::TIOCSWINSZ as _, &size))?;
        checked(libc::tcgetattr(fd, modes.as_mut_ptr()))?;
        modes.assume_init_mut().c_oflag &= !libc::ONLCR;
        checked(libc::tcsetattr(fd, libc::TCSANOW, modes.as_ptr()))?;
        let theirs = checked(libc::ioctl(fd, libc::TIOCGPTPEER as _, flags))?;
        Ok((ours.into(), OwnedFd::from_raw_fd(theirs)))
    }
}
