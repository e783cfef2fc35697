//! Which descriptors reach another process.

use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::{fs, mem, ptr};

use super::errno::checked;

const HEADER: usize = size_of::<libc::cmsghdr>();

/// A control message. The descriptors lie where `CMSG_DATA` points, and leave no padding.
#[repr(C)]
struct ScmRights {
    header: libc::cmsghdr,
    fds: [RawFd; 4],
}

/// Sends one byte, and with it copies of up to four descriptors.
pub fn send(socket: &UnixStream, fds: &[OwnedFd]) -> io::Result<()> {
    // SAFETY: all zeroes are a valid control message, and `message` points only at locals.
    unsafe {
        let (mut rights, mut byte): (ScmRights, _) = (mem::zeroed(), [0u8]);
        let length = HEADER + size_of_val(fds);
        rights.header.cmsg_len = length as _;
        rights.header.cmsg_level = libc::SOL_SOCKET;
        rights.header.cmsg_type = libc::SCM_RIGHTS;
        for (at, fd) in fds.iter().enumerate() {
            rights.fds[at] = fd.as_raw_fd();
        }
        let mut data = vector(&mut byte);
        let message = message(&mut data, &mut rights, length);
        checked(libc::sendmsg(socket.as_raw_fd(), &message, 0)).map(drop)
    }
}

/// The descriptors of one `send`. They close at exec.
pub fn receive(socket: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    // SAFETY: as in `send`. The descriptors are new, and nothing else owns them.
    unsafe {
        let (mut rights, mut byte): (ScmRights, _) = (mem::zeroed(), [0u8]);
        let mut data = vector(&mut byte);
        let mut message = message(&mut data, &mut rights, size_of::<ScmRights>());
        let flags = libc::MSG_CMSG_CLOEXEC;
        if checked(libc::recvmsg(socket.as_raw_fd(), &mut message, flags))? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        if rights.header.cmsg_type != libc::SCM_RIGHTS {
            return Ok(Vec::new());
        }
        #[allow(clippy::unnecessary_cast, reason = "musl's field has 32 bits")]
        let count = (rights.header.cmsg_len as usize - HEADER) / size_of::<RawFd>();
        let fds = rights.fds[..count].iter();
        Ok(fds.map(|&fd| OwnedFd::from_raw_fd(fd)).collect())
    }
}

fn vector(bytes: &mut [u8]) -> libc::iovec {
    libc::iovec {
        iov_base: bytes.as_mut_ptr().cast(),
        iov_len: bytes.len(),
    }
}

fn message(data: &mut libc::iovec, rights: &mut ScmRights, length: usize) -> libc::msghdr {
    // SAFETY: all zeroes are an empty message.
    let mut message: libc::msghdr = unsafe { mem::zeroed() };
    (message.msg_iov, message.msg_iovlen) = (data, 1);
    (message.msg_control, message.msg_controllen) = (ptr::from_mut(rights).cast(), length as _);
    message
}

fn above_the_standard_three() -> io::Result<Vec<RawFd>> {
    let names = fs::read_dir("/proc/self/fd")?
        .flatten()
        .map(|entry| entry.file_name());
    let numbers = names.filter_map(|name| name.to_str()?.parse().ok());
    Ok(numbers.filter(|fd| *fd > 2).collect())
}

/// Has every descriptor but the standard three close at exec, such as one that peacrab was started with.
pub(crate) fn close_others_at_exec() -> io::Result<()> {
    for fd in above_the_standard_three()? {
        // SAFETY: no memory is passed. It fails only for the listing's own descriptor, which is closed.
        unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
    Ok(())
}

/// For a fork that runs no program, and that ends without using or dropping any other descriptor.
pub(crate) fn close_all_but(kept: BorrowedFd) {
    let all = above_the_standard_three()
        .unwrap_or_default()
        .into_iter()
        .chain(0..=2);
    for fd in all.filter(|fd| *fd != kept.as_raw_fd()) {
        // SAFETY: no memory is passed, and the caller does not use the descriptor again.
        unsafe { libc::close(fd) };
    }
}
