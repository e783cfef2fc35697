//! What a run has done to each path, as its log has it.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use super::log::{self, Addition, LogEntry};
use crate::ext::snapshots::{Node, StoredPath};

pub struct PathHistory {
    /// As the run found it.
    pub first: Option<Node>,
    /// Each state that the run has given it.
    pub made: Vec<Option<Node>>,
    /// Something else changed it between two of the run's changes.
    pub is_contested: bool,
}

#[derive(Default)]
pub struct History {
    pub paths: BTreeMap<StoredPath, PathHistory>,
    pub additions: Vec<Addition>,
}

pub fn read(home: &Path, log: &Path) -> io::Result<History> {
    let mut history = History::default();
    for entry in log::entries(log)? {
        let entry = match entry {
            LogEntry::OfFormatTwo(change) => change.upgrade(home, &mut log::copies(home))?,
            entry => entry,
        };
        match entry {
            LogEntry::Changed(change) => {
                let own = history
                    .paths
                    .entry(change.path)
                    .or_insert_with(|| PathHistory {
                        first: change.before.clone(),
                        made: Vec::new(),
                        is_contested: false,
                    });
                // A change that failed leaves the state before it.
                own.is_contested |= !own
                    .made
                    .iter()
                    .chain([&own.first])
                    .any(|state| Node::has_same_content(state, &change.before));
                own.made.push(change.after);
            }
            LogEntry::Appended(addition) => history.additions.push(addition),
            _ => {}
        }
    }
    Ok(history)
}
