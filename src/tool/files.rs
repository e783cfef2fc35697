//! What the file tools share.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::context::Context;
use super::outcome::{Fault, fault};
use crate::limits::DOCUMENT_BYTES;
use crate::storage::disk;

pub fn failed(cause: io::Error) -> Fault {
    let hint = match cause.kind() {
        ErrorKind::NotFound => {
            "Read the folder to see what is there, then retry with the right path."
        }
        ErrorKind::PermissionDenied => "Retrying will not help. Use a path inside the workspace.",
        ErrorKind::StorageFull | ErrorKind::ReadOnlyFilesystem => {
            "Retry once the owner has freed the disk."
        }
        _ => "Retry only with other arguments.",
    };
    fault(cause.to_string(), hint)
}

/// A file's present content, and whether that is all of it.
pub fn content_of(context: &Context, path: &str) -> io::Result<(Vec<u8>, bool)> {
    let (bytes, more) = disk::read_up_to(
        context.workspace.fence.find(Path::new(path))?.open()?,
        DOCUMENT_BYTES,
    )?;
    Ok((bytes, !more))
}
