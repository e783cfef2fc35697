//! One run's log: a line that says whose it is, and then a line for each change.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use peacrab::agent::tool::Context;
use peacrab::base::{Appender, Backwards, Millis, SessionKey, clock, disk, records, reserve};
use peacrab::sandbox::Grant;
use serde::{Deserialize, Serialize};

use super::earlier;
use super::limits::AUDITED_FILES;
use crate::ext::snapshots::{Change, Copies, StoredPath};

/// A log gets this extension once it has been undone. An undo's own log has it from the start.
pub const UNDONE: &str = "undone";
pub const OPEN: &str = "jsonl";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub run_id: String,
    pub session: SessionKey,
    /// The session keeps no conversation.
    #[serde(rename = "isScratch")]
    pub is_ephemeral: bool,
    pub grant: Grant,
    pub at: Millis,
}

impl Header {
    pub fn of(context: &Context) -> Header {
        Header {
            run_id: context.run_id.to_owned(),
            session: context.conversation().clone(),
            is_ephemeral: context
                .reply_to
                .is_none_or(|reply_to| reply_to.is_ephemeral),
            grant: context.grant.clone(),
            at: clock::now(),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LogEntry {
    /// A file tool's is noted before it is made, so it may not have happened.
    Changed(Change),
    Appended(Addition),
    /// The run of the `/undo` that has chosen this log.
    UndoneBy(String),
    #[serde(rename = "change")]
    OfFormatTwo(earlier::Change),
}

/// An addition to a file that has no copy.
#[derive(Serialize, Deserialize)]
pub struct Addition {
    pub path: StoredPath,
    /// Its length before and after.
    pub from: u64,
    pub to: u64,
    /// The digest of its last 2 MiB afterwards.
    pub end: String,
}

/// Gives the server's log a line for each file that has changed.
pub fn audit(home: &Path, header: &Header, changes: &[Change]) {
    let audit = |action, subject: &str| {
        peacrab::agent::audit(&header.run_id, &header.grant.caller, action, subject)
    };
    for change in changes.iter().take(AUDITED_FILES) {
        audit("file", &change.path.under(home).to_string_lossy());
    }
    if changes.len() > AUDITED_FILES {
        audit("more-files", &(changes.len() - AUDITED_FILES).to_string());
    }
}

pub fn folder(home: &Path) -> PathBuf {
    home.join("undo")
}

/// The copies that logs name.
pub fn copies(home: &Path) -> Copies {
    Copies::new(folder(home).join("copies"))
}

/// The copies that these entries name must be on disk already.
pub fn append(
    home: &Path,
    header: &Header,
    extension: &str,
    entries: impl IntoIterator<Item = LogEntry>,
) -> io::Result<()> {
    reserve::or_spend(|| disk::make_folder(&folder(home)))?;
    let path = folder(home).join(format!("{}.{extension}", header.run_id));
    // A command in the background can go on after its run was undone. Only the run's id then reaches that.
    let path = Some(path.with_extension(UNDONE))
        .filter(|undone| undone.exists())
        .unwrap_or(path);
    let (mut file, mut lines) = (Appender::open(&path)?, Vec::new());
    if authorship(&path).is_none() {
        records::encode(header, &mut lines);
    }
    for entry in entries {
        records::encode(&entry, &mut lines);
        if lines.len() > 64 << 10 {
            file.append(&std::mem::take(&mut lines))?;
        }
    }
    file.append(&lines).and_then(|()| file.sync())
}

pub fn entries(log: &Path) -> io::Result<Vec<LogEntry>> {
    let file = File::open(log)?;
    let parsed =
        records::forwards(&file, 0)?.map(|line| line.map(|(_, line)| records::parse(&line)));
    parsed.filter_map(Result::transpose).collect()
}

/// It is the first line, unless a power cut has spoilt that.
pub fn authorship(log: &Path) -> Option<Header> {
    let file = File::open(log).ok()?;
    let mut lines = records::forwards(&file, 0).ok()?.map_while(Result::ok);
    lines.find_map(|(_, line)| records::parse(&line))
}

pub fn mark_undone_by(log: &Path, run_id: &str) -> io::Result<()> {
    let (mut file, mut line) = (Appender::open(log)?, Vec::new());
    records::encode(&LogEntry::UndoneBy(run_id.to_owned()), &mut line);
    file.append(&line).and_then(|()| file.sync())
}

pub fn undone_by(log: &Path) -> Option<String> {
    let file = File::open(log).ok()?;
    let mut lines = Backwards::new(&file, file.metadata().ok()?.len());
    match records::parse(&lines.next()?.ok()?.1)? {
        LogEntry::UndoneBy(run_id) => Some(run_id),
        _ => None,
    }
}

/// Each log with its header, the newest run first.
pub fn all(home: &Path) -> Vec<(PathBuf, Header)> {
    let mut logs: Vec<_> = disk::entries(&folder(home))
        .filter_map(|path| authorship(&path).map(|header| (path, header)))
        .collect();
    logs.sort_by_key(|(_, header)| std::cmp::Reverse(header.at));
    logs
}
