//! Giving this process mounts of its own.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::{fs, io};

use libc::{MS_BIND, MS_NODEV, MS_NOSUID, MS_PRIVATE, MS_REC};

use super::errno::checked;

/// No other process sees what is mounted from now on. Without privilege that takes a user
/// namespace, in which this process keeps its ids.
pub(crate) fn enter_namespace() -> io::Result<()> {
    // SAFETY: neither call takes an argument or can fail.
    let (user, group) = unsafe { (libc::geteuid(), libc::getegid()) };
    // SAFETY: no memory is passed.
    let unshare = |flags| checked(unsafe { libc::unshare(flags) });
    if unshare(libc::CLONE_NEWNS).is_err() {
        unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    mount(c"", c"/", MS_REC | MS_PRIVATE, c"")
}

pub fn bind(source: &OsStr, target: &OsStr) -> io::Result<()> {
    let source = CString::new(source.as_bytes())?;
    let target = CString::new(target.as_bytes())?;
    mount(&source, &target, MS_REC | MS_BIND, c"")
}

pub(crate) fn new_shared_memory() -> io::Result<()> {
    mount(c"tmpfs", c"/dev/shm", MS_NOSUID | MS_NODEV, c"size=64m")
}

pub(crate) fn new_terminals() -> io::Result<()> {
    let options = c"newinstance,ptmxmode=0666,max=64";
    mount(c"devpts", c"/dev/pts", MS_NOSUID, options)
}

/// For a new file system, `source` is also its type.
fn mount(source: &CStr, target: &CStr, flags: libc::c_ulong, options: &CStr) -> io::Result<()> {
    let (source, options) = (source.as_ptr(), options.as_ptr().cast());
    // SAFETY: all four pointers are C strings.
    checked(unsafe { libc::mount(source, target.as_ptr(), source, flags, options) }).map(drop)
}
