//! Entering namespaces.

use std::os::fd::AsRawFd;
use std::os::unix::net::UnixDatagram;
use std::{fs, io};

use libc::{CLONE_NEWIPC, CLONE_NEWNET, CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWUSER, c_int, c_ulong};

use super::errno::checked;

fn unshare(flags: c_int) -> io::Result<()> {
    // SAFETY: no memory is passed.
    checked(unsafe { libc::unshare(flags) }).map(drop)
}

/// Gives this process System V objects of its own, and perhaps a network with only loopback.
/// Without privilege that takes a user namespace, in which it keeps its ids.
pub(crate) fn enter(has_own_network: bool) -> io::Result<()> {
    // SAFETY: neither call takes an argument or can fail.
    let (user, group) = unsafe { (libc::geteuid(), libc::getegid()) };
    let flags = if has_own_network {
        CLONE_NEWIPC | CLONE_NEWNET
    } else {
        CLONE_NEWIPC
    };
    if unshare(flags).is_err() {
        unshare(CLONE_NEWUSER | flags)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    if has_own_network {
        raise_loopback()
    } else {
        Ok(())
    }
}

fn raise_loopback() -> io::Result<()> {
    let socket = UnixDatagram::unbound()?;
    // SAFETY: all zeroes are a valid `ifreq`, which is what this request takes.
    unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        checked(libc::ioctl(
            socket.as_raw_fd(),
            libc::SIOCSIFFLAGS as _,
            &request,
        ))
        .map(drop)
    }
}

/// As `children::fork`. The child has mounts of its own, and is the first process of a PID namespace.
pub(crate) fn fork(child: impl FnOnce()) -> io::Result<u32> {
    let (flags, none) = (
        (CLONE_NEWPID | CLONE_NEWNS | libc::SIGCHLD) as c_ulong,
        0 as c_ulong,
    );
    // SAFETY: with no stack given this is a fork, and the caller is the only thread of its process.
    let id = checked(unsafe { libc::syscall(libc::SYS_clone, flags, none, none, none, none) })?;
    if id == 0 {
        child();
        super::children::exit(127);
    }
    Ok(id as u32)
}

/// No other process of this user can read this one's memory, descriptors or program. An exec undoes that.
pub(crate) fn deny_inspection() -> io::Result<()> {
    let none: c_ulong = 0;
    // SAFETY: no memory is passed.
    checked(unsafe { libc::prctl(libc::PR_SET_DUMPABLE, none, none, none, none) }).map(drop)
}
