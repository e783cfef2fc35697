//! Which files may be opened. A path is judged after it is opened, by where the kernel says it led,
//! and then used only through that descriptor, so neither a link nor a race can lead outside.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use super::workspace_scope::SHARED;
use crate::base::disk;
use crate::sys;

/// It is made by `WorkspaceScope::paths`, or by `isolated`. A tool has only its `Permit`.
#[derive(Clone)]
pub struct PathPolicy {
    pub home: PathBuf,
    pub workspace: PathBuf,
    /// Skill folders, and those that the config adds.
    pub(crate) readable: Vec<PathBuf>,
    /// The agent's `writeDirs`.
    pub(super) write_dirs: Vec<PathBuf>,
    /// Closed even inside a folder that is open.
    pub(super) hidden: Vec<PathBuf>,
    /// The folder that members write together. Commands can make no link in it, by which one
    /// person could lead another's tools astray.
    pub(super) shared: Option<PathBuf>,
    /// Workspaces that are not this run's. Like the home, no folder around one opens it.
    pub(super) foreign: Vec<PathBuf>,
}

/// A file or folder that is held but not opened, which for a FIFO or a device could block or do harm.
pub struct Found {
    handle: File,
    pub real: PathBuf,
    pub stats: Metadata,
}

impl Found {
    fn at(path: &Path) -> io::Result<Found> {
        let handle = sys::open_path(path, true)?;
        let found = Found {
            stats: handle.metadata()?,
            handle,
            real: PathBuf::new(),
        };
        let real =
            fs::read_link(found.path()).map_err(|_| io::Error::other("/proc is not mounted"))?;
        Ok(Found { real, ..found })
    }

    /// A path that leads to this very file, whatever has been renamed since.
    pub fn path(&self) -> PathBuf {
        sys::path_of(&self.handle)
    }

    pub fn open(&self) -> io::Result<File> {
        if !self.stats.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        File::open(self.path())
    }

    /// What lies in a folder, in no order.
    pub fn entries(&self) -> impl Iterator<Item = FolderEntry> {
        disk::entries(&self.path()).map(|path| FolderEntry {
            name: path.file_name().unwrap_or_default().to_owned(),
            is_folder: path.is_dir(),
            is_link: path.is_symlink(),
        })
    }
}

pub struct FolderEntry {
    pub name: OsString,
    /// Also for a link to one.
    pub is_folder: bool,
    pub is_link: bool,
}

fn outside(what: &str) -> io::Error {
    io::Error::new(ErrorKind::PermissionDenied, format!("it is outside {what}"))
}

impl PathPolicy {
    /// For a program that serves no agent: it has a folder of its own, and `readable`.
    pub fn isolated(
        home: &Path,
        workspace: PathBuf,
        readable: Vec<PathBuf>,
        foreign: Vec<PathBuf>,
    ) -> PathPolicy {
        PathPolicy {
            home: home.to_owned(),
            workspace,
            readable,
            write_dirs: Vec::new(),
            hidden: Vec::new(),
            shared: None,
            foreign,
        }
    }

    /// Whether the workspace is the household's folder, as in a group.
    pub fn is_in_shared(&self) -> bool {
        self.shared.as_ref() == Some(&self.workspace)
    }

    /// The household's folder alone, if this policy writes there. It may not exist yet.
    pub fn shared_alone(&self) -> Option<PathPolicy> {
        let own = self.foreign.is_empty().then(|| self.workspace.join(SHARED));
        let shared = self.shared.clone().or(own)?;
        Some(PathPolicy {
            shared: Some(shared.clone()),
            ..PathPolicy::isolated(&self.home, shared, Vec::new(), self.foreign.clone())
        })
    }

    pub(crate) fn close(&mut self, paths: Vec<PathBuf>) {
        self.hidden.extend(paths);
    }

    /// The shared folder, the `writeDirs` and the hidden paths, by which two policies can be compared.
    pub fn extent(&self) -> (&Option<PathBuf>, &[PathBuf], &[PathBuf]) {
        (&self.shared, &self.write_dirs, &self.hidden)
    }

    pub fn find(&self, path: &Path) -> io::Result<Found> {
        let found = Found::at(&self.workspace.join(path))?;
        if !self.is_readable(&found.real) {
            return Err(outside("the workspace and the readable folders"));
        }
        self.check_hidden(&found.real)?;
        Ok(found)
    }

    /// Opens a file in a folder that was found. For all but a link, that is much cheaper than finding it.
    pub fn open_in(&self, folder: &Found, name: &OsStr) -> io::Result<File> {
        let real = folder.real.join(name);
        self.check_hidden(&real)?;
        match sys::open_plain_in(&folder.handle, name) {
            Ok(file) if file.metadata()?.is_file() => Ok(file),
            _ => self.find(&real)?.open(),
        }
    }

    /// A readable folder that contains the home does not open the home.
    pub(crate) fn is_readable(&self, real: &Path) -> bool {
        let opens_closed = |root: &Path| {
            let mut closed = self.private_folders();
            closed.any(|closed| real.starts_with(closed) && closed.starts_with(root))
        };
        self.readable
            .iter()
            .chain(self.writable())
            .any(|root| real.starts_with(root) && !opens_closed(root))
    }

    /// The home, and the workspaces of others.
    pub(super) fn private_folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.foreign.iter().chain([&self.home])
    }

    pub fn writable(&self) -> impl Iterator<Item = &PathBuf> {
        self.shared
            .iter()
            .chain(&self.write_dirs)
            .chain([&self.workspace])
    }

    /// Whether anything that this policy opens or closes lies in `folder`.
    pub(crate) fn reaches_into(&self, folder: &Path) -> bool {
        let named = self.readable.iter().chain(&self.hidden);
        named
            .chain(self.writable())
            .chain(self.private_folders())
            .any(|path| path.starts_with(folder))
    }

    fn check_hidden(&self, real: &Path) -> io::Result<()> {
        if self.hidden.is_empty() {
            return Ok(());
        }
        // A private name counts in any letter case. The kernel adds the suffix to a file that has just been replaced.
        let lower = |path: &Path| path.to_string_lossy().to_ascii_lowercase();
        let name = lower(real);
        let name = Path::new(name.trim_end_matches(" (deleted)"));
        let is_hidden = self
            .hidden
            .iter()
            .any(|hidden| name.starts_with(lower(hidden)));
        // A file on its way to replacing the memory is as private as the memory.
        if is_hidden || disk::is_unfinished(name) {
            Err(io::Error::new(ErrorKind::PermissionDenied, "it is private"))
        } else {
            Ok(())
        }
    }

    pub fn may_write(&self, real: &Path) -> bool {
        self.check_writable(real).is_ok()
    }

    pub(crate) fn check_writable(&self, real: &Path) -> io::Result<()> {
        if !self.writable().any(|root| real.starts_with(root)) {
            return Err(outside("the workspace"));
        }
        self.check_hidden(real)
    }

    /// Adds to the end of a file that exists: all of `content`, or none.
    pub fn append(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let found = Found::at(&self.workspace.join(path))?;
        self.check_writable(&found.real)?;
        found.open()?;
        let mut file = OpenOptions::new().append(true).open(found.path())?;
        let before = file.metadata()?.len();
        file.write_all(content)
            .and_then(|()| file.sync_data())
            .inspect_err(|_| _ = file.set_len(before))
    }

    /// Where `path` leads, or would once its missing parts were made. An error if that may not be written.
    pub fn resolve_writable(&self, path: &Path) -> io::Result<PathBuf> {
        let path = self.workspace.join(path);
        let existing = path
            .ancestors()
            .find(|above| above.exists())
            .unwrap_or(&path);
        let mut real = Found::at(existing)?.real;
        real.extend(path.strip_prefix(existing).unwrap_or(&path));
        self.check_writable(&real).map(|()| real)
    }

    /// The folder of a name that may be made, replaced or removed. `path` must be real, but for that name.
    pub fn writable_parent(&self, path: &Path) -> io::Result<Found> {
        self.check_writable(path)?;
        let folder = Found::at(path.parent().unwrap_or(path))?;
        if Some(folder.real.as_path()) != path.parent() {
            return Err(io::Error::other("its path now leads elsewhere"));
        }
        Ok(folder)
    }

    /// Cuts a file back to `length`.
    pub fn shorten(&self, path: &Path, length: u64) -> io::Result<()> {
        let found = self.find(path)?;
        self.check_writable(&found.real)?;
        let file = found
            .open()
            .and_then(|_| OpenOptions::new().write(true).open(found.path()))?;
        file.set_len(length).and_then(|()| file.sync_data())
    }

    /// Removes a file's name. If that is a link, what it leads to stays.
    pub fn remove(&self, path: &Path) -> io::Result<()> {
        let (folder, name) = (
            Found::at(path.parent().unwrap_or(path))?,
            path.file_name().unwrap_or_default(),
        );
        self.check_writable(&folder.real.join(name))?;
        let target = folder.path().join(name);
        fs::remove_file(&target).and_then(|()| disk::sync_parent(&target))
    }

    /// Replaces a file's content and nothing else about it, and makes missing folders.
    pub fn write(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let path = self.workspace.join(path);
        let (path, old) = match Found::at(&path) {
            Ok(old) if old.stats.is_file() => (old.real.clone(), Some(old)),
            Ok(old) => return self.check_writable(&old.real).and(old.open().map(drop)),
            Err(_) if path.is_symlink() => {
                return Err(io::Error::other("it is a link that leads nowhere"));
            }
            Err(_) => (path, None),
        };
        let (Some(parent), Some(Component::Normal(name))) =
            (path.parent(), path.components().next_back())
        else {
            return Err(io::Error::other("it names no file"));
        };
        let folder = self.folder(parent)?;
        self.check_writable(&folder.real.join(name))?;
        let target = folder.path().join(name);
        let Some(old) = old else {
            disk::replace(&target, content, None)?;
            chown_like_folder(&target, &folder);
            return Ok(());
        };
        // A new file under the old name would lack its other names and attributes, or its owner.
        if old.stats.nlink() > 1 || sys::has_attributes(&old.path()) {
            return disk::overwrite(&old.path(), content);
        }
        match disk::replace(&target, content, Some(&old.stats)) {
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
                disk::overwrite(&old.path(), content)
            }
            replaced => replaced,
        }
    }

    /// Holds the folder at `path`, making each missing level inside the one checked before it.
    fn folder(&self, path: &Path) -> io::Result<Found> {
        let existing = path
            .ancestors()
            .find(|above| above.exists())
            .unwrap_or(path);
        let mut folder = Found::at(existing)?;
        for name in path.strip_prefix(existing).unwrap_or(path).components() {
            if !matches!(name, Component::Normal(_)) {
                return Err(io::Error::other(
                    "it has `..` after a folder that does not exist",
                ));
            }
            self.check_writable(&folder.real.join(name))?;
            let next = folder.path().join(name);
            disk::make_folder(&next)?;
            chown_like_folder(&next, &folder);
            folder = Found::at(&next)?;
        }
        Ok(folder)
    }
}

/// What root makes in a user's folder is that user's. For anyone else this changes nothing.
fn chown_like_folder(made: &Path, folder: &Found) {
    if sys::is_root() {
        let _ = std::os::unix::fs::lchown(made, Some(folder.stats.uid()), Some(folder.stats.gid()));
    }
}
