//! A session's whole record for people, page by page from its end, through the conversations that
//! were archived. A file is known by its inode, which archiving does not change.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use peacrab::agent::transcript::{archived_at, earlier, path_of};
use peacrab::base::{Backwards, Result, SessionKey, bad_cursor, records, storage};
use peacrab::limits::PAGE_BYTES;
use serde::Serialize;
use serde_json::Value;

use super::shown;

#[derive(Default, Serialize)]
pub struct RecordPage {
    /// The oldest first.
    pub items: Vec<Value>,
    /// The cursor for what came before.
    pub next: Option<String>,
    /// The file that is being added to, and how much of it was there.
    pub file: Option<String>,
    pub end: u64,
}

pub fn page(
    home: &Path,
    key: &SessionKey,
    cursor: Option<&str>,
    limit: usize,
) -> Result<RecordPage> {
    part(home, key, cursor, limit, &|_, _| 0)
}

/// `from` gives, for a transcript and its length, the offset before which nothing of it is shown.
pub fn part(
    home: &Path,
    key: &SessionKey,
    cursor: Option<&str>,
    limit: usize,
    from: &dyn Fn(&File, u64) -> u64,
) -> Result<RecordPage> {
    let parse = |cursor: &str| {
        let (file, offset) = cursor.split_once('_')?;
        Some((file.parse::<u64>().ok()?, offset.parse::<u64>().ok()?))
    };
    let mut start = cursor
        .map(|cursor| parse(cursor).ok_or_else(bad_cursor))
        .transpose()?;
    let (mut page, mut bytes) = (RecordPage::default(), 0);
    // The folder is listed only if the live file does not fill the page.
    let older = std::iter::once_with(|| earlier(home, key)).flatten();
    'files: for path in std::iter::once(path_of(home, key)).chain(older) {
        let Ok(file) = File::open(&path) else {
            continue;
        };
        let stats = file.metadata().map_err(|cause| storage(&path, cause))?;
        let (inode, mut end) = (stats.ino(), stats.len());
        if start.is_some_and(|(wanted, _)| wanted != inode) {
            continue;
        }
        let first = from(&file, end);
        match (start, archived_at(&path)) {
            (Some((_, offset)), _) => (end, start) = (offset.min(end), None),
            (None, Some(_)) if first > end => continue,
            (None, Some(at)) => page.items.push(shown::pause(inode, at)),
            (None, None) => (page.file, page.end) = (Some(inode.to_string()), end),
        }
        for line in Backwards::new(&file, end) {
            let (offset, line) = line.map_err(|cause| storage(&path, cause))?;
            if offset < first {
                break;
            }
            if !line.ends_with(b"\n") && page.end == offset + line.len() as u64 {
                page.end = offset; // it is still being written, and the stream will bring it
                continue;
            }
            let Some(item) = records::parse(&line).and_then(|entry| shown::item(&entry)) else {
                continue;
            };
            if page.items.len() >= limit || bytes > PAGE_BYTES {
                page.next = Some(format!("{inode}_{}", offset + line.len() as u64));
                break 'files;
            }
            bytes += line.len();
            page.items.push(item);
        }
    }
    page.items.reverse();
    Ok(page)
}
