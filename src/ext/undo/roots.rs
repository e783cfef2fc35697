//! The folders that commands can write, each as it was at the last look, with a copy of each file.
//! All of this can be made again, so its folder is marked as a cache.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use peacrab::base::{Digest, disk, reserve};
use peacrab::sandbox::PathPolicy;
use peacrab::sys;

use super::limits::{CURRENT_BYTES, FILE_BYTES, FILES};
use super::log;
use crate::ext::snapshots::{Change, Content, Copies, Kind, Node, Scan, StoredPath, Tree};

/// What programs fetch or build again by themselves. So is any folder with a `CACHEDIR.TAG`.
const CACHES: [&str; 5] = [".cache", ".npm", ".venv", "__pycache__", "node_modules"];

pub struct Root {
    pub tree: Tree,

    pub used: Instant,
    /// Why the last look failed, if the next would fail too.
    problem: Option<String>,
}

pub fn folder(home: &Path) -> PathBuf {
    log::folder(home).join("current")
}

pub fn copies(home: &Path) -> Copies {
    Copies::new(folder(home).join("copies"))
}

fn listing(home: &Path, root: &Path) -> PathBuf {
    let name = StoredPath::of(root, home).0.into_os_string();
    folder(home).join(Digest::of(name.as_encoded_bytes()).hex(8) + ".jsonl")
}

/// None of them lies in another.
pub fn of(paths: &PathPolicy) -> Vec<PathBuf> {
    let is_nested = |root: &PathBuf| {
        paths
            .writable()
            .any(|other| other != root && root.starts_with(other))
    };
    let mut roots: Vec<_> = paths
        .writable()
        .filter(|root| !is_nested(root))
        .cloned()
        .collect();
    roots.dedup();
    roots
}

/// Copies leave three quarters of what is free.
pub fn room(home: &Path) -> u64 {
    sys::free_disk_bytes(home).unwrap_or(0) / 4
}

fn is_cache(path: &Path, stats: &Metadata) -> bool {
    stats.is_dir()
        && (CACHES.contains(&disk::file_name(path)) || path.join("CACHEDIR.TAG").exists())
}

impl Root {
    pub fn load(home: &Path, root: &Path) -> Root {
        Root {
            tree: Tree::load(&listing(home, root)).unwrap_or_default(),

            used: Instant::now(),
            problem: None,
        }
    }

    /// Looks again, and gives `note` what has changed. If nothing has, nothing is written.
    pub fn refresh(
        &mut self,
        paths: &PathPolicy,
        root: &Path,
        note: impl FnOnce(Vec<Change>) -> io::Result<()>,
    ) -> io::Result<()> {
        if let Some(problem) = &self.problem {
            return Err(io::Error::other(problem.clone()));
        }
        let home = &paths.home;
        let tag = folder(home).join("CACHEDIR.TAG");
        if !tag.exists() {
            disk::make_folder(&folder(home))?;
            fs::write(tag, "Signature: 8a477f597d28d172789f06886806bc55\n")?;
        }
        let is_copied = |node: &&Node| matches!(node.kind, Kind::File(Content::Copied(_)));
        let copied: u64 = self
            .tree
            .0
            .values()
            .filter(is_copied)
            .map(Node::bytes)
            .sum();
        let scan = Scan {
            paths,
            earlier: &self.tree,
            copies: &mut copies(home),
            includes: &|path, stats| !is_cache(path, stats),
            file_bytes: FILE_BYTES,
            room: CURRENT_BYTES
                .saturating_sub(copied)
                .max(FILE_BYTES)
                .min(room(home)),
            may_link: true,
            entries: FILES,
        };
        self.used = Instant::now();
        let tree = scan.of(&[root.to_owned()]).inspect_err(|cause| {
            self.problem = cause.raw_os_error().is_none().then(|| cause.to_string())
        })?;
        let changes = self.tree.changes_to(&tree);
        // A small file whose stamp has only settled is not worth a write: it is just read again.
        let has_only_settled = |old: &Node, now: &Node| {
            old.stamp.3 == 0 && old.kind == now.kind && now.bytes() < 1 << 20
        };
        let mut pairs = self.tree.0.values().zip(tree.0.values());
        let is_worth_storing = !changes.is_empty()
            || pairs.any(|(old, now)| old != now && !has_only_settled(old, now));

        let noted = note(changes);
        self.tree = tree;
        if is_worth_storing {
            // An older listing would, after a crash, give older changes to the command that was running.
            let path = listing(home, root);
            reserve::or_spend(|| self.tree.store(&path))
                .inspect_err(|_| _ = fs::remove_file(&path))?;
        }
        noted
    }
}
