//! What `/proc` says of processes.

use std::fs;
use std::path::Path;

use crate::base::disk;
use crate::sys::children;

pub struct ProcessStat {
    pub id: u32,
    parent: u32,
    pub session: u32,
    /// In clock ticks since the boot.
    pub started: u64,
}

/// `None` if it has ended.
pub fn stat(id: u32) -> Option<ProcessStat> {
    let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let number = |at: usize| fields.get(at)?.parse::<u64>().ok();
    // A process whose first thread has ended looks dead, while its others work on.
    if fields[0] == "Z" && number(17)? <= 1 {
        return None;
    }
    Some(ProcessStat {
        id,
        parent: number(1)? as u32,
        session: number(3)? as u32,
        started: number(19)?,
    })
}

fn all() -> impl Iterator<Item = ProcessStat> {
    disk::entries(Path::new("/proc")).filter_map(|path| stat(disk::file_name(&path).parse().ok()?))
}

/// Every living process below this one. A jail's `init` is named, since `hidepid` hides it.
pub(crate) fn descendants(init: Option<u32>) -> Vec<ProcessStat> {
    let mut others: Vec<_> = all().collect();
    let (mut found, mut parents) = (Vec::new(), vec![std::process::id()]);
    parents.extend(init);
    while let Some(parent) = parents.pop() {
        for child in others.extract_if(.., |other| other.parent == parent) {
            parents.push(child.id);
            found.push(child);
        }
    }
    found
}

pub(crate) fn kill_session(session: u32) {
    for process in all().filter(|process| process.session == session) {
        children::signal(process.id, libc::SIGKILL);
    }
}
