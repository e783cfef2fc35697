//! This process and its children.

use std::io::{self, Write};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::errno::checked;
use super::files::write_line;

/// Kills every process in the session that our own child `leader` started.
pub fn kill_session(leader: u32) {
    let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = processes.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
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

/// One arena, and large blocks straight from the kernel: otherwise glibc keeps each thread's peak for good.
pub fn tune_allocator() {
    #[cfg(target_env = "gnu")]
    // SAFETY: no memory is passed.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10);
    }
}

/// Starts this program anew, with settings that glibc takes only from the environment. By default each
/// thread hoards up to 230 KiB of freed blocks, which pin pages all over the heap, and 40 MiB of ended
/// threads' stacks are kept. It returns if the settings are there already, or if that fails.
pub fn restart_with_small_caches() {
    const TUNABLES: &str = "glibc.malloc.tcache_max=96:glibc.pthread.stack_cache_size=2200000";
    // glibc may take its own variable away from a privileged program, so that cannot end the circle.
    const MARK: &str = "PEACRAB_TUNED";
    let is_wanted = cfg!(target_env = "gnu")
        && ["GLIBC_TUNABLES", MARK]
            .iter()
            .all(|name| std::env::var_os(name).is_none());
    let mut words = std::env::args_os();
    if is_wanted && let (Ok(program), Some(name)) = (std::env::current_exe(), words.next()) {
        let _ = Command::new(program)
            .arg0(name)
            .args(words)
            .env("GLIBC_TUNABLES", TUNABLES)
            .env(MARK, "1")
            .exec();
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

pub fn is_root() -> bool {
    // SAFETY: the call takes no argument and cannot fail.
    unsafe { libc::geteuid() == 0 }
}

/// A user's processes and threads share one limit. The command gets a lower one, so that half of
/// ours, up to `kept`, is out of its reach.
pub fn spare_tasks(command: &mut Command, kept: u64) {
    // SAFETY: between fork and exec the closure makes system calls only, on a valid `rlimit`.
    unsafe {
        command.pre_exec(move || {
            let mut limit = libc::rlimit {
                rlim_cur: 0,
                rlim_max: 0,
            };
            checked(libc::getrlimit(libc::RLIMIT_NPROC, &mut limit))?;
            if limit.rlim_cur != libc::RLIM_INFINITY {
                limit.rlim_cur -= (limit.rlim_cur / 2).min(kept as libc::rlim_t);
                limit.rlim_max = limit.rlim_cur;
                checked(libc::setrlimit(libc::RLIMIT_NPROC, &limit))?;
            }
            Ok(())
        });
    }
}

/// Makes the command the kernel's first choice when memory runs out. With `no_writing`, it can
/// put no byte into any file.
pub fn hobble(command: &mut Command, no_writing: bool) {
    // SAFETY: between fork and exec the closure makes system calls only, on a valid `rlimit`.
    unsafe {
        command.pre_exec(move || {
            let _ = write_line(c"/proc/self/oom_score_adj", "1000");
            if no_writing {
                checked(libc::setrlimit(
                    libc::RLIMIT_FSIZE,
                    &libc::rlimit {
                        rlim_cur: 0,
                        rlim_max: 0,
                    },
                ))?;
            }
            Ok(())
        });
    }
}
