//! This process: its limits and its memory.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::errno::checked;

const NOTHING: libc::rlimit = libc::rlimit {
    rlim_cur: 0,
    rlim_max: 0,
};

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
pub(crate) fn tune_allocator() {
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
pub(crate) fn restart_with_small_caches() {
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
pub(crate) fn release_memory() {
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

/// A user's processes and threads share one limit. This lowers ours for good, so that half of
/// it, up to `most`, is left to the user's other processes.
pub(crate) fn reserve_tasks(most: u64) -> io::Result<()> {
    let mut limit = NOTHING;
    // SAFETY: both calls get a pointer to a valid `rlimit`.
    unsafe {
        checked(libc::getrlimit(libc::RLIMIT_NPROC, &mut limit))?;
        if limit.rlim_cur != libc::RLIM_INFINITY {
            limit.rlim_cur -= (limit.rlim_cur / 2).min(most as libc::rlim_t);
            limit.rlim_max = limit.rlim_cur;
            checked(libc::setrlimit(libc::RLIMIT_NPROC, &limit))?;
        }
    }
    Ok(())
}

/// From now on this process can put no byte into any file.
pub(crate) fn deny_file_growth() -> io::Result<()> {
    // SAFETY: the call gets a pointer to a valid `rlimit`.
    checked(unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &NOTHING) }).map(drop)
}

/// No exec gives this process more rights than it has. Landlock and seccomp require that.
pub(crate) fn deny_new_privileges() -> io::Result<()> {
    let (on, none): (libc::c_ulong, libc::c_ulong) = (1, 0);
    // SAFETY: no memory is passed.
    checked(unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, none, none, none) }).map(drop)
}
