//! Descriptors, locks and disks.

use std::ffi::{CString, OsStr};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, RawFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::errno::checked;

/// Whether a read would return without blocking, waiting up to `wait` for that.
pub fn readable(source: impl AsFd, wait: Duration) -> bool {
    any_readable(&[source.as_fd()], wait)
}

pub(crate) fn any_readable(sources: &[BorrowedFd], wait: Duration) -> bool {
    poll(sources, libc::POLLIN, wait) != 0
}

/// Unlike `readable`, it is false once the other end has gone and left nothing.
pub fn has_input(source: impl AsFd) -> bool {
    poll(&[source.as_fd()], libc::POLLIN, Duration::ZERO) & libc::POLLIN != 0
}

/// Whether a write of up to 4 KiB would return without blocking.
pub fn writable(sink: impl AsFd) -> bool {
    poll(&[sink.as_fd()], libc::POLLOUT, Duration::ZERO) != 0
}

/// All that has happened to any of `fds`.
fn poll(fds: &[BorrowedFd], events: libc::c_short, wait: Duration) -> libc::c_short {
    let watch = |fd: &BorrowedFd| libc::pollfd {
        fd: fd.as_raw_fd(),
        events,
        revents: 0,
    };
    let mut watched: Vec<_> = fds.iter().map(watch).collect();
    // Rounded up, or a caller would spin through the last millisecond before its deadline.
    let millis = i32::try_from(wait.as_micros().div_ceil(1000)).unwrap_or(i32::MAX);
    // SAFETY: the pointer and the count describe `watched`.
    unsafe { libc::poll(watched.as_mut_ptr(), watched.len() as libc::nfds_t, millis) };
    watched.iter().fold(0, |all, one| all | one.revents)
}

/// Tries to take a lock that, unlike `File::try_lock`, a child between fork and exec does not share:
/// so it is free the moment that we die. Closing any descriptor of the file releases it.
pub fn try_lock(file: &File, exclusive: bool) -> io::Result<bool> {
    match lock_call(
        file,
        libc::F_SETLK,
        if exclusive {
            libc::F_WRLCK
        } else {
            libc::F_RDLCK
        },
    ) {
        Err(cause) if matches!(cause.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => {
            Ok(false)
        }
        taken => taken.map(|_| true),
    }
}

pub(crate) fn is_locked_by_another(file: &File) -> bool {
    lock_call(file, libc::F_GETLK, libc::F_WRLCK).is_ok_and(|found| found != libc::F_UNLCK)
}

fn lock_call(file: &File, command: libc::c_int, kind: libc::c_int) -> io::Result<libc::c_int> {
    // SAFETY: all zeroes is a valid `flock`, for the whole file, and both commands take a pointer to one.
    unsafe {
        let mut lock: libc::flock = std::mem::zeroed();
        lock.l_type = kind as libc::c_short;
        checked(libc::fcntl(file.as_raw_fd(), command, &mut lock)).map(|_| lock.l_type.into())
    }
}

/// A file in memory, to give a child its input without a thread to feed a pipe.
pub fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string.
    let fd = checked(unsafe {
        libc::syscall(libc::SYS_memfd_create, c"input".as_ptr(), libc::MFD_CLOEXEC)
    })?;
    // SAFETY: the descriptor is new, and nothing else owns it.
    Ok(unsafe { File::from_raw_fd(fd as i32) })
}

/// Syncs the whole file system, which for many new files is far quicker than syncing each.
pub fn sync_file_system(any: &File) -> io::Result<()> {
    // SAFETY: no memory is passed.
    checked(unsafe { libc::syncfs(any.as_raw_fd()) }).map(drop)
}

/// Copies from one socket to another until the first ends. The bytes stay in the kernel.
pub fn splice_all(from: BorrowedFd, to: BorrowedFd) -> io::Result<()> {
    const AT_ONCE: usize = 256 << 10;
    let (reader, writer) = io::pipe()?;
    let splice = |from: BorrowedFd, to: BorrowedFd, bytes: usize| {
        let (none, flags) = (std::ptr::null_mut(), libc::SPLICE_F_MOVE);
        // SAFETY: no memory is passed.
        checked(unsafe { libc::splice(from.as_raw_fd(), none, to.as_raw_fd(), none, bytes, flags) })
    };
    let mut is_enlarged = false;
    loop {
        let mut left = splice(from, writer.as_fd(), AT_ONCE)? as usize;
        if left == 0 {
            return Ok(());
        }
        // A user's pipes share a quota, so only a download gets a large one.
        if left >= 32 << 10 && !std::mem::replace(&mut is_enlarged, true) {
            // SAFETY: no memory is passed.
            unsafe {
                libc::fcntl(
                    writer.as_raw_fd(),
                    libc::F_SETPIPE_SZ,
                    AT_ONCE as libc::c_int,
                )
            };
        }
        while left > 0 {
            left -= splice(reader.as_fd(), to, left)? as usize;
        }
    }
}

pub fn free_disk_bytes(path: &Path) -> io::Result<u64> {
    let folder = File::open(path)?;
    let mut stats = MaybeUninit::<libc::statvfs>::uninit();
    // SAFETY: the call fills `stats`, which is read only if it succeeded.
    let stats = unsafe {
        checked(libc::fstatvfs(folder.as_raw_fd(), stats.as_mut_ptr()))?;
        stats.assume_init()
    };
    #[allow(
        clippy::unnecessary_cast,
        reason = "the fields have 32 bits on some targets"
    )]
    Ok(stats.f_bavail as u64 * stats.f_frsize as u64)
}

/// Gives `file` this length in real blocks, without writing them.
pub(crate) fn allocate(file: &File, bytes: u64) -> io::Result<()> {
    // SAFETY: no memory is passed.
    checked(unsafe { libc::fallocate(file.as_raw_fd(), 0, 0, bytes as libc::off_t) }).map(drop)
}

/// Whether a file has an access list or attributes of its user's.
pub(crate) fn has_attributes(path: &Path) -> bool {
    let Ok(path) = CString::new(path.as_os_str().as_encoded_bytes()) else {
        return false;
    };
    let mut names = [0u8; 1024];
    // SAFETY: the path is a C string, and the pointer and length describe `names`.
    unsafe { libc::listxattr(path.as_ptr(), names.as_mut_ptr().cast(), names.len()) };
    names
        .split(|&byte| byte == 0)
        .any(|name| name.starts_with(b"user.") || name.starts_with(b"system."))
}

/// Opens one entry of `folder` for reading. It follows no link, and does not wait for a FIFO.
pub fn open_plain_in(folder: &File, name: &OsStr) -> io::Result<File> {
    let flags = libc::O_RDONLY | libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY;
    open_at(folder.as_raw_fd(), name, flags)
}

/// Holds the file that has exactly this real path. A link anywhere in it is refused, since another
/// command may have put that there after the path was judged.
pub(crate) fn open_unlinked(path: &Path) -> io::Result<File> {
    let file = open_path(path, false)?;
    if std::fs::read_link(path_of(&file))? != path || file.metadata()?.is_symlink() {
        return Err(io::Error::other("the path leads through a link"));
    }
    Ok(file)
}

/// A path that leads to this very file, whatever has been renamed since.
pub fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Holds a file with `O_PATH`, which does not open it. `OpenOptions` cannot do that on musl: std
/// clears `O_ACCMODE` from custom flags, and there that includes `O_PATH`.
pub(crate) fn open_path(path: &Path, follows_link: bool) -> io::Result<File> {
    let link = if follows_link { 0 } else { libc::O_NOFOLLOW };
    open_at(libc::AT_FDCWD, path.as_os_str(), libc::O_PATH | link)
}

fn open_at(folder: RawFd, name: &OsStr, flags: libc::c_int) -> io::Result<File> {
    let name = CString::new(name.as_encoded_bytes())?;
    // Without `O_LARGEFILE`, 32-bit glibc refuses a file of over 2 GiB.
    let flags = flags | libc::O_CLOEXEC | libc::O_LARGEFILE;
    // SAFETY: `name` is a C string.
    let fd = checked(unsafe { libc::openat(folder, name.as_ptr(), flags) })?;
    // SAFETY: the descriptor is new, and nothing else owns it.
    Ok(unsafe { File::from_raw_fd(fd) })
}
