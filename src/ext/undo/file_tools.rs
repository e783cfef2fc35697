//! Noting what a file tool is about to do. The copy is on disk before the file changes.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use peacrab::agent::tool::Context;
use peacrab::base::Digest;
use peacrab::limits::DOCUMENT_BYTES;
use peacrab::sandbox::PathPolicy;

use super::limits::{CURRENT_BYTES, FILE_BYTES};
use super::log::{self, Addition, Header, LogEntry};
use super::tracker;
use crate::ext::snapshots::{Change, Content, Kind, Node, StoredPath};

/// The digest of a file's last `bytes`, once `more` has been added to it.
pub fn digest_of_end(
    paths: &PathPolicy,
    path: &Path,
    more: &[u8],
    bytes: u64,
) -> io::Result<String> {
    let mut file = paths.find(path)?.open()?;
    let length = file.metadata()?.len();
    let skipped = (length + more.len() as u64).saturating_sub(bytes);
    file.seek(SeekFrom::Start(skipped.min(length)))?;
    let more = &more[skipped.saturating_sub(length) as usize..];
    Ok(Digest::of_all(file.chain(more))?.hex(16))
}

pub fn before_write(
    context: &Context,
    path: &Path,
    content: &[u8],
    appends: bool,
) -> io::Result<()> {
    let (paths, home) = (&context.workspace.paths, &context.config.home);
    let path = paths.resolve_writable(path)?;
    let (stored, header) = (StoredPath::of(&path, home), Header::of(context));
    let length = path.metadata().map_or(0, |stats| stats.len());

    if appends && length > DOCUMENT_BYTES as u64 {
        let end = digest_of_end(paths, &path, content, DOCUMENT_BYTES as u64)?;
        let addition = Addition {
            path: stored,
            from: length,
            to: length + content.len() as u64,
            end,
        };
        return log::append(home, &header, log::OPEN, [LogEntry::Appended(addition)]);
    }
    // A hard link would not outlast the write.
    let before = tracker::keep(paths, std::slice::from_ref(&path), CURRENT_BYTES, false)?
        .0
        .remove(&stored);
    if before.as_ref().is_some_and(|node| node.copy().is_none()) {
        context
            .call
            .remark("No copy of its old content could be kept, so this cannot be undone.".into());
    }
    let (digest, length) = if appends {
        (
            digest_of_end(paths, &path, content, FILE_BYTES)?,
            length + content.len() as u64,
        )
    } else {
        (Digest::of(content).hex(16), content.len() as u64)
    };
    let mode = before.as_ref().map_or(0o600, |node| node.mode);
    let after = Some(Node::written(
        Kind::File(Content::Copied(digest)),
        mode,
        length,
    ));
    let new_folder = |folder| Change {
        path: StoredPath::of(folder, home),
        before: None,
        after: Some(Node::written(Kind::Folder, 0o700, 0)),
    };
    let missing = path
        .ancestors()
        .skip(1)
        .take_while(|folder| !folder.exists());
    let changes: Vec<_> = missing
        .map(new_folder)
        .chain([Change {
            path: stored,
            before,
            after,
        }])
        .collect();

    log::append(
        home,
        &header,
        log::OPEN,
        changes.into_iter().map(LogEntry::Changed),
    )
}
