//! The one way in which an import makes a file, and its record of what has come over.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use peacrab::base::{Millis, Result, disk, memo};
use peacrab::sys;

use crate::ext::import::source::location::RECORD_FILE;

pub struct Writer {
    pub home: PathBuf,
    pub is_dry: bool,
    /// When each thing was imported, so that what the user has deleted here since is not imported again.
    /// After a kill it may lack the newest, which are then recognised by their files.
    pub record: BTreeMap<String, Millis>,
}

impl Writer {
    pub fn open(home: &Path, is_dry: bool) -> Result<Writer> {
        Ok(Writer {
            home: home.to_owned(),
            is_dry,
            record: memo::read(&home.join(RECORD_FILE))?,
        })
    }

    pub fn save(&self) -> Result<()> {
        let path = self.home.join(RECORD_FILE);
        if self.is_dry || memo::read(&path).ok().as_ref() == Some(&self.record) {
            return Ok(());
        }
        memo::write(&path, &self.record)
    }

    /// The caller has seen that nothing is in the way, and holds the home's lock.
    pub fn write(&self, path: &Path, content: &mut dyn Read, like: Attributes) -> io::Result<()> {
        if self.is_dry {
            return Ok(());
        }
        disk::make_folder(path.parent().unwrap_or(path))?;
        let temporary = path.with_file_name(format!(".{}.tmp", sys::random_hex(6)));
        let mut file = disk::private().create_new(true).open(&temporary)?;
        let mut fill = || {
            io::copy(content, &mut file)?;
            if like.is_executable {
                file.set_permissions(Permissions::from_mode(0o700))?;
            }
            like.modified
                .map_or(Ok(()), |time| file.set_modified(time))?;
            file.sync_all()?;
            fs::rename(&temporary, path)?;
            disk::sync_parent(path)
        };
        fill().inspect_err(|_| _ = fs::remove_file(&temporary))
    }

    /// Removes what a killed import was writing in `folder`.
    pub fn remove_unfinished(&self, folder: &Path) {
        let unfinished =
            disk::entries(folder).filter(|path| !self.is_dry && disk::is_unfinished(path));
        unfinished.for_each(|path| _ = fs::remove_file(path));
    }
}

/// What a new file takes over from its original. It is always private, whatever the original's mode.
#[derive(Default)]
pub struct Attributes {
    pub is_executable: bool,
    pub modified: Option<SystemTime>,
}
