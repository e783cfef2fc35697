//! What a power cut can do to a transcript beyond tearing its last record. It is mended before the
//! interrupted run goes on.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use super::entry::{Custom, Ending, Entry, EntryBody, Settings};
use super::file::Transcript;
use super::paths::{earlier, first_entries, path_of};
use crate::base::{Backwards, Message, Result, SessionKey, disk, records, storage};
use crate::config::Config;

pub(crate) fn after_crash(
    config: &Config,
    key: &SessionKey,
    path: &Path,
    run_id: &str,
) -> Result<()> {
    match cut_at_hole(path, run_id) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => Err(storage(path, cause)),
        _ => carry_settings_over(config, key, path),
    }
}

/// A disk may store the later of two unsynced blocks and not the earlier, which then reads as NULs.
/// Nobody has heard of what follows such a hole, and kept, it could be an ending without its reply.
pub fn cut_at_hole(path: &Path, run_id: &str) -> io::Result<()> {
    let file = File::open(path)?;
    let (length, mut hole) = (file.metadata()?.len(), None);
    for line in Backwards::new(&file, length) {
        let (offset, line) = line?;
        let is_last = offset + line.len() as u64 == length;
        if line.contains(&0) {
            hole = Some(offset);
        } else if records::parse(&line).is_some_and(|entry| follows_sync(&entry, run_id, is_last)) {
            break;
        }
    }
    let Some(hole) = hole else { return Ok(()) };
    log::warn!("dropped the unsynced end of {}", path.display());
    let file = disk::private().open(path)?;
    file.set_len(hole).and_then(|()| file.sync_data())
}

/// Whether all before this entry has been synced. A hole there is damage, and costs only its own records.
fn follows_sync(Entry { body, .. }: &Entry, run_id: &str, is_last: bool) -> bool {
    match body {
        EntryBody::Message { message } => match message {
            Message::ToolResult(_) => true,
            Message::Assistant(reply) => !is_last && reply.calls().next().is_some(),
            // An imported conversation has no runs, and so no endings.
            Message::User(user) => !user.note && user.run_id.is_empty(),
        },
        other => Ending::from_body(other).is_some_and(|ending| ending.run_id != run_id),
    }
}

/// Archiving a conversation takes two steps. Without the second, a group would forget that it is
/// one, and the session would not be listed.
fn carry_settings_over(config: &Config, key: &SessionKey, path: &Path) -> Result<()> {
    let is_own = |body: EntryBody| {
        matches!(body, EntryBody::Message { .. }) || Settings::from_body(&body).is_some()
    };
    let has_begun = File::open(path).is_ok_and(|file| first_entries(&file).any(is_own));
    if has_begun || path != path_of(&config.home, key) {
        return Ok(());
    }
    let Some(before) = earlier(&config.home, key).into_iter().next() else {
        return Ok(());
    };
    let settings = Transcript::as_of(before, key, u64::MAX).settings.lasting();
    let workspace = &config.agent(&key.agent)?.workspace;
    Transcript::load(path.to_owned(), key, workspace)?.append(settings.body())
}
