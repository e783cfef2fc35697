//! What `/proc` says of processes.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::storage::disk;

pub struct Relative {
    pub id: u32,
    parent: u32,
    pub session: u32,
    /// In clock ticks since the boot.
    began: u64,
}

/// `None` if it has ended.
fn look_up(id: u32) -> Option<Relative> {
    let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let number = |at: usize| fields.get(at)?.parse::<u64>().ok();
    // A process whose first thread has ended looks dead, while its others work on.
    if fields[0] == "Z" && number(17)? <= 1 {
        return None;
    }
    Some(Relative {
        id,
        parent: number(1)? as u32,
        session: number(3)? as u32,
        began: number(19)?,
    })
}

/// Every living process below this one.
pub fn descendants() -> Vec<Relative> {
    let ids =
        disk::entries(Path::new("/proc")).filter_map(|path| disk::file_name(&path).parse().ok());
    let mut others: Vec<Relative> = ids.filter_map(look_up).collect();
    let (mut found, mut parents) = (Vec::new(), vec![std::process::id()]);
    while let Some(parent) = parents.pop() {
        for child in others.extract_if(.., |other| other.parent == parent) {
            parents.push(child.id);
            found.push(child);
        }
    }
    found
}

/// One process, and no later bearer of its id.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Birth {
    pub id: u32,
    began: u64,
    boot: String,
}

impl Birth {
    pub fn of(id: u32) -> Option<Birth> {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        Some(Birth {
            id,
            began: look_up(id)?.began,
            boot: boot.trim().to_owned(),
        })
    }

    pub fn is_alive(&self) -> bool {
        Birth::of(self.id).as_ref() == Some(self)
    }
}
