//! Puts a home into an archive: first what was pinned, and then the rest as it is found.
//!
//! The rest is newer than the pinned files. So every stored file that a transcript refers to is
//! there, and so is all that a finished tool call has written.

use peacrab::base::{Digest, Stamp};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::io::{Read, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use peacrab::base::disk;
use peacrab::sys;

use super::limits::{BACKUP_HELD_BYTES, BACKUP_REREADS};
use super::snapshot::{self, Pins};
use super::tar::Tar;

/// They belong to a running server, which makes them again.
const WORKING_STATE: [&str; 6] = ["bundled", "lock", "address", "reserve", "run", "tmp"];

pub struct Packer<'a> {
    pub home: &'a Path,
    pub tar: Tar<'a>,
    /// What the archive lacks, or may hold in part.
    pub flaws: Vec<String>,
    /// The folders that are left out as caches.
    pub caches: Vec<PathBuf>,
}

impl Packer<'_> {
    pub fn pinned(&mut self, pins: Pins) -> io::Result<()> {
        for (path, pinned) in pins {
            let name = path.strip_prefix(self.home).unwrap_or(&path);
            let opened = pinned.file.map_or_else(|| File::open(&path), Ok);
            let Some(mut file) = self.or_record(name, opened) else {
                continue;
            };
            if !self.tar.file(name, &mut file, &pinned.stats)? {
                return Err(io::Error::other(format!(
                    "{} was cut short meanwhile, as happens on a full disk",
                    path.display()
                )));
            }
        }
        Ok(())
    }

    /// Folders go in last, the deepest first, so that a read-only one can be filled when it is unpacked.
    pub fn rest(&mut self) -> io::Result<()> {
        let (mut waiting, mut folders) = (vec![PathBuf::new()], Vec::new());
        while let Some(within) = waiting.pop() {
            let Some((folder, names)) = self.or_record(&within, list(&self.home.join(&within)))
            else {
                continue;
            };
            let mut databases = Vec::new();
            for name in names {
                let (path, full) = (within.join(&name), self.home.join(&within).join(&name));
                let is_working_state = WORKING_STATE.iter().any(|own| path == Path::new(own));
                if is_working_state || disk::is_unfinished(&path) {
                    continue;
                }
                let Some(stats) = self.or_record(&path, full.symlink_metadata()) else {
                    continue;
                };
                if stats.is_dir() && (within.as_os_str().is_empty() || !is_cache(&full)) {
                    waiting.push(path.clone());
                    folders.push((path, stats));
                } else if stats.is_dir() {
                    self.caches.push(path);
                } else if stats.is_symlink() {
                    if let Some(target) = self.or_record(&path, full.read_link()) {
                        self.tar.link(&path, &target, &stats)?;
                    }
                } else if stats.is_file() && !snapshot::covers(&path) {
                    let (before, opened) = (
                        database_stamps(&full),
                        sys::open_plain_in(&folder, name.as_os_str()),
                    );
                    if opened.as_ref().is_ok_and(is_database) {
                        databases.push((path.clone(), before));
                    }
                    self.file(&path, opened)?;
                }
            }
            for (path, before) in databases {
                if before != database_stamps(&self.home.join(&path)) {
                    let path = path.display();
                    self.flaws.push(format!("{path} is a database that was written while it was copied, so its copy may be corrupt. Stop its program, or use `sqlite3 FILE .backup`."));
                }
            }
        }
        folders
            .iter()
            .rev()
            .try_for_each(|(path, stats)| self.tar.folder(path, stats))
    }

    fn file(&mut self, path: &Path, opened: io::Result<File>) -> io::Result<()> {
        let Some(mut file) = self.or_record(path, opened) else {
            return Ok(());
        };
        let before = file.metadata()?;
        if !before.is_file() {
            return Ok(());
        }
        if let Some((content, stats)) = read_stable(&file) {
            return self
                .tar
                .file(path, &mut content.as_slice(), &stats)
                .map(drop);
        }
        let mut copied = Digesting(&mut file, Digest::of(""));
        let is_whole = self.tar.file(path, &mut copied, &before)?;
        let digest = copied.1.hex(16);
        // A log that has only grown still starts with what was copied.
        let is_intact = |file: &mut File| {
            file.rewind()?;
            Digest::of_all(file.take(before.len())).map(|now| now.hex(16) == digest)
        };
        if !is_whole
            || (was_written(&before, &file.metadata()?) && !is_intact(&mut file).unwrap_or(false))
        {
            let path = path.display();
            self.flaws
                .push(format!("{path} was changed while it was copied."));
        }
        Ok(())
    }

    /// Records a failure in `flaws`. A file that was removed since it was listed is no failure.
    fn or_record<T>(&mut self, path: &Path, outcome: io::Result<T>) -> Option<T> {
        if let Err(cause) = &outcome
            && cause.kind() != ErrorKind::NotFound
        {
            let path = path.display();
            self.flaws.push(format!("{path} is left out: {cause}."));
        }
        outcome.ok()
    }
}

/// A small file, read between two changes. The server rewrites the end of `usage.jsonl` at every run.
fn read_stable(file: &File) -> Option<(Vec<u8>, Metadata)> {
    for _ in 0..BACKUP_REREADS {
        let before = file.metadata().ok()?;
        if before.len() > BACKUP_HELD_BYTES {
            return None;
        }
        let mut content = vec![0; before.len() as usize];
        let is_whole = file.read_exact_at(&mut content, 0).is_ok();
        let after = file.metadata().ok()?;
        if is_whole && !was_written(&before, &after) {
            return Some((content, before));
        }
    }
    None
}

fn was_written(before: &Metadata, after: &Metadata) -> bool {
    let stamp = |stats: &Metadata| (stats.len(), stats.ctime(), stats.ctime_nsec());
    stamp(before) != stamp(after)
}

struct Digesting<'a>(&'a mut File, Digest);

impl Read for Digesting<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0
            .read(buffer)
            .inspect(|read| self.1.add(&buffer[..*read]))
    }
}

fn is_cache(folder: &Path) -> bool {
    [".cache", ".npm", "__pycache__"].contains(&disk::file_name(folder))
        || folder.join("CACHEDIR.TAG").exists()
}

fn is_database(file: &File) -> bool {
    let mut start = [0; 16];
    file.read_exact_at(&mut start, 0).is_ok() && start == *b"SQLite format 3\0"
}

/// SQLite's files must agree with each other. Their names sort after the database's, so they are copied after it.
fn database_stamps(path: &Path) -> [Stamp; 3] {
    ["", "-wal", "-journal"].map(|suffix| {
        let mut name = path.as_os_str().to_owned();
        name.push(suffix);
        disk::stamp(Path::new(&name))
    })
}

/// The open folder, and the names in it.
fn list(path: &Path) -> io::Result<(File, Vec<PathBuf>)> {
    let folder = File::open(path.join("."))?;
    let opened = PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd()));
    // A model's command can swap a folder for a link, and a restore would hand it what lay there.
    if opened.read_link()? != path {
        return Err(io::Error::other("it was moved while it was copied"));
    }
    let mut names = Vec::<PathBuf>::new();
    for entry in fs::read_dir(opened)? {
        names.push(entry?.file_name().into());
    }
    names.sort();
    Ok((folder, names))
}
