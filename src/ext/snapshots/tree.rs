//! What a snapshot knows of each file, and how two snapshots differ.

use super::scan::stamp_of;
use peacrab::base::text;
use peacrab::sandbox::PathPolicy;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use peacrab::base::{TextOr, disk, records};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Relative to the home if it lies there, so that a home can be moved. It need not be UTF-8.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct StoredPath(pub PathBuf);

/// By bytes, which is much quicker than by components, and also puts a folder before what is in it.
impl Ord for StoredPath {
    fn cmp(&self, other: &StoredPath) -> std::cmp::Ordering {
        self.0.as_os_str().cmp(other.0.as_os_str())
    }
}

impl PartialOrd for StoredPath {
    fn partial_cmp(&self, other: &StoredPath) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl StoredPath {
    pub fn of(path: &Path, home: &Path) -> StoredPath {
        StoredPath(path.strip_prefix(home).unwrap_or(path).to_owned())
    }

    pub fn under(&self, home: &Path) -> PathBuf {
        home.join(&self.0)
    }

    /// As people are shown it.
    pub fn name_in(&self, paths: &PathPolicy) -> String {
        let path = self.under(&paths.home);
        text::preview(
            &path
                .strip_prefix(&paths.workspace)
                .unwrap_or(&path)
                .to_string_lossy(),
            200,
        )
    }
}

impl Serialize for StoredPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.to_str() {
            Some(text) => serializer.serialize_str(text),
            None => self.0.as_os_str().as_bytes().serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for StoredPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<StoredPath, D::Error> {
        Ok(StoredPath(
            match TextOr::<Vec<u8>>::deserialize(deserializer)? {
                TextOr::Text(text) => text.into_owned().into(),
                TextOr::Other(bytes) => OsString::from_vec(bytes).into(),
            },
        ))
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub kind: Kind,
    pub mode: u32,
    /// Of a file: its inode, its size, and when it was last written and last changed, in nanoseconds.
    /// The last is 0 if it was so recent that another change could get the same time.
    #[serde(default)]
    pub stamp: (u64, u64, i64, i64),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    Folder,
    /// What it says.
    Link(StoredPath),
    File(Content),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Content {
    /// The name of its copy, which is its digest.
    Copied(String),
    /// The name of a hard link to it, which outlasts `rm` and `mv`, but not a write.
    Linked(String),
    /// Nothing could be kept. This tells it from any other content.
    Unkept(String),
}

impl Node {
    /// What we are about to make, and have not seen on the disk.
    pub fn written(kind: Kind, mode: u32, bytes: u64) -> Node {
        Node {
            kind,
            mode,
            stamp: (0, bytes, 0, 0),
        }
    }

    pub fn is_written(&self) -> bool {
        self.stamp.0 == 0
    }

    /// Whether it is a file that nothing has touched since `at`.
    pub fn is_older_than(&self, at: peacrab::base::Millis) -> bool {
        // A hard link of ours changes the other time.
        let touched = if matches!(self.kind, Kind::File(Content::Linked(_))) {
            self.stamp.2
        } else {
            self.stamp.3
        };
        touched != 0 && touched / 1_000_000 < at - 20
    }

    pub fn bytes(&self) -> u64 {
        self.stamp.1
    }

    /// Whether a file has this one's size and time of writing.
    pub fn fits(&self, stats: &Metadata) -> bool {
        let (inode, bytes, written, _) = stamp_of(stats);
        // A file that has come back from an archive is another one, and its time has whole seconds.
        let step = if inode == self.stamp.0 {
            1
        } else {
            1_000_000_000
        };
        stats.is_file() && bytes == self.stamp.1 && written / step == self.stamp.2 / step
    }

    pub fn has_mode_of(&self, stats: &Metadata) -> bool {
        stats.is_symlink() || stats.mode() & 0o7777 == self.mode
    }

    pub fn has_same_content(one: &Option<Node>, other: &Option<Node>) -> bool {
        match (one, other) {
            (Some(one), Some(other)) => {
                one.kind == other.kind || (!one.is_written() && one.stamp == other.stamp)
            }
            _ => one.is_none() && other.is_none(),
        }
    }
    pub fn is_same(&self, other: &Node) -> bool {
        // One that had no copy may have got one.
        let is_untouched = self.stamp.3 != 0 && self.stamp == other.stamp;
        is_untouched || (self.kind == other.kind && self.mode == other.mode)
    }

    /// Its file's name among the copies.
    pub fn copy(&self) -> Option<&str> {
        match &self.kind {
            Kind::File(Content::Copied(name) | Content::Linked(name)) => Some(name),
            _ => None,
        }
    }
}

/// `None` stands for nothing at that path.
#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub path: StoredPath,
    pub before: Option<Node>,
    pub after: Option<Node>,
}

impl Change {
    pub fn reversed(&self) -> Change {
        Change {
            path: self.path.clone(),
            before: self.after.clone(),
            after: self.before.clone(),
        }
    }
}

/// Each folder comes before what is in it.
#[derive(Clone, Default, PartialEq)]
pub struct Tree(pub BTreeMap<StoredPath, Node>);

impl Tree {
    /// Empty if there is no such file.
    pub fn load(path: &Path) -> io::Result<Tree> {
        let file = match File::open(path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Tree::default()),
            file => file?,
        };
        let entry = |line: io::Result<records::Line>| {
            records::parse(&line?.1).ok_or(io::Error::other("its snapshot is damaged"))
        };
        let entries: io::Result<Vec<(StoredPath, Node)>> =
            records::forwards(&file, 0)?.map(entry).collect();
        Ok(Tree(entries?.into_iter().collect()))
    }

    pub fn store(&self, path: &Path) -> io::Result<()> {
        let mut lines = Vec::new();
        self.0
            .iter()
            .for_each(|entry| records::encode(&entry, &mut lines));
        disk::replace(path, &lines, None)
    }

    pub fn changes_to(&self, later: &Tree) -> Vec<Change> {
        let change = |path: &StoredPath| Change {
            path: path.clone(),
            before: self.0.get(path).cloned(),
            after: later.0.get(path).cloned(),
        };
        // Both are in order, so one pass over each finds all.
        let (mut changes, mut later) = (Vec::new(), later.0.iter().peekable());
        for (path, node) in &self.0 {
            while let Some((added, _)) = later.next_if(|(other, _)| *other < path) {
                changes.push(change(added));
            }
            if later
                .next_if(|(other, _)| other.0.as_os_str() == path.0.as_os_str())
                .is_none_or(|(_, now)| !now.is_same(node))
            {
                changes.push(change(path));
            }
        }
        changes.extend(later.map(|(added, _)| change(added)));
        changes
    }
}
