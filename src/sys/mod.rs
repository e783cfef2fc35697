//! Calls to Linux that std lacks. This folder holds all of the project's `unsafe`.

#![allow(unsafe_code)]

pub mod landlock;
pub mod signals;
pub mod terminal;

use std::fs::File;
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

fn checked<T: Copy + PartialOrd + From<i8>>(result: T) -> io::Result<T> {
    if result < T::from(0) {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}

/// `bytes` (at most 256) random bytes from the kernel, in hex.
pub fn random_hex(bytes: usize) -> String {
    let mut random = vec![0u8; bytes];
    loop {
        // SAFETY: the pointer and length describe `random`.
        match checked(unsafe { libc::getrandom(random.as_mut_ptr().cast(), bytes, 0) }) {
            Ok(_) => break,
            Err(cause) => assert!(
                cause.kind() == io::ErrorKind::Interrupted,
                "no randomness: {cause}"
            ),
        }
    }
    let digits = random.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

/// Whether a read would return without blocking, waiting up to `wait` for that.
pub fn readable(source: impl AsFd, wait: Duration) -> bool {
    let mut watched = libc::pollfd {
        fd: source.as_fd().as_raw_fd(),
        events: libc::POLLIN,
        revents: 0,
    };
    let millis = i32::try_from(wait.as_millis()).unwrap_or(i32::MAX);
    // SAFETY: one valid `pollfd` is passed, with a count of one.
    unsafe { libc::poll(&mut watched, 1, millis) > 0 }
}

/// Kills every process in the session that our own child `leader` started.
pub fn kill_session(leader: u32) {
    let pids = crate::disk::entries(Path::new("/proc"))
        .filter_map(|path| crate::disk::file_name(&path).parse().ok());
    // SAFETY: no memory is passed.
    unsafe {
        libc::killpg(leader as libc::pid_t, libc::SIGKILL);
        for pid in pids.filter(|&pid| libc::getsid(pid) == leader as libc::pid_t) {
            libc::kill(pid, libc::SIGKILL);
        }
    }
}

/// Has the command lead a session of its own, and write its id as a line to `report` before it starts.
pub fn lead_session(command: &mut Command, report: BorrowedFd) {
    let report = report.as_raw_fd();
    // SAFETY: between fork and exec the closure makes system calls only, and formats into a buffer on the stack.
    unsafe {
        command.pre_exec(move || {
            let mut line = io::Cursor::new([0u8; 16]);
            writeln!(line, "{}", checked(libc::setsid())?)?;
            checked(libc::write(
                report,
                line.get_ref().as_ptr().cast(),
                line.position() as usize,
            ))
            .map(drop)
        });
    }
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

pub fn is_locked_by_another(file: &File) -> bool {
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

/// Raises the limit on open files towards `wanted`, and returns what it is then.
pub fn raise_descriptor_limit(wanted: usize) -> usize {
    let mut limit = libc::rlimit {
        rlim_cur: 1024,
        rlim_max: 1024,
    };
    // SAFETY: both calls get a pointer to a valid `rlimit`.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
        limit.rlim_cur = limit
            .rlim_cur
            .max(limit.rlim_max.min(wanted as libc::rlim_t));
        libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
    }
    usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX)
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

/// Whether a time daemon has told the kernel that its clock is right.
pub fn clock_is_synchronised() -> bool {
    // SAFETY: all zeroes is a valid `timex`, and with `modes` zero the call only reads the clock's state.
    let state = unsafe { libc::adjtimex(&mut std::mem::zeroed()) };
    state >= 0 && state != libc::TIME_ERROR
}

/// One arena, and large blocks straight from the kernel: otherwise glibc keeps each thread's peak for good.
pub fn tune_allocator() {
    #[cfg(target_env = "gnu")]
    // SAFETY: no memory is passed.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10);
    }
}

/// Gives freed memory back to the kernel. musl does so by itself.
pub fn release_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: no memory is passed.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// The resident memory of this process.
pub fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(kib.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}
