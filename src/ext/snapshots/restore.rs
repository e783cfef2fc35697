//! Making files as a snapshot has them.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use peacrab::base::disk;
use peacrab::sandbox::PathPolicy;
use peacrab::sys;

use super::copies::Copies;
use super::tree::{Change, Content, Kind, Node, StoredPath};
use peacrab::base::Digest;
use std::collections::BTreeMap;

fn is_folder(node: &Option<Node>) -> bool {
    node.as_ref().is_some_and(|node| node.kind == Kind::Folder)
}

/// Makes each change, which must be in a tree's order. Returns those that failed. It can be repeated.
pub fn restore(
    paths: &PathPolicy,
    copies: &Copies,
    changes: &[Change],
) -> Vec<(StoredPath, io::Error)> {
    let mut failures = BTreeMap::new();
    let mut step = |change: &Change, work: &dyn Fn(&Path) -> io::Result<()>| {
        if !failures.contains_key(&change.path)
            && let Err(cause) = in_folder(paths, &change.path.under(&paths.home), work)
        {
            failures.insert(change.path.clone(), cause);
        }
    };
    // What is in a folder goes before the folder does, and comes after it.
    for change in changes.iter().rev() {
        if change.before.is_some()
            && (change.after.is_none() || is_folder(&change.before) != is_folder(&change.after))
        {
            step(change, &|entry| remove(entry, is_folder(&change.before)));
        }
    }
    // A file gets its name only once it is on the disk, and one sync serves them all.
    let made = || {
        changes
            .iter()
            .flat_map(|change| Some((change, change.after.as_ref()?)))
    };
    made().for_each(|(change, node)| step(change, &|entry| make(entry, node, copies)));
    sync(paths, changes);
    for (change, _) in made().filter(|(_, node)| node.kind != Kind::Folder) {
        step(change, &place);
    }
    for (change, node) in changes
        .iter()
        .rev()
        .filter(|change| is_folder(&change.after))
        .flat_map(|change| Some((change, change.after.as_ref()?)))
    {
        let path = change.path.under(&paths.home);
        let found = paths.find(&path).and_then(|found| {
            if found.real == path {
                Ok(found)
            } else {
                Err(ErrorKind::NotADirectory.into())
            }
        });
        step(change, &|_| {
            found.as_ref().map_or(Ok(()), |found| {
                fs::set_permissions(found.path(), Permissions::from_mode(node.mode))
            })
        });
    }
    sync(paths, changes);
    failures.into_iter().collect()
}

fn sync(paths: &PathPolicy, changes: &[Change]) {
    for root in paths.writable().filter(|root| {
        changes
            .iter()
            .any(|change| change.path.under(&paths.home).starts_with(root))
    }) {
        let _ = fs::File::open(root).and_then(|root| sys::sync_file_system(&root));
    }
}

/// The same each time, so that a repeat clears what a crash has left.
fn temporary_of(entry: &Path) -> std::path::PathBuf {
    let name = entry.file_name().unwrap_or_default();
    entry.with_file_name(format!(
        ".{}.tmp",
        Digest::of(name.as_encoded_bytes()).hex(6)
    ))
}

fn place(entry: &Path) -> io::Result<()> {
    let placed = fs::rename(temporary_of(entry), entry);
    // A rename between two names of one file leaves both.
    let _ = fs::remove_file(temporary_of(entry));
    placed
}

/// Gives `work` a path to the entry that no link can redirect. A read-only folder is opened meanwhile.
fn in_folder(
    paths: &PathPolicy,
    path: &Path,
    work: &dyn Fn(&Path) -> io::Result<()>,
) -> io::Result<()> {
    let folder = paths.writable_parent(path)?;
    let entry = folder.path().join(path.file_name().unwrap_or_default());
    let is_closed = folder.stats.mode() & 0o300 != 0o300;
    if is_closed {
        fs::set_permissions(
            folder.path(),
            Permissions::from_mode(folder.stats.mode() | 0o300),
        )?;
    }
    let done = work(&entry);
    if is_closed {
        fs::set_permissions(folder.path(), folder.stats.permissions())?;
    }
    // What root makes in a user's folder is that user's.
    if sys::is_root() && entry.symlink_metadata().is_ok_and(|made| made.uid() == 0) {
        let _ = lchown(&entry, Some(folder.stats.uid()), Some(folder.stats.gid()));
    }
    done
}

fn remove(entry: &Path, is_folder: bool) -> io::Result<()> {
    match entry.symlink_metadata() {
        Ok(now) if now.is_dir() && is_folder => fs::remove_dir(entry),
        Ok(now) if !now.is_dir() && !is_folder => fs::remove_file(entry),
        _ => Ok(()),
    }
}

/// Makes a folder, or else what `place` is to put at `entry`.
fn make(entry: &Path, node: &Node, copies: &Copies) -> io::Result<()> {
    let temporary = temporary_of(entry);
    let _ = fs::remove_file(&temporary);
    let made = match &node.kind {
        Kind::Folder if entry.symlink_metadata().is_ok_and(|now| now.is_dir()) => return Ok(()),
        Kind::Folder => return fs::create_dir(entry),
        Kind::Link(to) => symlink(&to.0, &temporary),
        Kind::File(Content::Copied(name)) => disk::private()
            .create_new(true)
            .open(&temporary)
            .and_then(|file| {
                copies.write_to(name, &file)?;
                file.set_permissions(Permissions::from_mode(node.mode))?;
                if !node.is_written() {
                    file.set_modified(
                        UNIX_EPOCH + Duration::from_nanos(node.stamp.2.max(0) as u64),
                    )?;
                }
                Ok(())
            }),
        Kind::File(Content::Linked(name)) => match copies.open(name)? {
            file if node.fits(&file.metadata()?) => {
                file.set_permissions(Permissions::from_mode(node.mode))?;
                fs::hard_link(copies.folder.join(name), &temporary)
            }
            _ => Err(io::Error::other(
                "it was too large for a copy, and has been written over",
            )),
        },
        Kind::File(Content::Unkept(_)) => Err(io::Error::other("no copy of it could be kept")),
    };
    made.inspect_err(|_| _ = fs::remove_file(&temporary))
}

/// Whether the real path `path` has this content, whatever its mode. Nothing is behind a link.
pub fn holds(paths: &PathPolicy, path: &Path, state: &Option<Node>) -> bool {
    let stats = paths
        .writable_parent(path)
        .and_then(|_| path.symlink_metadata())
        .ok();
    let (Some(node), Some(stats)) = (state, &stats) else {
        return state.is_none() && stats.is_none();
    };
    match &node.kind {
        Kind::Folder => stats.is_dir(),
        Kind::Link(to) => path.read_link().is_ok_and(|now| now == to.0),
        Kind::File(Content::Copied(name)) => {
            let digest = || paths.find(path)?.open().and_then(Digest::of_all);
            stats.is_file()
                && stats.len() == node.bytes()
                && digest().is_ok_and(|digest| digest.hex(16) == *name)
        }
        Kind::File(_) => node.fits(stats),
    }
}
