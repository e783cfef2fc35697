//! What a command's keeper needs of the kernel.

use std::ffi::CStr;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::ptr::{null, null_mut};
use std::time::Duration;

use libc::{c_int, c_ulong};

use super::errno::checked;

/// Has the new process fork once more. The parent becomes this program again, with `word` and the
/// child's id as its arguments and `kept` as its standard files, and inherits every orphan below
/// it. The child goes on to be the command, in a session of its own.
/// Call this before anything that confines the command.
pub fn put_under_keeper(
    command: &mut Command,
    word: &'static CStr,
    kept: [OwnedFd; 3],
    has_terminal: bool,
) {
    // SAFETY: between fork and exec the closure makes system calls only, on descriptors that it
    // owns and on C strings that are static or on its stack. The process has one thread when it forks.
    unsafe {
        command.pre_exec(move || {
            let (on, none): (c_ulong, c_ulong) = (1, 0);
            checked(libc::setsid())?;
            checked(libc::prctl(
                libc::PR_SET_CHILD_SUBREAPER,
                on,
                none,
                none,
                none,
            ))?;
            let child = checked(libc::fork())?;
            if child == 0 {
                checked(libc::setsid())?;
                if has_terminal {
                    // Else the shell's end would kill what it has just started, before `nohup` can act.
                    libc::signal(libc::SIGHUP, libc::SIG_IGN);
                    checked(libc::ioctl(0, libc::TIOCSCTTY as _, 0))?;
                }
                return Ok(());
            }
            // One that comes before the keeper is ready must wait for it.
            block_summons()?;
            let mut id = [0u8; 16];
            write!(&mut id[..], "{child}")?;
            for (place, fd) in (0..).zip(&kept) {
                libc::dup2(fd.as_raw_fd(), place);
            }
            let words = [
                c"peacrab".as_ptr(),
                word.as_ptr(),
                id.as_ptr().cast(),
                null(),
            ];
            libc::execve(
                c"/proc/self/exe".as_ptr(),
                words.as_ptr(),
                [null()].as_ptr(),
            );
            let cause = io::Error::last_os_error();
            libc::kill(child, libc::SIGKILL);
            Err(cause)
        });
    }
}

/// The three that `put_under_keeper` has left. `/dev/null` takes their places, so that dropping one closes it.
pub fn standard_files() -> io::Result<(File, File, File)> {
    let nothing = OpenOptions::new()
        .read(true)
        .write(true)
        .open("/dev/null")?;
    // SAFETY: no memory is passed, and the new descriptor has no other owner.
    let take = |place| unsafe {
        let file = File::from_raw_fd(checked(libc::dup(place))?);
        checked(libc::dup2(nothing.as_raw_fd(), place)).map(|_| file)
    };
    Ok((take(0)?, take(1)?, take(2)?))
}

/// The signals that a keeper waits for.
pub struct Summons(pub File);

fn block_summons() -> io::Result<libc::sigset_t> {
    let mut set = MaybeUninit::<libc::sigset_t>::zeroed();
    // SAFETY: all zeroes are an empty signal set, and `set` stays a valid one.
    unsafe {
        for signal in [libc::SIGCHLD, libc::SIGTERM, libc::SIGUSR1] {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        checked(libc::sigprocmask(libc::SIG_BLOCK, set.as_ptr(), null_mut()))?;
        Ok(set.assume_init())
    }
}

impl Summons {
    pub fn catch() -> io::Result<Summons> {
        let set = block_summons()?;
        // SAFETY: `set` is a valid signal set, and the new descriptor has no other owner.
        unsafe {
            let fd = checked(libc::signalfd(-1, &set, libc::SFD_NONBLOCK))?;
            Ok(Summons(File::from_raw_fd(fd)))
        }
    }

    /// The next one that has come.
    pub fn take(&self) -> Option<c_int> {
        let mut record = [0; size_of::<libc::signalfd_siginfo>()];
        (&self.0).read_exact(&mut record).ok()?;
        record
            .first_chunk()
            .map(|number| c_int::from_ne_bytes(*number))
    }
}

pub fn await_any(sources: &[BorrowedFd], wait: Duration) {
    let watch = |source: &BorrowedFd| libc::pollfd {
        fd: source.as_raw_fd(),
        events: libc::POLLIN,
        revents: 0,
    };
    let mut watched: Vec<_> = sources.iter().map(watch).collect();
    let millis = i32::try_from(wait.as_millis() + 1).unwrap_or(i32::MAX);
    // SAFETY: the pointer and the count describe `watched`.
    unsafe { libc::poll(watched.as_mut_ptr(), watched.len() as libc::nfds_t, millis) };
}

/// A child that has ended, if one has. An error means that there is no child at all.
pub fn reap() -> io::Result<Option<(u32, ExitStatus)>> {
    let mut status = 0;
    // SAFETY: `status` is a valid place for the call to write.
    let child = checked(unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) })?;
    Ok((child > 0).then(|| (child as u32, ExitStatus::from_raw(status))))
}

pub fn signal(process: u32, signal: c_int) {
    if let Ok(process @ 2..) = libc::pid_t::try_from(process) {
        // SAFETY: no memory is passed.
        unsafe { libc::kill(process, signal) };
    }
}

/// A new pseudo-terminal whose lines end in a bare line feed: our side, and the command's.
pub fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let ours = OpenOptions::new()
        .read(true)
        .write(true)
        .custom_flags(libc::O_NOCTTY)
        .open("/dev/ptmx")?;
    let (fd, flags) = (
        ours.as_raw_fd(),
        libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC,
    );
    let size = libc::winsize {
        ws_row: 40,
        ws_col: 120,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    let mut modes = MaybeUninit::<libc::termios>::zeroed();
    // SAFETY: each call gets an open descriptor and a valid structure; the new descriptor has no other owner.
    unsafe {
        checked(libc::unlockpt(fd))?;
        checked(libc::ioctl(fd, libc::TIOCSWINSZ as _, &size))?;
        checked(libc::tcgetattr(fd, modes.as_mut_ptr()))?;
        modes.assume_init_mut().c_oflag &= !libc::ONLCR;
        checked(libc::tcsetattr(fd, libc::TCSANOW, modes.as_ptr()))?;
        let theirs = checked(libc::ioctl(fd, libc::TIOCGPTPEER as _, flags))?;
        Ok((ours.into(), OwnedFd::from_raw_fd(theirs)))
    }
}
