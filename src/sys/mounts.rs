//! Giving one child process mounts of its own.

use std::ffi::{CStr, CString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::null;

use super::errno::checked;

/// The command sees each `(source, target)` folder at its target, and starts in `folder`.
/// If the kernel refuses any of that, it does not start. No other process sees these mounts.
pub fn bind(command: &mut Command, mounts: &[(PathBuf, PathBuf)], folder: &Path) -> io::Result<()> {
    let c_path = |path: &Path| CString::new(path.as_os_str().as_bytes());
    let mut binds = Vec::new();
    for (source, target) in mounts {
        binds.push((c_path(source)?, c_path(target)?));
    }
    let folder = c_path(folder)?;
    // SAFETY: neither call takes an argument or can fail.
    let (user, group) = unsafe { (libc::geteuid(), libc::getegid()) };
    let identity = [
        (c"/proc/self/setgroups", "deny".to_owned()),
        (c"/proc/self/uid_map", format!("{user} {user} 1")),
        (c"/proc/self/gid_map", format!("{group} {group} 1")),
    ];
    // SAFETY: between fork and exec the closure makes system calls only, on C strings that it owns.
    unsafe {
        command.pre_exec(move || {
            // Without privilege, mounts need a user namespace, in which we stay who we are.
            if libc::unshare(libc::CLONE_NEWNS) != 0 {
                checked(libc::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS))?;
                for (file, line) in &identity {
                    write_line(file, line)?;
                }
            }
            let (private, bound) = (
                libc::MS_REC | libc::MS_PRIVATE,
                libc::MS_REC | libc::MS_BIND,
            );
            checked(libc::mount(null(), c"/".as_ptr(), null(), private, null()))?;
            for (source, target) in &binds {
                checked(libc::mount(
                    source.as_ptr(),
                    target.as_ptr(),
                    null(),
                    bound,
                    null(),
                ))?;
            }
            checked(libc::chdir(folder.as_ptr())).map(drop)
        });
    }
    Ok(())
}

/// Allocates nothing. The descriptor closes at exec.
pub(super) fn write_line(file: &CStr, line: &str) -> io::Result<()> {
    // SAFETY: `file` is a C string, and the pointer and length describe `line`.
    unsafe {
        let fd = checked(libc::open(file.as_ptr(), libc::O_WRONLY | libc::O_CLOEXEC))?;
        checked(libc::write(fd, line.as_ptr().cast(), line.len())).map(drop)
    }
}
