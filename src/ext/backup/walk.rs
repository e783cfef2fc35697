//! Puts a home into an archive: first what was pinned, and then the rest as it is found.
//!
//! The rest is newer than the pinned files. So every stored file that a transcript refers to is
//! there, and so is all that a finished tool call has written.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use peacrab::base::disk;
use peacrab::sys;

use super::limits::{BACKUP_HELD_BYTES, BACKUP_REREADS};
use super::snapshot::{self, Pins};
use super::tar::Tar;

/// They belong to a running server, which makes them again.
const WORKING_STATE: [&str; 5] = ["lock", "address", "reserve", "run", "tmp"];

pub struct Packer<'a> {
    pub home: &'a Path,
    pub tar: Tar<'a>,
    /// What the archive lacks, or may hold in part.
    pub flaws: Vec<String>,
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

    pub fn rest(&mut self) -> io::Result<()> {
        let mut folders = vec![PathBuf::new()];
        while let Some(within) = folders.pop() {
            let Some((folder, names)) = self.or_record(&within, list(&self.home.join(&within)))
            else {
                continue;
            };
            for name in names {
                let path = within.join(&name);
                let is_working_state = WORKING_STATE.iter().any(|own| path == Path::new(own));
                if is_working_state || disk::is_unfinished(&path) {
                    continue;
                }
                let full = self.home.join(&path);
                let Some(stats) = self.or_record(&path, full.symlink_metadata()) else {
                    continue;
                };
                if stats.is_dir() {
                    self.tar.folder(&path, &stats)?;
                    folders.push(path);
                } else if stats.is_symlink() {
                    if let Some(target) = self.or_record(&path, full.read_link()) {
                        self.tar.link(&path, &target, &stats)?;
                    }
                } else if stats.is_file() && !snapshot::covers(&path) {
                    self.file(&path, sys::open_plain_in(&folder, name.as_os_str()))?;
                }
            }
        }
        Ok(())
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
        let is_whole = self.tar.file(path, &mut file, &before)?;
        if !is_whole || was_rewritten(&before, &file.metadata()?) {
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
        if is_whole && after.len() == before.len() && !was_rewritten(&before, &after) {
            return Some((content, before));
        }
    }
    None
}

/// A file that has grown is taken for a log, whose start is as it was.
fn was_rewritten(before: &Metadata, after: &Metadata) -> bool {
    let time = |stats: &Metadata| (stats.mtime(), stats.mtime_nsec());
    time(before) != time(after) && after.len() <= before.len()
}

/// The open folder, and the names in it.
fn list(path: &Path) -> io::Result<(File, Vec<PathBuf>)> {
    let folder = File::open(path.join("."))?;
    let opened = PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd()));
    // A model's command can swap a folder for a link, and a restore would hand it what lay there.
    if opened.read_link()? != path {
        return Err(io::Error::other("it was moved while it was copied"));
    }
    let mut names = Vec::new();
    for entry in fs::read_dir(opened)? {
        names.push(entry?.file_name().into());
    }
    Ok((folder, names))
}
