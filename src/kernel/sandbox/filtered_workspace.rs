//! A workspace's top without what is closed in it, such as a private memory.
//!
//! A jail's rules only grant, and reach all beneath a folder. So a command that may make files
//! at the top could also read the memory there. It is given another top instead, in a mount
//! namespace of its own: a folder that holds the open entries and nothing else. Afterwards, what
//! it did to that folder is done to the real one. No rule ever covers the closed entries.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::command::{Confinement, Mount};
use super::path_policy::PathPolicy;
use crate::base::disk;
use crate::sys::landlock::Access;

pub struct FilteredWorkspace<'a> {
    paths: &'a PathPolicy,
    pub folder: PathBuf,
    /// Each file that was linked into `folder`, with its inode.
    files: HashMap<OsString, u64>,
    /// The folders, which are mounted there.
    folders: Vec<OsString>,
}

fn inode(path: &Path) -> Option<u64> {
    path.symlink_metadata().ok().map(|stats| stats.ino())
}

impl<'a> FilteredWorkspace<'a> {
    pub(crate) fn is_needed(paths: &PathPolicy) -> bool {
        paths
            .hidden
            .iter()
            .any(|hidden| hidden.starts_with(&paths.workspace))
    }

    /// Fails where the system allows no hard link into `folder`.
    pub fn build(paths: &'a PathPolicy, folder: PathBuf) -> io::Result<FilteredWorkspace<'a>> {
        let is_deeper = |hidden: &PathBuf| {
            hidden.parent().is_some_and(|parent| {
                parent != paths.workspace && parent.starts_with(&paths.workspace)
            })
        };
        if paths.hidden.iter().any(is_deeper) {
            return Err(io::Error::other(
                "something private lies in one of its folders",
            ));
        }
        fs::create_dir(&folder)?;
        let mut filtered = FilteredWorkspace {
            paths,
            folder,
            files: HashMap::new(),
            folders: Vec::new(),
        };
        for entry in fs::read_dir(&paths.workspace)? {
            let entry = entry?;
            let (name, copy) = (entry.file_name(), filtered.folder.join(entry.file_name()));
            // A file on its way to replacing the memory is as private as the memory.
            if paths.hidden.contains(&entry.path()) || disk::is_unfinished(&entry.path()) {
                continue;
            }
            if entry.file_type()?.is_dir() {
                fs::create_dir(&copy)?;
                filtered.folders.push(name);
            } else {
                fs::hard_link(entry.path(), &copy)?;
                filtered.files.insert(name, copy.symlink_metadata()?.ino());
            }
        }
        Ok(filtered)
    }

    /// The command finds `folder` at the workspace's own path.
    pub(super) fn add_to(&self, confinement: &mut Confinement) {
        let workspace = &self.paths.workspace;
        let bind = |source: PathBuf| Mount::Bind {
            source: source.into(),
            is_writable: true,
        };
        let mut own = vec![(workspace.into(), bind(self.folder.clone()))];
        own.extend(
            self.folders
                .iter()
                .map(|name| (workspace.join(name).into(), bind(workspace.join(name)))),
        );
        let is_replaced = |(path, mount): &(OsString, Mount)| {
            Path::new(path).starts_with(workspace) && !matches!(mount, Mount::Cover)
        };
        confinement.mounts.retain(|mount| !is_replaced(mount));
        confinement.add_binds(own);
        confinement
            .paths
            .push((self.folder.clone().into(), Access::Write));
    }

    /// Makes the real top agree. Returns each name that could not be brought over, with the cause.
    pub(crate) fn write_back(self) -> Vec<String> {
        let mut refused = Vec::new();
        let mut note = |name: &OsString, outcome: io::Result<()>| {
            if let Err(cause) = outcome {
                refused.push(format!("{}: {cause}", name.display()));
            }
        };
        for (name, linked) in &self.files {
            let real = self.paths.workspace.join(name);
            if inode(&self.folder.join(name)).is_none() && inode(&real) == Some(*linked) {
                note(name, fs::remove_file(real));
            }
        }
        for made in disk::entries(&self.folder) {
            let name = made.file_name().unwrap_or_default().to_owned();
            let linked = self.files.get(&name).copied();
            if !self.folders.contains(&name) && inode(&made) != linked {
                note(
                    &name,
                    self.bring_over(&made, &self.paths.workspace.join(&name), linked),
                );
            }
        }
        refused
    }

    fn bring_over(&self, made: &Path, real: &Path, replaces: Option<u64>) -> io::Result<()> {
        self.paths.check_writable(real)?;
        if inode(real) != replaces {
            return Err(io::Error::other("someone else changed it meanwhile"));
        }
        if made.is_dir() && !made.is_symlink() && replaces.is_some() {
            fs::remove_file(real)?;
        }
        fs::rename(made, real)
    }
}
