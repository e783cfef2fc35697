//! Writing files so that a power cut leaves the old content or the new, never a mixture.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::threads::lock;
use crate::limits::WRITE_BACK;
use crate::sys;

/// The folders that a thread is making. One that can be seen already may not be safe yet.
static MAKING: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Makes a private folder and those above it, each synced into its parent.
pub fn make_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() && !lock(&MAKING).iter().any(|other| other == path) {
        return Ok(());
    }
    if let Some(parent) = path.parent() {
        make_folder(parent)?;
    }
    lock(&MAKING).push(path.to_owned());
    let made = match DirBuilder::new().mode(0o700).create(path) {
        Err(cause) if !(cause.kind() == ErrorKind::AlreadyExists && path.is_dir()) => Err(cause),
        _ => sync_parent(path),
    };
    lock(&MAKING).retain(|other| other != path);
    made
}

/// A process that was killed may have made a name and not synced it, and the next would build on that.
pub fn settle(home: &Path) {
    let sessions = entries(&home.join("agents")).flat_map(|agent| [agent.join("sessions"), agent]);
    let is_fresh = |stats: Metadata| {
        let age = stats.modified().ok().and_then(|at| at.elapsed().ok());
        stats.is_dir() && age.is_none_or(|age| age < WRITE_BACK)
    };
    for folder in entries(home).chain(sessions).chain([home.to_owned()]) {
        if folder.metadata().is_ok_and(is_fresh) {
            let _ = File::open(folder).and_then(|folder| folder.sync_all());
        }
    }
}

/// A new, renamed or deleted name is durable only once its folder is synced.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent()
        .map_or(Ok(()), |parent| File::open(parent)?.sync_all())
}

/// Options for a file that only its owner can read.
pub fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(0o600);
    options
}

/// Replaces `path` at one stroke. It gets the owner and mode of `like`, or else is private.
pub fn replace(path: &Path, content: &[u8], like: Option<&Metadata>) -> io::Result<()> {
    let temporary = path.with_file_name(format!(".{}.tmp", sys::random_hex(6)));
    let written = private()
        .create_new(true)
        .open(&temporary)
        .and_then(|mut file| {
            if let Some(like) = like {
                let own = file.metadata()?;
                if (own.uid(), own.gid()) != (like.uid(), like.gid()) {
                    fchown(&file, Some(like.uid()), Some(like.gid()))?;
                }
                file.set_permissions(like.permissions())?;
            }
            file.write_all(content)?;
            file.sync_all()?;
            fs::rename(&temporary, path)
        });
    if written.is_err() {
        let _ = fs::remove_file(&temporary);
    }
    written.and_then(|()| sync_parent(path))
}

/// Writes into the file itself. What makes it longer goes first, so that a full disk leaves it as it was.
pub fn overwrite(path: &Path, content: &[u8]) -> io::Result<()> {
    let file = OpenOptions::new().write(true).open(path)?;
    let before = file.metadata()?.len();
    let (start, growth) = content.split_at(content.len().min(before as usize));
    file.write_all_at(growth, before)
        .inspect_err(|_| _ = file.set_len(before))?;
    file.write_all_at(start, 0)?;
    file.set_len(content.len() as u64)?;
    file.sync_data()
}

/// Inode, size, and the time of the last change of any kind. `None` for what does not exist.
pub type Stamp = Option<(u64, u64, i64, i64)>;

pub fn stamp(path: &Path) -> Stamp {
    path.metadata()
        .ok()
        .map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

/// Whether `path` still leads to `file`, which nobody has removed or replaced.
pub(crate) fn is_at(file: &File, path: &Path) -> bool {
    let identity = |stats: io::Result<Metadata>| stats.ok().map(|stats| (stats.dev(), stats.ino()));
    identity(path.metadata()).is_some_and(|named| Some(named) == identity(file.metadata()))
}

/// At most `bytes` from `source`, and whether more followed.
pub fn read_up_to(source: impl Read, bytes: usize) -> io::Result<(Vec<u8>, bool)> {
    let mut content = Vec::new();
    source.take(bytes as u64 + 1).read_to_end(&mut content)?;
    let more = content.len() > bytes;
    content.truncate(bytes);
    Ok((content, more))
}

/// What lies in `folder`, in no order. A missing folder is empty.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

pub fn file_name(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or("")
}

/// Whether `path` is a file that `replace` is still writing.
pub fn is_unfinished(path: &Path) -> bool {
    let random = file_name(path)
        .strip_prefix('.')
        .and_then(|name| name.strip_suffix(".tmp"));
    random.is_some_and(|hex| hex.len() == 12 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// The entry of `folder` that has `name` in any letter case, or else the path that it would have.
pub fn in_any_case(folder: &Path, name: &str) -> PathBuf {
    let exact = folder.join(name);
    if exact.exists() {
        return exact;
    }
    entries(folder)
        .find(|path| file_name(path).eq_ignore_ascii_case(name))
        .unwrap_or(exact)
}
