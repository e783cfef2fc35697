//! The copies of files, each stored once under its digest.

use super::tree::{Content, Kind, Node};
use peacrab::base::reserve;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use peacrab::base::{Digest, disk};
use peacrab::sys;

/// Up to so many new copies are synced one by one. For more, the whole file system is.
const SYNCED_SINGLY: usize = 8;

pub struct Copies {
    pub folder: PathBuf,
    /// New copies get their names only once they are on disk, so that a name vouches for its content.
    unsynced: Vec<(PathBuf, String)>,
    names: HashSet<String>,
}

/// Returns the digest of what it has copied.
fn copy(mut source: impl Read, mut sink: impl Write) -> io::Result<String> {
    let (mut digest, mut buffer) = (Digest::of(""), [0; 32 << 10]);
    loop {
        match source.read(&mut buffer)? {
            0 => return Ok(digest.hex(16)),
            read => {
                digest.add(&buffer[..read]);
                sink.write_all(&buffer[..read])?;
            }
        }
    }
}

impl Copies {
    pub fn new(folder: PathBuf) -> Copies {
        Copies {
            folder,
            unsynced: Vec::new(),
            names: HashSet::new(),
        }
    }

    /// Whether this is the name of a hard link, and of no copy.
    pub fn is_link(name: &str) -> bool {
        name.starts_with("link-")
    }

    pub fn can_restore(&self, node: &Node) -> bool {
        match &node.kind {
            Kind::File(Content::Copied(name)) => self.has(name),
            Kind::File(Content::Linked(name)) => self
                .folder
                .join(name)
                .metadata()
                .is_ok_and(|stats| node.fits(&stats)),
            Kind::File(Content::Unkept(_)) => false,
            Kind::Folder | Kind::Link(_) => true,
        }
    }

    /// Gives some of `other`'s copies a name here too. One that is missing there stays missing.
    pub fn take_over<'a>(
        &self,
        other: &Copies,
        names: impl Iterator<Item = &'a str>,
    ) -> io::Result<()> {
        disk::make_folder(&self.folder)?;
        for name in names.filter(|name| !self.has(name) && other.has(name)) {
            reserve::or_spend(|| fs::hard_link(other.folder.join(name), self.folder.join(name)))?;
        }
        File::open(&self.folder)?.sync_all()
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.contains(name) || self.folder.join(name).exists()
    }

    /// Copies the first `bytes` of `file`, and returns the name that they will have after `sync`.
    pub fn add(&mut self, mut file: &File, bytes: u64) -> io::Result<String> {
        disk::make_folder(&self.folder)?;
        file.rewind()?;
        let temporary = self.folder.join(format!(".{}.tmp", sys::random_hex(6)));
        let copied = disk::private()
            .create_new(true)
            .open(&temporary)
            .and_then(|new| copy(file.take(bytes), new));
        let name = copied.inspect_err(|_| _ = fs::remove_file(&temporary))?;
        self.names.insert(name.clone());
        self.unsynced.push((temporary, name.clone()));
        Ok(name)
    }

    pub fn sync(&mut self) -> io::Result<()> {
        match self.unsynced.len() {
            0 => return Ok(()),
            1..=SYNCED_SINGLY => self
                .unsynced
                .iter()
                .try_for_each(|(path, _)| File::open(path)?.sync_data())?,
            _ => sys::sync_file_system(&File::open(&self.folder)?)?,
        }
        while let Some((temporary, name)) = self.unsynced.last() {
            fs::rename(temporary, self.folder.join(name))?;
            self.unsynced.pop();
        }
        File::open(&self.folder)?.sync_all()
    }

    pub fn open(&self, name: &str) -> io::Result<File> {
        File::open(self.folder.join(disk::file_name(Path::new(name))))
            .map_err(|_| io::Error::other("its copy is gone"))
    }

    pub(super) fn write_to(&self, name: &str, sink: impl Write) -> io::Result<()> {
        if copy(self.open(name)?, sink)? == name {
            Ok(())
        } else {
            Err(io::Error::other("its copy is damaged"))
        }
    }

    /// Deletes all but these.
    pub fn retain(&self, names: &HashSet<&str>) {
        for path in
            disk::entries(&self.folder).filter(|path| !names.contains(disk::file_name(path)))
        {
            let _ = fs::remove_file(path);
        }
    }
}

impl Drop for Copies {
    fn drop(&mut self) {
        for (temporary, _) in &self.unsynced {
            let _ = fs::remove_file(temporary);
        }
    }
}
