//! What a confined command may reach, as Landlock's rules and as mounts. Both only grant, so a folder
//! that holds something closed is granted entry by entry, around it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::command::{Confinement, Mount};
use super::path_policy::PathPolicy;
use super::probe::JailKind;
use crate::base::{disk, lock, variable};
use crate::limits::SYSTEM_PATHS_LAST;
use crate::sys::landlock::Access;

use super::path_lock::script_is_running;
use std::sync::{Arc, Mutex};
use std::time::Instant;
use std::{fs, io};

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
    "/nix/store",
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

/// No folder above these opens them: `/run` has the system's sockets, and a jail has the others of its own.
const NEVER_INHERITED: [&str; 3] = ["/run", "/dev", "/proc"];

/// A real path, and what a command may do there and below.
type Rule = (PathBuf, Access);

/// The system alone.
pub(super) fn for_probe(kind: JailKind) -> Confinement {
    let nowhere = PathBuf::from("/dev/null/nowhere");
    for_command(
        kind,
        &PathPolicy::isolated(&nowhere, nowhere.clone(), Vec::new(), Vec::new()),
        &[],
        false,
    )
}

/// `extra` is what this one command gets beside the policy: folders made for it, and stored files.
pub(super) fn for_command(
    kind: JailKind,
    paths: &PathPolicy,
    extra: &[Rule],
    may_write: bool,
) -> Confinement {
    let system = system_paths();
    let mut rules = rules_of(paths, &system, may_write);
    rules.extend_from_slice(extra);
    // Without namespaces, `/proc` shows what everyone runs, and Landlock does not cover `chmod`.
    let is_apart = !kind.has_namespaces && !paths.foreign.is_empty();
    if kind.has_namespaces || is_apart {
        rules.retain(|(path, _)| path != Path::new("/proc"));
    }
    if is_apart {
        let is_no_process = |entry: &PathBuf| disk::file_name(entry).parse::<u32>().is_err();
        rules.extend(
            disk::entries(Path::new("/proc"))
                .filter(is_no_process)
                .map(|entry| (entry, Access::Read)),
        );
    }
    let mut closed: Vec<PathBuf> = paths
        .hidden
        .iter()
        .chain(paths.private_folders())
        .cloned()
        .collect();
    // Mounts can cover these instead, which is far quicker than granting all else in `/etc`.
    closed.extend(
        SYSTEM_SECRETS
            .iter()
            .filter(|_| !kind.has_namespaces)
            .map(PathBuf::from),
    );
    let (mut landlock_rules, mut mounts) = (around(&rules, &closed, paths), Vec::new());
    if kind.has_namespaces {
        let links = system
            .iter()
            .flat_map(|own| own.links.clone())
            .chain(links_on_the_way(&paths.home));
        mounts.extend(
            links
                .collect::<BTreeSet<_>>()
                .into_iter()
                .map(|(path, to)| (path, Mount::Link(to.into()))),
        );
        mounts.extend(as_mounts(landlock_rules.clone(), extra));
    } else if !paths.reaches_into(Path::new("/dev/shm")) {
        landlock_rules.push(("/dev/shm".into(), Access::WriteKnown));
    }
    landlock_rules.extend(DEVICES.map(|device| (device.into(), Access::Write)));
    Confinement {
        kind,
        paths: landlock_rules
            .into_iter()
            .map(|(path, access)| (path.into(), access))
            .collect(),
        mounts: mounts
            .into_iter()
            .map(|(path, mount)| (path.into(), mount))
            .collect(),
        denies_links: kind.landlock.is_none() && may_write && paths.shared.is_some(),
        denies_modes: is_apart,
    }
}

/// Keeps a command from changing `scripts`. No folder above one can be renamed either, since each is a mount.
pub(super) fn protect(
    confinement: &mut Confinement,
    paths: &PathPolicy,
    scripts: &[PathBuf],
) -> io::Result<()> {
    if !scripts.is_empty() && !confinement.kind.has_namespaces {
        return Err(script_is_running());
    }
    let is_inside = |path: &&Path| {
        path.parent()
            .is_some_and(|parent| paths.check_writable(parent).is_ok())
    };
    let all: BTreeSet<_> = scripts
        .iter()
        .flat_map(|script| script.ancestors())
        .filter(is_inside)
        .collect();
    let bind = |path: &Path| Mount::Bind {
        source: path.into(),
        is_writable: !scripts.iter().any(|script| script == path),
    };
    confinement.add_binds(
        all.into_iter()
            .filter(|path| paths.check_writable(path).is_ok())
            .map(|path| (path.into(), bind(path))),
    );
    Ok(())
}

struct SystemPath {
    written: PathBuf,
    real: PathBuf,
    links: Vec<(PathBuf, PathBuf)>,
}

/// Resolving these takes hundreds of system calls, so commands that follow each other share that.
fn system_paths() -> Arc<Vec<SystemPath>> {
    static LAST: Mutex<Option<(Instant, Arc<Vec<SystemPath>>)>> = Mutex::new(None);
    let resolve = |written: PathBuf| {
        let real = written.canonicalize().ok()?;
        Some(SystemPath {
            links: if real == written {
                Vec::new()
            } else {
                links_on_the_way(&written)
            },
            written,
            real,
        })
    };
    let mut last = lock(&LAST);
    last.take_if(|(at, _)| at.elapsed() > SYSTEM_PATHS_LAST);
    let resolve_all = || {
        (
            Instant::now(),
            Arc::new(
                SYSTEM
                    .iter()
                    .map(PathBuf::from)
                    .chain(programs())
                    .filter_map(resolve)
                    .collect(),
            ),
        )
    };
    Arc::clone(&last.get_or_insert_with(resolve_all).1)
}

fn rules_of(paths: &PathPolicy, system: &[SystemPath], may_write: bool) -> Vec<Rule> {
    // What the model can write, it can turn into a link to anywhere, so such paths grant nothing.
    let is_writable = |path: &Path| paths.writable().any(|folder| path.starts_with(folder));
    let is_private = |path: &PathBuf| paths.private_folders().any(|own| path.starts_with(own));
    let system = system
        .iter()
        .filter(|own| !is_writable(&own.written))
        .map(|own| own.real.clone());
    let mut rules: Vec<Rule> = system
        .filter(|path| !is_private(path))
        .map(|path| (path, Access::Read))
        .collect();
    let is_real = |path: &&PathBuf| path.canonicalize().is_ok_and(|real| real == **path);
    rules.extend(
        paths
            .readable
            .iter()
            .filter(is_real)
            .map(|path| (path.clone(), Access::Read)),
    );
    for folder in paths.writable().filter(is_real) {
        let access = match paths.shared.as_ref() {
            _ if !may_write => Access::Read,
            Some(shared) if shared == folder => Access::WriteWithoutLinks,
            _ => Access::Write,
        };
        rules.push((folder.clone(), access));
    }
    rules
}

/// The same rules, less what is `closed`.
fn around(rules: &[Rule], closed: &[PathBuf], paths: &PathPolicy) -> Vec<Rule> {
    let (mut open, mut waiting) = (Vec::new(), rules.to_vec());
    while let Some((path, access)) = waiting.pop() {
        if closed.contains(&path) {
            continue;
        }
        if path != Path::new("/") && !closed.iter().any(|closed| closed.starts_with(&path)) {
            open.push((path, access));
            continue;
        }
        let is_inherited = |entry: &PathBuf| {
            !disk::is_unfinished(entry)
                && !NEVER_INHERITED.iter().any(|own| entry == Path::new(own))
        };
        waiting.extend(
            disk::entries(&path)
                .filter(is_inherited)
                .map(|entry| (entry, access)),
        );
        // Even the names in the home, and in others' workspaces, are private.
        if !paths.private_folders().any(|own| own.starts_with(&path)) {
            open.push((path, Access::List));
        }
    }
    open
}

fn as_mounts(mut rules: Vec<Rule>, extra: &[Rule]) -> Vec<(PathBuf, Mount)> {
    // A device can be written through a read-only mount, and its mode cannot.
    rules.extend(DEVICES.map(|device| (device.into(), Access::Read)));
    // Each folder before what is in it, and the wider right first.
    rules.sort_by(|(a, first), (b, second)| a.cmp(b).then(second.cmp(first)));
    let (mut mounts, mut bound) = (Vec::new(), Vec::<(PathBuf, bool)>::new());
    for (path, access) in rules {
        let is_writable = access > Access::Read;
        bound.retain(|(above, _)| path.starts_with(above));
        if bound
            .iter()
            .any(|(_, has_writes)| *has_writes >= is_writable)
        {
            continue;
        }
        let mount = match (access, path.read_link()) {
            (Access::List, _) => Mount::Folder,
            (_, Ok(to)) => Mount::Link(to.into()),
            _ => {
                bound.push((path.clone(), is_writable));
                Mount::Bind {
                    source: path.clone().into(),
                    is_writable,
                }
            }
        };
        mounts.push((path, mount));
    }
    // A mount lets a command connect to any socket in it, even a read-only one.
    let is_outside = |socket: &PathBuf| !extra.iter().any(|(own, _)| socket.starts_with(own));
    let is_bound = |path: &PathBuf| {
        mounts
            .iter()
            .any(|(own, mount)| matches!(mount, Mount::Bind { .. }) && path.starts_with(own))
    };
    let covered: Vec<_> = listening_sockets()
        .into_iter()
        .filter(is_outside)
        .chain(SYSTEM_SECRETS.map(PathBuf::from))
        .filter(is_bound)
        .collect();
    mounts.extend(covered.into_iter().map(|path| (path, Mount::Cover)));
    mounts
}

/// The real paths of the Unix sockets that this system's programs have bound.
fn listening_sockets() -> BTreeSet<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let named: BTreeSet<_> = table
        .lines()
        .filter_map(|line| Some(line.split_once(" /")?.1))
        .collect();
    named
        .into_iter()
        .flat_map(|path| Path::new("/").join(path).canonicalize())
        .collect()
}

/// Each link that `path` leads through, so that it has the same meaning in a jail.
fn links_on_the_way(path: &Path) -> Vec<(PathBuf, PathBuf)> {
    let (mut links, mut waiting) = (Vec::new(), vec![path.to_owned()]);
    // A path that resolves has no circle.
    while let Some(path) = waiting.pop().filter(|path| path.exists()) {
        for link in path.ancestors() {
            if let (Ok(to), Some(parent), Some(name)) =
                (link.read_link(), link.parent(), link.file_name())
                && let Ok(parent) = parent.canonicalize()
            {
                waiting.push(parent.join(&to));
                links.push((parent.join(name), to));
            }
        }
    }
    links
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
