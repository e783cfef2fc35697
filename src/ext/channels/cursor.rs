//! `channel-<name>.json`: how far a channel has read, so that it can fetch what it missed.

use std::path::PathBuf;
use std::sync::Mutex;

use peacrab::base::{Result, lock, memo};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::channel::ChannelSetup;

pub struct StoredCursor<T> {
    path: PathBuf,
    stored: Mutex<T>,
}

impl<T: Clone + Default + PartialEq + Serialize + DeserializeOwned> StoredCursor<T> {
    pub fn open(setup: &ChannelSetup) -> Result<StoredCursor<T>> {
        let path = setup.home.join(format!("channel-{}.json", setup.name));
        Ok(StoredCursor {
            stored: Mutex::new(memo::read(&path)?),
            path,
        })
    }

    pub fn read<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        read(&lock(&self.stored))
    }

    /// Writes only if something has changed. The change holds only if it is stored.
    pub fn change(&self, change: impl FnOnce(&mut T)) -> Result<()> {
        let mut stored = lock(&self.stored);
        let mut changed = stored.clone();
        change(&mut changed);
        if changed != *stored {
            memo::write(&self.path, &changed)?;
            *stored = changed;
        }
        Ok(())
    }
}
