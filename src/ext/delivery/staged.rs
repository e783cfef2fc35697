//! The file of `peacrab send`. It passes through the home, since it may be larger than a request.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};

use peacrab::base::{Attachment, Result, Retention, Store, disk, invalid, is_identifier, storage};
use peacrab::sys;
use serde::{Deserialize, Serialize};

const PREFIX: &str = ".sending-";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StagedFile {
    id: String,
    name: String,
}

impl StagedFile {
    pub fn write(home: &Path, name: &str, content: &[u8]) -> Result<StagedFile> {
        let staged = StagedFile {
            id: sys::random_hex(8),
            name: name.to_owned(),
        };
        let path = staged.path(home);
        disk::replace(&path, content, None).map_err(|cause| storage(&path, cause))?;
        // Root may send through another user's server.
        let _ = home
            .metadata()
            .and_then(|own| chown(&path, Some(own.uid()), None));
        Ok(staged)
    }

    fn path(&self, home: &Path) -> PathBuf {
        home.join(format!("{PREFIX}{}", self.id))
    }

    pub fn attach(&self, home: &Path, store: &Store) -> Result<Attachment> {
        if !is_identifier(&self.id) {
            return Err(invalid("`staged` is only for `peacrab send`. Use `file`."));
        }
        let path = self.path(home);
        let content = File::open(&path).map_err(|cause| storage(&path, cause))?;
        let attached = store.attach(content, &self.name);
        attached.map_err(|cause| storage(&store.folder, cause))
    }

    pub fn remove(&self, home: &Path) {
        let _ = fs::remove_file(self.path(home));
    }
}

/// Deletes those of commands that were killed.
pub fn sweep(home: &Path) {
    let left = disk::entries(home).filter(|path| disk::file_name(path).starts_with(PREFIX));
    Retention::days(1).apply(left);
}
