//! Starting, waiting for and signalling child processes.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use libc::{c_int, c_ulong, pid_t};

use super::errno::checked;

/// Runs `child` in a new process, which ends if that returns.
/// Only a supervisor may call this, since it must be the only thread of its process.
pub fn fork(child: impl FnOnce()) -> io::Result<u32> {
    split()?.map_or_else(
        || {
            child();
            exit(127)
        },
        Ok,
    )
}

/// As `fork`, but both processes return. The first gets the id of the second.
pub(crate) fn split() -> io::Result<Option<u32>> {
    // SAFETY: with one thread, the copy holds no lock that another thread would have released.
    let id = checked(unsafe { libc::fork() })?;
    Ok((id > 0).then_some(id as u32))
}

pub(crate) fn new_session() -> io::Result<()> {
    // SAFETY: no memory is passed.
    checked(unsafe { libc::setsid() }).map(drop)
}

/// Orphans below this process become its children, where they would have become init's.
pub(crate) fn inherit_orphans() -> io::Result<()> {
    let (on, none): (c_ulong, c_ulong) = (1, 0);
    // SAFETY: no memory is passed.
    checked(unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, on, none, none, none) }).map(drop)
}

/// This process is killed when its parent dies. A change of its user or its rights may undo that.
pub(crate) fn die_with_parent() -> io::Result<()> {
    let (signal, none): (c_ulong, c_ulong) = (libc::SIGKILL as c_ulong, 0);
    // SAFETY: no memory is passed.
    checked(unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, signal, none, none, none) }).map(drop)
}

/// A child that has ended, if one has. An error means that there is no child at all.
pub fn reap() -> io::Result<Option<(u32, ExitStatus)>> {
    let mut status = 0;
    // SAFETY: `status` is a valid place for the call to write.
    let child = checked(unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) })?;
    Ok((child > 0).then(|| (child as u32, ExitStatus::from_raw(status))))
}

pub fn signal(process: u32, signal: c_int) {
    if let Ok(process @ 2..) = pid_t::try_from(process) {
        // SAFETY: no memory is passed.
        unsafe { libc::kill(process, signal) };
    }
}

pub(crate) fn kill_group(group: u32) {
    if let Ok(group @ 2..) = pid_t::try_from(group) {
        // SAFETY: no memory is passed.
        unsafe { libc::killpg(group, libc::SIGKILL) };
    }
}

/// Ends a forked process, which must not run its parent's clean-up.
pub(crate) fn exit(code: i32) -> ! {
    // SAFETY: no memory is passed.
    unsafe { libc::_exit(code) }
}

/// Waits until a child has ended. An error means that there is no child at all.
pub(crate) fn wait() -> io::Result<(u32, ExitStatus)> {
    let mut status = 0;
    // SAFETY: `status` is a valid place for the call to write.
    let child = checked(unsafe { libc::wait(&mut status) })?;
    Ok((child as u32, ExitStatus::from_raw(status)))
}
