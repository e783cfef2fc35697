//! Giving one child process mounts of its own.

use std::ffi::{CStr, CString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::errno::checked;
use super::files::write_line;
use super::landlock::{Access, Ruleset};

/// What it takes to enter a mount namespace, made before the fork.
struct Namespace([(&'static CStr, String); 3]);

impl Namespace {
    fn prepare() -> Namespace {
        // SAFETY: neither call takes an argument or can fail.
        let (user, group) = unsafe { (libc::geteuid(), libc::getegid()) };
        Namespace([
            (c"/proc/self/setgroups", "deny".to_owned()),
            (c"/proc/self/uid_map", format!("{user} {user} 1")),
            (c"/proc/self/gid_map", format!("{group} {group} 1")),
        ])
    }

    /// Allocates nothing. Without privilege, mounts need a user namespace, in which we stay who we are.
    fn enter(&self) -> io::Result<()> {
        // SAFETY: no memory is passed.
        let unshare = |flags| checked(unsafe { libc::unshare(flags) });
        if unshare(libc::CLONE_NEWNS).is_err() {
            unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS)?;
            for (file, line) in &self.0 {
                write_line(file, line)?;
            }
        }
        mount(c"", c"/", libc::MS_REC | libc::MS_PRIVATE, c"")
    }
}

/// For a new file system, `source` is also its type.
fn mount(source: &CStr, target: &CStr, flags: libc::c_ulong, options: &CStr) -> io::Result<()> {
    let (source, options) = (source.as_ptr(), options.as_ptr().cast());
    // SAFETY: all four pointers are C strings.
    checked(unsafe { libc::mount(source, target.as_ptr(), source, flags, options) }).map(drop)
}

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

/// Gives the command pseudo-terminals of its own; shared memory of its own, if `memory`; and
/// `temporary` as `/tmp`. It adds each to `rules`. What the kernel refuses stays as it was.
pub fn furnish(
    command: &mut Command,
    rules: Ruleset,
    memory: bool,
    temporary: Option<&Path>,
) -> io::Result<()> {
    let (namespace, temporary) = (Namespace::prepare(), temporary.map(c_path).transpose()?);
    let furnish = move || {
        namespace.enter()?;
        if let Some(temporary) = &temporary {
            let _ = mount(temporary, c"/tmp", libc::MS_BIND, c"");
        }
        if memory
            && mount(
                c"tmpfs",
                c"/dev/shm",
                libc::MS_NOSUID | libc::MS_NODEV,
                c"size=64m",
            )
            .is_ok()
        {
            rules.allow(Path::new("/dev/shm"), Access::Write)?;
        }
        mount(
            c"devpts",
            c"/dev/pts",
            libc::MS_NOSUID,
            c"newinstance,ptmxmode=0666,max=64",
        )?;
        rules.allow(Path::new("/dev/pts"), Access::Write)?;
        rules.allow(Path::new("/dev/ptmx"), Access::Write)
    };
    // SAFETY: between fork and exec the closure makes system calls only: std opens so short a path without allocating.
    unsafe { command.pre_exec(move || furnish().or(Ok(()))) };
    Ok(())
}

/// The command sees each `(source, target)` folder at its target, and starts in `folder`.
/// If the kernel refuses any of that, it does not start. No other process sees these mounts.
pub fn bind(command: &mut Command, mounts: &[(PathBuf, PathBuf)], folder: &Path) -> io::Result<()> {
    let mut binds = Vec::new();
    for (source, target) in mounts {
        binds.push((c_path(source)?, c_path(target)?));
    }
    let (folder, namespace) = (c_path(folder)?, Namespace::prepare());
    // SAFETY: between fork and exec the closure makes system calls only, on C strings that it owns.
    unsafe {
        command.pre_exec(move || {
            namespace.enter()?;
            for (source, target) in &binds {
                mount(source, target, libc::MS_REC | libc::MS_BIND, c"")?;
            }
            checked(libc::chdir(folder.as_ptr())).map(drop)
        });
    }
    Ok(())
}
