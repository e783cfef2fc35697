//! Taking a deleted session's words out of a file. Every line keeps its place, by which open runs are found.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use super::record::{Kind, Record};
use super::segments::Acceptance;
use crate::base::{disk, reserve};

/// The line with nothing of what was said, if it is of one of these runs.
fn erased(line: &[u8], ids: &HashSet<String>) -> Option<Vec<u8>> {
    // A line starts {"t":"…","id":"…", so most need no parsing.
    let id = str::from_utf8(line.split(|byte| *byte == b'"').nth(7)?).ok()?;
    let [(_, record)] =
        <[_; 1]>::try_from(ids.contains(id).then(|| Record::all_in(line).0)?).ok()?;
    let record = match record.t {
        Kind::Accepted => record
            .data::<Acceptance>()
            .map(|acceptance| record.with(&acceptance))?,
        // Either record alone must still tell the run's session, so that its key finds it.
        Kind::Ended => {
            let session = record.data::<crate::base::RunResult>()?.session_key;
            record.with(&Acceptance {
                session,
                accepted_at: 0,
            })
        }
        _ => return None,
    };
    Some(record.line()).filter(|shorter| shorter.len() < line.len())
}

pub fn runs(path: &Path, ids: &HashSet<String>) -> io::Result<()> {
    let (mut content, written) = match path
        .metadata()
        .and_then(|stats| Ok((fs::read(path)?, stats.modified()?)))
    {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(()),
        read => read?,
    };
    let mut has_changed = false;
    for line in content.split_mut(|byte| *byte == b'\n') {
        if let Some(shorter) = erased(line, ids) {
            line.fill(b' ');
            line[..shorter.len() - 1].copy_from_slice(shorter.trim_ascii_end());
            has_changed = true;
        }
    }
    if has_changed {
        reserve::or_spend(|| disk::replace(path, &content, None))?;
        File::open(path)?.set_modified(written)?;
    }
    Ok(())
}
