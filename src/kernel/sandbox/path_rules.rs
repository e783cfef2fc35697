//! What a confined command may reach. Landlock rules only grant, so a folder that holds something
//! closed is granted entry by entry, around it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::path_policy::PathPolicy;
use crate::base::{disk, variable};
use crate::sys::landlock::Access;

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

/// `own` are folders made for the command, which it may write.
pub(crate) fn for_command(
    paths: &PathPolicy,
    own: &[&Path],
    may_write: bool,
) -> Vec<(OsString, Access)> {
    let mut rules = Vec::new();
    let closed: Vec<PathBuf> = SYSTEM_SECRETS
        .iter()
        .map(PathBuf::from)
        .chain(paths.hidden.clone())
        .chain(paths.private_folders().cloned())
        .collect();

    // What the model can write, it can turn into a link to anywhere, so such paths grant nothing.
    let real = |path: PathBuf| {
        path.canonicalize()
            .ok()
            .filter(|_| !paths.writable().any(|folder| path.starts_with(folder)))
    };
    let system = SYSTEM
        .iter()
        .map(PathBuf::from)
        .chain(programs())
        .filter_map(real);
    let is_private = |path: &Path| paths.private_folders().any(|own| path.starts_with(own));
    for path in system.filter(|path| !is_private(path)) {
        grant(&mut rules, &path, Access::Read, &closed, paths);
    }
    let is_real = |path: &&PathBuf| path.canonicalize().is_ok_and(|real| real == **path);
    for path in paths.readable.iter().filter(is_real) {
        grant(&mut rules, path, Access::Read, &closed, paths);
    }
    for folder in paths.writable().filter(is_real) {
        let access = match paths.shared.as_ref() {
            _ if !may_write => Access::Read,
            Some(shared) if shared == folder => Access::WriteWithoutLinks,
            _ => Access::Write,
        };
        grant(&mut rules, folder, access, &closed, paths);
    }
    for device in DEVICES {
        rules.push((device.into(), Access::Write));
    }
    if !paths.reaches_into(Path::new("/dev/shm")) {
        rules.push(("/dev/shm".into(), Access::WriteKnown));
    }
    // Received documents and spilled output, whose names cannot be guessed.
    rules.push((paths.home.join("files").into(), Access::ReadKnown));
    for folder in own {
        rules.push((folder.into(), Access::Write));
    }
    rules
}

fn grant(
    rules: &mut Vec<(OsString, Access)>,
    path: &Path,
    access: Access,
    closed: &[PathBuf],
    paths: &PathPolicy,
) {
    if closed.iter().any(|closed| closed == path) {
        return;
    }
    if !closed.iter().any(|closed| closed.starts_with(path)) {
        return rules.push((path.into(), access));
    }
    // Even the names in the home, and in others' workspaces, are private.
    if !paths.private_folders().any(|own| own.starts_with(path)) {
        rules.push((path.into(), Access::List));
    }
    disk::entries(path)
        .filter(|entry| !entry.is_symlink() && !disk::is_unfinished(entry))
        .for_each(|entry| grant(rules, &entry, access, closed, paths));
}

/// The PATH and the libraries beside it, so that a Python or Node installed in a home folder runs.
pub fn programs() -> Vec<PathBuf> {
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
