//! Confining this process with Landlock, and taking root's capabilities from it.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::Path;

use libc::{c_long, c_ulong};
use serde::{Deserialize, Serialize};

use super::errno::checked;
use super::files::open_unlinked;
use super::process::deny_new_privileges;

// Access rights, from the kernel's `landlock.h`.
const EXECUTE: u64 = 1;
const WRITE_FILE: u64 = 1 << 1;
const READ_FILE: u64 = 1 << 2;
const READ_DIR: u64 = 1 << 3;
const MAKE_DEVICES: u64 = 1 << 6 | 1 << 11;
/// Making a symbolic link, and linking or moving anything in from another folder.
const BRING_LINKS: u64 = 1 << 12 | 1 << 13;
const TRUNCATE: u64 = 1 << 14;
const DEVICE_IOCTL: u64 = 1 << 15;
/// Connecting to a Unix socket that another process has made.
const CONNECT: u64 = 1 << 16;
const WRITE: u64 = !(MAKE_DEVICES | CONNECT);
const FOR_FILES: u64 = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | DEVICE_IOCTL;
const SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS: u64 = 0b11;

/// From the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    List,
    Read,
    /// Files can be made and used by name, but not listed.
    WriteKnown,
    WriteWithoutLinks,
    Write,
    /// Only commands put anything there, so its Unix sockets may be used too.
    Own,
}

/// From this version on, Landlock covers Unix sockets.
pub const COVERS_SOCKETS: u32 = 9;

/// The kernel's Landlock version, if it has Landlock switched on. Android kills whoever asks, so
/// only a jail does.
pub fn version() -> Option<u32> {
    // SAFETY: with a null pointer, size zero and flag 1, the call only reports the version.
    let version =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1usize) };
    u32::try_from(version).ok().filter(|&version| version > 0)
}

/// Denies every access that this kernel can control, except what is then allowed.
pub struct Ruleset {
    fd: OwnedFd,
    handled: u64,
}

impl Ruleset {
    pub fn new(paths: &[(OsString, Access)]) -> io::Result<Ruleset> {
        let version = version().ok_or(io::Error::from_raw_os_error(libc::ENOSYS))?;
        let rights = match version {
            1 => 13,
            2 => 14,     // linking and renaming across folders
            3 | 4 => 15, // truncating
            5..=8 => 16, // ioctl on devices
            _ => 17,     // connecting to Unix sockets by path
        };
        let handled = (1u64 << rights) - 1;
        let scoped = if version >= 6 {
            SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS
        } else {
            0
        };
        let attributes = [handled, 0, scoped];
        // SAFETY: the array has the layout of `landlock_ruleset_attr`; older kernels accept a zeroed tail.
        let fd = checked(unsafe {
            libc::syscall(
                libc::SYS_landlock_create_ruleset,
                &attributes,
                size_of_val(&attributes),
                0usize,
            )
        })?;
        // SAFETY: the descriptor is new, and nothing else owns it.
        let fd = unsafe { OwnedFd::from_raw_fd(fd as i32) };
        let ruleset = Ruleset { fd, handled };
        for (path, access) in paths {
            // A rule that cannot be added only leaves its path closed.
            let _ = ruleset.allow(Path::new(path), *access);
        }
        Ok(ruleset)
    }

    /// Allows `access` to `path` and all beneath it. A link anywhere in it grants nothing.
    pub fn allow(&self, path: &Path, access: Access) -> io::Result<()> {
        #[repr(C, packed)]
        struct PathBeneath {
            allowed: u64,
            parent: i32,
        }
        let file = open_unlinked(path)?;
        let mut allowed = match access {
            Access::List => READ_DIR,

            Access::Read => EXECUTE | READ_FILE | READ_DIR,
            Access::WriteWithoutLinks => WRITE & !BRING_LINKS,
            Access::WriteKnown => WRITE & !READ_DIR,
            Access::Write => WRITE,
            Access::Own => !MAKE_DEVICES,
        };
        if !file.metadata()?.is_dir() {
            allowed &= FOR_FILES;
        }
        let rule = PathBeneath {
            allowed: allowed & self.handled,
            parent: file.as_raw_fd(),
        };
        let ruleset = c_long::from(self.fd.as_raw_fd());
        // SAFETY: rule type 1 takes a `landlock_path_beneath_attr`, which `rule` is.
        checked(unsafe {
            libc::syscall(libc::SYS_landlock_add_rule, ruleset, 1usize, &rule, 0usize)
        })
        .map(drop)
    }

    /// The rules hold for this process and all that it starts.
    pub(crate) fn enforce(self) -> io::Result<()> {
        deny_new_privileges()?;
        let ruleset = c_long::from(self.fd.as_raw_fd());
        // SAFETY: no memory is passed.
        checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0usize) })
            .map(drop)
    }
}

pub(crate) fn drop_capabilities() -> io::Result<()> {
    const CAPABILITY_VERSION_3: u32 = 0x2008_0522;
    const NONE: c_ulong = 0;
    let (header, no_capabilities) = ([CAPABILITY_VERSION_3, 0], [0u32; 6]);
    // SAFETY: `capset` gets a header and two empty capability sets in the kernel's layout; `prctl` takes numbers.
    unsafe {
        for capability in 0..64 as c_ulong {
            // Fails for a user without capabilities, whom `no_new_privs` keeps from gaining any.
            libc::prctl(libc::PR_CAPBSET_DROP, capability, NONE, NONE, NONE);
        }
        checked(libc::syscall(libc::SYS_capset, &header, &no_capabilities)).map(drop)
    }
}
