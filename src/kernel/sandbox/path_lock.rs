//! An approved script that runs, and a confined command that could write it, exclude each other.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::base::lock;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PathUse {
    writes: Vec<PathBuf>,
    runs: Vec<PathBuf>,
}

static IN_USE: Mutex<Vec<PathUse>> = Mutex::new(Vec::new());

/// Holds paths against the other use, until it is dropped.
#[derive(Default)]
pub struct PathLock(Option<PathUse>);

fn is_within(script: &Path, writes: &[PathBuf]) -> bool {
    writes.iter().any(|folder| script.starts_with(folder))
}

impl PathLock {
    /// With the scripts there that are running, which the writer must be kept from.
    pub(super) fn for_writing(writes: Vec<PathBuf>) -> (PathLock, Vec<PathBuf>) {
        let mut in_use = lock(&IN_USE);
        let running = in_use
            .iter()
            .flat_map(|other| &other.runs)
            .filter(|script| is_within(script, &writes))
            .cloned()
            .collect();
        let own = PathUse {
            writes,
            runs: Vec::new(),
        };
        in_use.push(own.clone());
        (PathLock(Some(own)), running)
    }

    /// `None` while any of them can be written.
    pub(super) fn for_running(runs: Vec<PathBuf>) -> Option<PathLock> {
        let mut in_use = lock(&IN_USE);
        if in_use
            .iter()
            .any(|other| runs.iter().any(|script| is_within(script, &other.writes)))
        {
            return None;
        }
        let own = PathUse {
            writes: Vec::new(),
            runs,
        };
        in_use.push(own.clone());
        Some(PathLock(Some(own)))
    }

    /// For a command that an earlier server has started.
    pub fn resume(own: PathUse) -> PathLock {
        lock(&IN_USE).push(own.clone());
        PathLock(Some(own))
    }

    pub fn paths(&self) -> PathUse {
        self.0.clone().unwrap_or_default()
    }
}

pub(super) fn script_is_running() -> io::Error {
    io::Error::new(
        io::ErrorKind::ResourceBusy,
        "a script there runs with the owner's approval, and must stay as it is until it has ended",
    )
}

impl Drop for PathLock {
    fn drop(&mut self) {
        let mut in_use = lock(&IN_USE);
        if let Some(at) = in_use
            .iter()
            .position(|other| Some(other) == self.0.as_ref())
        {
            in_use.swap_remove(at);
        }
    }
}
