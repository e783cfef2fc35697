//! A command's own root: an empty file system, with only what it may reach mounted in it.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::command::Mount;
use crate::sys::{self, mounts};

// While it is built, the system's root and the new one lie side by side.
const OLD: &str = "/old";
const NEW: &str = "/new";
const CLOSED_FILE: &str = "/file";
const CLOSED_FOLDER: &str = "/folder";

fn under(root: &str, path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    Path::new(root).join(path.strip_prefix("/").unwrap_or(path))
}

fn new_folder(path: &str) -> io::Result<PathBuf> {
    let folder = under(NEW, path);
    fs::create_dir_all(&folder).map(|()| folder)
}

/// This process must have mount and PID namespaces of its own.
pub fn enter(all: &[(OsString, Mount)]) -> io::Result<()> {
    set_system_aside()?;
    mounts::new_processes(&new_folder("/proc")?)?;
    symlink(under(NEW, "/proc"), "/proc")?;
    mounts::new_terminals(&new_folder("/dev/pts")?)?;
    mounts::new_memory(&new_folder("/dev/shm")?, c"size=64m")?;
    for (name, target) in [
        ("ptmx", "pts/ptmx"),
        ("fd", "/proc/self/fd"),
        ("stdin", "fd/0"),
        ("stdout", "fd/1"),
        ("stderr", "fd/2"),
    ] {
        symlink(target, under(NEW, "/dev").join(name))?;
    }
    for (path, mount) in all {
        add(&under(NEW, path), mount)?;
    }
    mounts::deny_writes(Path::new(NEW))?;
    mounts::replace_root(Path::new(NEW))
}

fn set_system_aside() -> io::Result<()> {
    // Any folder would do. It is uncovered again once this mount has become the root.
    const PLACE: &str = "/dev";
    mounts::make_private()?;
    mounts::new_memory(Path::new(PLACE), c"")?;
    fs::create_dir(under(PLACE, OLD))?;
    mounts::pivot(Path::new(PLACE), &under(PLACE, OLD))?;
    File::create(CLOSED_FILE)?;
    fs::create_dir(CLOSED_FOLDER)?;
    for closed in [CLOSED_FILE, CLOSED_FOLDER] {
        fs::set_permissions(closed, Permissions::from_mode(0o000))?;
    }
    fs::create_dir(NEW)?;
    mounts::new_memory(Path::new(NEW), c"mode=755")
}

fn add(target: &Path, mount: &Mount) -> io::Result<()> {
    let make_parent = || fs::create_dir_all(target.parent().unwrap_or(target));
    match mount {
        Mount::Folder => fs::create_dir_all(target),
        Mount::Link(_) if target.symlink_metadata().is_ok() => Ok(()),
        Mount::Link(to) => make_parent().and_then(|()| symlink(to, target)),
        Mount::Bind {
            source,
            is_writable,
        } => {
            // What has gone, or has become a link, is only left out.
            let Ok(source) = sys::open_unlinked(&under(OLD, source)) else {
                return Ok(());
            };
            if source.metadata()?.is_dir() {
                fs::create_dir_all(target)?;
            } else if !target.exists() {
                make_parent().and_then(|()| File::create_new(target))?;
            }
            mounts::bind(&sys::path_of(&source), target)?;
            if *is_writable {
                Ok(())
            } else {
                mounts::deny_writes_below(target)
            }
        }
        Mount::Cover => match target.symlink_metadata() {
            Ok(found) if found.is_symlink() => Ok(()),
            Ok(found) => {
                let cover = if found.is_dir() {
                    CLOSED_FOLDER
                } else {
                    CLOSED_FILE
                };
                mounts::bind(Path::new(cover), target).and_then(|()| mounts::deny_writes(target))
            }
            Err(cause)
                if matches!(
                    cause.kind(),
                    ErrorKind::NotFound | ErrorKind::PermissionDenied
                ) =>
            {
                Ok(())
            }
            Err(cause) => Err(cause),
        },
    }
}
