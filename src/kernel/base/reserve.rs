//! Room that a server sets aside on its disk. When the rest is full it is given up, so that the
//! journal and the transcripts go on, and the disk can be cleared through peacrab.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::disk;
use crate::limits::RESERVE_BYTES;
use crate::sys;

/// One for the process, like the disk. Without a server there is none.
static PATH: OnceLock<PathBuf> = OnceLock::new();
static IS_SPENT: AtomicBool = AtomicBool::new(false);

pub(crate) fn keep_in(home: &Path) {
    let _ = PATH.set(home.join("reserve"));
    take();
}

/// Sets the room aside, unless that is done or would leave too little. False while it is spent.
pub fn take() -> bool {
    let Some(path) = PATH.get() else { return true };
    if path
        .metadata()
        .is_ok_and(|file| file.len() == RESERVE_BYTES)
    {
        return true;
    }
    let has_room = sys::free_disk_bytes(path.parent().unwrap_or(path))
        .is_ok_and(|free| free >= RESERVE_BYTES * 3 / 2);
    if has_room {
        // A file system that cannot do this has no reserve, which is no reason to refuse commands.
        let _ = disk::private()
            .create(true)
            .open(path)
            .and_then(|file| sys::allocate(&file, RESERVE_BYTES));
        IS_SPENT.store(false, SeqCst);
    }
    !is_spent()
}

pub fn is_spent() -> bool {
    IS_SPENT.load(SeqCst)
}

/// Does one of the server's own writes, and if the disk is full, once more with the reserve given up.
pub fn or_spend<T>(mut write: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    match (write(), PATH.get()) {
        (Err(cause), Some(path))
            if matches!(
                cause.kind(),
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded
            ) =>
        {
            if !IS_SPENT.swap(true, SeqCst) {
                log::error!(
                    "the disk is full; until there is room again, confined commands can only remove files"
                );
                // Long enough for a command that is still writing to be killed.
                std::thread::sleep(Duration::from_millis(120));
            }
            let _ = fs::remove_file(path);
            write()
        }
        (written, _) => written,
    }
}
