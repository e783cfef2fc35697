//! Changing the mounts of this process, which has a mount namespace of its own.

use std::ffi::{CStr, CString, OsString};
use std::mem::MaybeUninit;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use libc::{
    MS_BIND, MS_NODEV, MS_NOEXEC, MS_NOSUID, MS_PRIVATE, MS_RDONLY, MS_REC, MS_REMOUNT, c_ulong,
};

use super::errno::checked;

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

/// For a new file system, `source` is also its type.
fn mount(source: &CStr, target: &Path, flags: c_ulong, options: &CStr) -> io::Result<()> {
    let (source, target, options) = (source.as_ptr(), c_path(target)?, options.as_ptr().cast());
    // SAFETY: all four pointers are C strings.
    checked(unsafe { libc::mount(source, target.as_ptr(), source, flags, options) }).map(drop)
}

/// No mount passes between this namespace and the system's from now on.
pub(crate) fn make_private() -> io::Result<()> {
    mount(c"", Path::new("/"), MS_REC | MS_PRIVATE, c"")
}

pub(crate) fn bind(source: &Path, target: &Path) -> io::Result<()> {
    mount(&c_path(source)?, target, MS_REC | MS_BIND, c"")
}

pub(crate) fn new_memory(target: &Path, options: &CStr) -> io::Result<()> {
    mount(c"tmpfs", target, MS_NOSUID | MS_NODEV, options)
}

/// It is read-only, since root could write `/proc/sys` even without capabilities.
pub(crate) fn new_processes(target: &Path) -> io::Result<()> {
    mount(
        c"proc",
        target,
        MS_NOSUID | MS_NODEV | MS_NOEXEC | MS_RDONLY,
        c"",
    )
}

pub(crate) fn new_terminals(target: &Path) -> io::Result<()> {
    mount(
        c"devpts",
        target,
        MS_NOSUID,
        c"newinstance,ptmxmode=0666,max=64",
    )
}

/// Makes the mount at `target` read-only, with all that are below it.
pub(crate) fn deny_writes_below(target: &Path) -> io::Result<()> {
    const MOUNT_SETATTR: libc::c_long = 442;
    let (read_only, path) = ([1u64, 0, 0, 0], c_path(target)?);
    let (folder, recursive) = (libc::c_long::from(libc::AT_FDCWD), 0x8000 as c_ulong);
    // SAFETY: the path is a C string, and the array has the layout of `mount_attr`.
    let result = unsafe {
        libc::syscall(
            MOUNT_SETATTR,
            folder,
            path.as_ptr(),
            recursive,
            &read_only,
            size_of_val(&read_only),
        )
    };
    match checked(result) {
        // Many boards have a kernel from before 5.12.
        Err(cause) if cause.raw_os_error() == Some(libc::ENOSYS) => {
            let all = mount_points()?;
            all.iter()
                .filter(|point| point.starts_with(target))
                .try_for_each(|point| deny_writes(point))
        }
        done => done.map(drop),
    }
}

fn mount_points() -> io::Result<Vec<PathBuf>> {
    let table = fs::read("/proc/self/mountinfo")?;
    let fields = table
        .split(|byte| *byte == b'\n')
        .filter_map(|line| line.split(|byte| *byte == b' ').nth(4));
    // A space, a tab, a line break and a backslash stand there as a backslash and three octal digits.
    let unescaped = |field: &[u8]| {
        let mut parts = field.split(|byte| *byte == b'\\');
        let mut path = parts.next().unwrap_or_default().to_vec();
        for (digits, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
            path.push(digits.iter().fold(0, |byte, digit| byte << 3 | digit & 7));
            path.extend(rest);
        }
        PathBuf::from(OsString::from_vec(path))
    };
    Ok(fields.map(unescaped).collect())
}

/// Makes one mount read-only. A user namespace may not clear its other flags, so they are repeated.
pub(crate) fn deny_writes(target: &Path) -> io::Result<()> {
    let mut stats = MaybeUninit::<libc::statvfs>::uninit();
    // SAFETY: the path is a C string. The call fills `stats`, which is read only if it succeeded.
    let flags =
        match checked(unsafe { libc::statvfs(c_path(target)?.as_ptr(), stats.as_mut_ptr()) }) {
            // What we cannot reach, a command cannot either.
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => return Ok(()),
            // SAFETY: as above.
            found => found.map(|_| unsafe { stats.assume_init() }.f_flag)?,
        };
    let kept = flags & (MS_NOSUID | MS_NODEV | MS_NOEXEC);
    mount(c"", target, MS_REMOUNT | MS_BIND | MS_RDONLY | kept, c"")
}

/// Makes the mount at `new` the root, and puts the present root at `old`.
pub(crate) fn pivot(new: &Path, old: &Path) -> io::Result<()> {
    let (new, old) = (c_path(new)?, c_path(old)?);
    // SAFETY: both pointers are C strings.
    checked(unsafe { libc::syscall(libc::SYS_pivot_root, new.as_ptr(), old.as_ptr()) }).map(drop)
}

/// Makes the mount at `new` the root, and lets go of all that is not below it.
pub(crate) fn replace_root(new: &Path) -> io::Result<()> {
    env::set_current_dir(new)?;
    pivot(Path::new("."), Path::new("."))?;
    // SAFETY: the path is a C string. The old root now lies on top of the new one.
    checked(unsafe { libc::umount2(c".".as_ptr(), libc::MNT_DETACH) })?;
    env::set_current_dir("/")
}
