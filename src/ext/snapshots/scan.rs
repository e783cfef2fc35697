//! Taking a snapshot. Only the files that have changed since the last one are read.

use peacrab::base::Digest;
use std::fs::{self, Metadata};
use std::io;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use peacrab::base::{clock, disk};
use peacrab::sandbox::PathPolicy;

use super::copies::Copies;
use super::tree::{Content, Kind, Node, StoredPath, Tree};

/// The kernel's clock for files moves in steps of up to 10 ms.
const SETTLES_IN_NANOS: i64 = 12_000_000;
/// A smaller file never gets a hard link, which would change how other programs treat it.
const LINKED_BYTES: u64 = 1 << 20;

pub struct Scan<'a> {
    pub paths: &'a PathPolicy,
    pub earlier: &'a Tree,
    pub copies: &'a mut Copies,
    /// Whether a file or a folder belongs in it.
    pub includes: &'a dyn Fn(&Path, &Metadata) -> bool,
    /// A larger file is not copied, nor one for which `room` does not suffice.
    pub file_bytes: u64,
    pub room: u64,
    /// Such a file gets a hard link instead.
    pub may_link: bool,
    /// With more, the scan fails.
    pub entries: usize,
}

pub(super) fn stamp_of(stats: &Metadata) -> (u64, u64, i64, i64) {
    let nanos =
        |seconds: i64, nanos: i64| seconds.saturating_mul(1_000_000_000).saturating_add(nanos);
    (
        stats.ino(),
        stats.len(),
        nanos(stats.mtime(), stats.mtime_nsec()),
        nanos(stats.ctime(), stats.ctime_nsec()),
    )
}

/// The name of a hard link. It no longer fits once the file has been written.
fn link_name(stats: &Metadata) -> String {
    let (inode, bytes, written, _) = stamp_of(stats);
    format!("link-{inode}-{bytes}-{written}")
}

impl Scan<'_> {
    /// `roots` are real paths. No link is followed, and what cannot be read is left out.
    pub fn of(mut self, roots: &[PathBuf]) -> io::Result<Tree> {
        let (mut nodes, mut waiting, mut changed) = (Vec::new(), Vec::new(), Vec::new());
        waiting.extend(
            roots
                .iter()
                .filter_map(|root| Some((root.clone(), root.symlink_metadata().ok()?))),
        );
        while let Some((path, stats)) = waiting.pop() {
            if nodes.len() + changed.len() >= self.entries {
                return Err(io::Error::other(format!(
                    "there are over {} files",
                    self.entries
                )));
            }
            let stored = StoredPath::of(&path, &self.paths.home);
            let plain = |kind| Node {
                kind,
                mode: stats.mode() & 0o7777,
                stamp: Default::default(),
            };
            let node = if stats.is_dir() {
                waiting.extend(self.entries_of(&path).into_iter().flatten());
                plain(Kind::Folder)
            } else if stats.is_file() {
                let Some(node) = self.unchanged(&stats, &stored) else {
                    changed.push((stats, stored));
                    continue;
                };
                node
            } else if let Ok(to) = path.read_link() {
                plain(Kind::Link(StoredPath(to)))
            } else {
                continue;
            };
            nodes.push((stored, node));
        }
        // If there is no room for all, one large file must not take that of many small ones.
        changed.sort_by_key(|(stats, _)| stats.len());
        for (stats, stored) in changed {
            let node = self.file(&stored.under(&self.paths.home), &stats);
            nodes.push((stored, node));
        }
        self.copies.sync()?;
        Ok(Tree(nodes.into_iter().collect()))
    }

    /// A running command may have put a link in its place, which must not be followed.
    fn entries_of(&self, folder: &Path) -> Option<Vec<(PathBuf, Metadata)>> {
        let found = self
            .paths
            .find(folder)
            .ok()
            .filter(|found| found.real == folder)?;
        let entries = fs::read_dir(found.path()).ok()?.flatten();
        let entries = entries
            .filter_map(|entry| Some((folder.join(entry.file_name()), entry.metadata().ok()?)));
        Some(
            entries
                .filter(|(path, stats)| !disk::is_unfinished(path) && (self.includes)(path, stats))
                .collect(),
        )
    }

    fn unchanged(&self, stats: &Metadata, stored: &StoredPath) -> Option<Node> {
        let has_room = stats.len() <= self.file_bytes.min(self.room);
        let is_as_good =
            |node: &&Node| node.stamp == stamp_of(stats) && (node.copy().is_some() || !has_room);
        self.earlier.0.get(stored).filter(is_as_good).cloned()
    }

    fn file(&mut self, path: &Path, stats: &Metadata) -> Node {
        let mut stamp = stamp_of(stats);
        let content = self
            .keep(path, stats)
            .unwrap_or_else(|_| Content::Unkept(link_name(stats)));
        match content {
            Content::Copied(_) if (clock::now() * 1_000_000 - stamp.3).abs() < SETTLES_IN_NANOS => {
                stamp.3 = 0
            }
            // Linking has changed the file's time.
            Content::Linked(_) => {
                stamp.3 = path.symlink_metadata().map_or(0, |now| stamp_of(&now).3)
            }
            _ => {}
        }
        Node {
            kind: Kind::File(content),
            mode: stats.mode() & 0o7777,
            stamp,
        }
    }

    fn keep(&mut self, path: &Path, stats: &Metadata) -> io::Result<Content> {
        let found = self.paths.find(path)?;
        if found.real != path {
            return Err(io::Error::other("it has become a link"));
        }
        let link = link_name(stats);
        if self.may_link && self.copies.has(&link) {
            return Ok(Content::Linked(link));
        }
        if stats.len() <= self.file_bytes {
            let file = found.open()?;
            let name = Digest::of_all((&file).take(stats.len()))?.hex(16);
            if self.copies.has(&name) {
                return Ok(Content::Copied(name));
            }
            // A file takes at least one block.
            if let Some(left) = self.room.checked_sub(stats.len().max(4096)) {
                self.room = left;
                return self.copies.add(&file, stats.len()).map(Content::Copied);
            }
        }
        if !self.may_link || stats.len() < LINKED_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let linked = self.copies.folder.join(&link);
        disk::make_folder(&self.copies.folder).and_then(|()| fs::hard_link(path, &linked))?;
        if linked.symlink_metadata()?.ino() != found.stats.ino() {
            fs::remove_file(linked)?;
            return Err(io::Error::other("it has been replaced"));
        }
        Ok(Content::Linked(link))
    }
}
