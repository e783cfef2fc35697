//! What a confined command may reach. Landlock rules only grant, so a folder that holds something
//! closed is granted entry by entry, around it.

use std::io;
use std::path::{Path, PathBuf};

use super::fence::Fence;
use crate::base::env::variable;
use crate::config::ExecMode;
use crate::storage::disk;
use crate::sys::landlock::{self, Access, Ruleset};

pub const SYSTEM: [&str; 18] = [
    "/bin",
    "/sbin",
    "/usr",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/opt",
    "/proc",
    "/sys",
    "/snap",
    "/nix",
    "/var/log",
    "/var/lib/dpkg",
    "/var/lib/apt",
    "/var/run/utmp",
    "/etc/resolv.conf",
    "/etc/localtime",
];
const DEVICES: [&str; 6] = [
    // A command leads a session of its own, so this is at most the terminal that it was given.
    "/dev/tty",
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
];
/// Root owns these, so dropping its capabilities does not close them.
const SYSTEM_SECRETS: [&str; 13] = [
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssh",
    "/etc/dropbear",
    "/etc/ssl/private",
    "/etc/pki/tls/private",
    "/etc/wireguard",
    "/etc/letsencrypt",
    "/etc/peacrab",
    "/etc/peacrab.env",
    "/etc/default/peacrab",
];

pub const NO_LANDLOCK: &str = "This kernel has no Landlock, so exec asks the owner before each command (\"ask\") \
    instead of using the sandbox. Boot with lsm=landlock on Linux 5.13 or later to get it.";

/// What the owner must hear at start, if this sandbox has a known way out.
pub fn way_out(is_root: bool, landlock: Option<u32>) -> Option<&'static str> {
    let warning = "peacrab runs as root on a kernel whose Landlock cannot close Unix sockets, so a \
    command can leave the sandbox through Docker's or systemd's. Run it as a user of its own (docs/install.md).";
    (is_root && landlock.is_some_and(|version| version < 9)).then_some(warning)
}

pub fn effective(mode: ExecMode) -> ExecMode {
    if mode == ExecMode::Sandbox && landlock::version().is_none() {
        ExecMode::Ask
    } else {
        mode
    }
}

/// `own` are folders made for the command, which it may write.
pub fn ruleset(fence: &Fence, own: &[&Path], may_write: bool) -> io::Result<Ruleset> {
    let rules = Ruleset::new(landlock::version().ok_or(io::ErrorKind::Unsupported)?)?;
    let mut closed: Vec<PathBuf> = SYSTEM_SECRETS
        .iter()
        .map(PathBuf::from)
        .chain(fence.hidden.clone())
        .chain(fence.foreign.clone())
        .collect();
    closed.push(fence.home.clone());

    // What the model can write, it can turn into a link to anywhere, so such paths grant nothing.
    let real = |path: PathBuf| {
        path.canonicalize()
            .ok()
            .filter(|_| !fence.writable().any(|folder| path.starts_with(folder)))
    };
    let system = SYSTEM
        .iter()
        .map(PathBuf::from)
        .chain(programs())
        .filter_map(real);
    let is_private = |path: &Path| {
        fence
            .foreign
            .iter()
            .chain([&fence.home])
            .any(|own| path.starts_with(own))
    };
    for path in system.filter(|path| !is_private(path)) {
        grant(&rules, &path, Access::Read, &closed, fence);
    }
    for path in fence
        .readable
        .iter()
        .filter(|path| path.canonicalize().is_ok_and(|real| real == **path))
    {
        grant(&rules, path, Access::Read, &closed, fence);
    }
    for folder in fence
        .writable()
        .filter(|path| path.canonicalize().is_ok_and(|real| real == **path))
    {
        let access = match fence.shared.as_ref() {
            _ if !may_write => Access::Read,
            Some(shared) if shared == folder => Access::WriteWithoutLinks,
            _ => Access::Write,
        };
        grant(&rules, folder, access, &closed, fence);
    }
    for device in DEVICES {
        let _ = rules.allow(Path::new(device), Access::Write);
    }
    if !fence.reaches_into(Path::new("/dev/shm")) {
        let _ = rules.allow(Path::new("/dev/shm"), Access::WriteKnown);
    }
    // Received documents and spilled output, whose names cannot be guessed.
    let _ = rules.allow(&fence.home.join("files"), Access::ReadKnown);
    for folder in own {
        rules.allow(folder, Access::Write)?;
    }
    Ok(rules)
}

/// A rule that cannot be added only leaves its path closed.
fn grant(rules: &Ruleset, path: &Path, access: Access, closed: &[PathBuf], fence: &Fence) {
    if closed.iter().any(|closed| closed == path) {
        return;
    }
    if !closed.iter().any(|closed| closed.starts_with(path)) {
        return drop(rules.allow(path, access));
    }
    // Even the names in the home, and in others' workspaces, are private.
    if !fence
        .foreign
        .iter()
        .chain([&fence.home])
        .any(|own| own.starts_with(path))
    {
        let _ = rules.allow(path, Access::List);
    }
    disk::entries(path)
        .filter(|entry| !entry.is_symlink() && !disk::is_unfinished(entry))
        .for_each(|entry| grant(rules, &entry, access, closed, fence));
}

/// The PATH and the libraries beside it, so that a Python or Node installed in a home folder runs.
pub(super) fn programs() -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = ["SSL_CERT_FILE", "SSL_CERT_DIR"]
        .into_iter()
        .filter_map(variable)
        .map(Into::into)
        .collect();
    for folder in std::env::split_paths(&variable("PATH").unwrap_or_default())
        .filter(|folder| folder.is_absolute())
    {
        match (disk::file_name(&folder), folder.parent()) {
            ("shims", Some(manager)) => paths.push(manager.to_owned()),
            ("bin", Some(prefix)) => {
                paths.extend(["lib", "libexec", "pyvenv.cfg"].map(|name| prefix.join(name)))
            }
            _ => {}
        }
        if variable("HOME").is_none_or(|home| !Path::new(&home).starts_with(&folder)) {
            paths.push(folder);
        }
    }
    paths
}
