//! Answering a command's `socket` call, which its seccomp filter has passed to the supervisor.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use super::errno::checked;

// The kernel's `SECCOMP_IOCTL_NOTIF_*`.
const RECEIVE: u32 = 0xc050_2100;
const SEND: u32 = 0xc018_2101;
const ADD_DESCRIPTOR: u32 = 0x4018_2103;

/// Gives the waiting caller one end of a new pair of sockets, and returns the other.
pub(crate) fn answer_next(listener: &OwnedFd) -> io::Result<UnixStream> {
    let listener = listener.as_raw_fd();
    // SAFETY: the kernel wants this structure zeroed, and fills it.
    let call = unsafe {
        let mut call: libc::seccomp_notif = std::mem::zeroed();
        checked(libc::ioctl(listener, RECEIVE as _, &mut call))?;
        call
    };
    let flags = call.data.args[1] as i32;
    let supplied = UnixStream::pair().and_then(|(ours, theirs)| {
        theirs.set_nonblocking(flags & libc::SOCK_NONBLOCK != 0)?;
        let addition = libc::seccomp_notif_addfd {
            id: call.id,
            flags: 0,
            srcfd: theirs.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: (flags & libc::SOCK_CLOEXEC) as u32,
        };
        // SAFETY: the pointer is to the structure that this request takes.
        let number = checked(unsafe { libc::ioctl(listener, ADD_DESCRIPTOR as _, &addition) })?;
        Ok((ours, number))
    });
    let (val, error) = match &supplied {
        Ok((_, number)) => (i64::from(*number), 0),
        Err(_) => (0, -libc::EMFILE),
    };
    let response = libc::seccomp_notif_resp {
        id: call.id,
        val,
        error,
        flags: 0,
    };
    // SAFETY: as above.
    checked(unsafe { libc::ioctl(listener, SEND as _, &response) })?;
    supplied.map(|(ours, _)| ours)
}
