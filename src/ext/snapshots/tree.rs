//! What a snapshot knows of each file, and how two snapshots differ.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use peacrab::base::{TextOr, disk, records};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Relative to the home if it lies there, so that a home can be moved. It need not be UTF-8.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoredPath(pub PathBuf);

impl StoredPath {
    pub fn of(path: &Path, home: &Path) -> StoredPath {
        StoredPath(path.strip_prefix(home).unwrap_or(path).to_owned())
    }

    pub fn under(&self, home: &Path) -> PathBuf {
        home.join(&self.0)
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
        let is_changed = |(path, node): &(&StoredPath, &Node)| {
            later.0.get(path).is_none_or(|now| !now.is_same(node))
        };
        let changed = self.0.iter().filter(is_changed).map(|(path, _)| path);
        let added = later.0.keys().filter(|path| !self.0.contains_key(path));
        let mut changes: Vec<_> = changed.chain(added).map(change).collect();
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes
    }
}
