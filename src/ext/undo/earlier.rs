//! Reading the logs of format 2, which held each copy in its own line.

use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use peacrab::sys;
use serde::{Deserialize, Serialize};

use super::log::{Addition, LogEntry};
use crate::ext::snapshots::{self, Content, Copies, Kind, Node, StoredPath};

#[derive(Serialize, Deserialize)]
pub struct Change {
    path: PathBuf,
    was: FileState,
    becomes: FileState,
    copy: Backup,
}

/// A file's length and the digest of its last 2 MiB. `None` if there is no such file.
type FileState = Option<(u64, String)>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Backup {
    /// It is new, or has only grown.
    NotNeeded,
    Base64(String),
    #[serde(other)]
    Missing,
}

impl Change {
    /// As it would be noted today. Its copy is added to `copies`.
    pub fn upgrade(self, home: &Path, copies: &mut Copies) -> io::Result<LogEntry> {
        let path = StoredPath::of(&self.path, home);
        match (&self.copy, &self.was, &self.becomes) {
            (Backup::NotNeeded, Some((from, _)), Some((to, end))) => {
                return Ok(LogEntry::Appended(Addition {
                    path,
                    from: *from,
                    to: *to,
                    end: end.clone(),
                }));
            }
            (Backup::Base64(text), ..) => {
                let (mut file, bytes) = (
                    sys::memory_file()?,
                    BASE64_STANDARD.decode(text).unwrap_or_default(),
                );
                file.write_all(&bytes)?;
                copies.add(&file, bytes.len() as u64)?;
                copies.sync()?;
            }
            _ => {}
        }
        let mode = self
            .path
            .metadata()
            .map_or(0o600, |stats| stats.mode() & 0o777);
        let node =
            |(length, digest)| Node::written(Kind::File(Content::Copied(digest)), mode, length);
        Ok(LogEntry::Changed(snapshots::Change {
            path,
            before: self.was.map(node),
            after: self.becomes.map(node),
        }))
    }
}
