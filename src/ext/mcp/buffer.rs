//! Receiving one message. A large one goes to disk as it comes, and takes from the memory budget only
//! when it is whole. So a server that stalls in mid-message holds none of it, and nobody holds some while
//! waiting for more.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::PathBuf;
use std::sync::Arc;

use peacrab::base::{Budget, Cancel, Lease, disk, text};
use peacrab::sys;
use serde::Deserialize;

use super::limits::{MCP_MESSAGE_BYTES, MCP_SMALL_MESSAGE_BYTES};
use super::protocol::{Envelope, McpError};
use super::raw;

/// The copies in memory at once: the message, an unescaped string from it, and a string from the JSON in
/// that string.
const COPIES: usize = 3;

/// The folder for large messages, and the memory budget that the messages of all servers share.
#[derive(Clone)]
pub struct Spool {
    pub folder: PathBuf,
    pub budget: Arc<Budget>,
}

pub struct MessageBuffer<'a> {
    spool: &'a Spool,
    start: Vec<u8>,
    rest: Option<BufWriter<File>>,
    bytes: usize,
}

/// A whole message, which counts against the budget while it lives.
pub struct RpcMessage {
    pub text: String,
    /// Bytes that were not UTF-8 have become question marks.
    pub mended: bool,
    _lease: Lease,
}

impl<'a> MessageBuffer<'a> {
    pub fn new(spool: &'a Spool) -> MessageBuffer<'a> {
        MessageBuffer {
            spool,
            start: Vec::new(),
            rest: None,
            bytes: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<(), McpError> {
        self.bytes += bytes.len();
        if self.bytes > MCP_MESSAGE_BYTES {
            let limit = text::size(MCP_MESSAGE_BYTES as u64);
            return Err(McpError::Broken(format!(
                "the server sent a message of over {limit}; ask for less at a time"
            )));
        }
        if self.bytes <= MCP_SMALL_MESSAGE_BYTES {
            self.start.extend_from_slice(bytes);
            return Ok(());
        }
        let rest = match &mut self.rest {
            Some(rest) => rest,
            None => self
                .rest
                .insert(unlinked_file(self.spool).map_err(spool_error)?),
        };
        rest.write_all(bytes).map_err(spool_error)
    }

    pub fn finish(self, cancel: &Cancel) -> Result<RpcMessage, McpError> {
        let (mut bytes, mut lease) = (self.start, self.spool.budget.lease());
        match self.rest {
            None => lease.set(COPIES * self.bytes),
            Some(mut rest) => {
                rest.rewind().map_err(spool_error)?;
                let waited = lease.wait_for(COPIES * self.bytes, cancel);
                waited.map_err(|_| McpError::Unanswered)?;
                bytes.reserve_exact(self.bytes - bytes.len());
                rest.get_mut()
                    .read_to_end(&mut bytes)
                    .map_err(spool_error)?;
            }
        }
        let mended = mend(&mut bytes);
        Ok(RpcMessage {
            text: String::from_utf8(bytes).unwrap_or_default(),
            mended,
            _lease: lease,
        })
    }
}

impl RpcMessage {
    pub fn envelope(&self) -> Option<Envelope<'_>> {
        raw::fields(&self.text)
    }

    pub fn result<'a, T: Deserialize<'a>>(&'a self) -> Result<T, McpError> {
        let malformed = || McpError::Broken("the server's reply has no readable result".into());
        let envelope = self.envelope().ok_or_else(malformed)?;
        if let Some(failure) = envelope.failure() {
            return Err(failure);
        }
        raw::fields(envelope.result.ok_or_else(malformed)?.get()).ok_or_else(malformed)
    }
}

/// The file goes with its descriptor, even after a crash.
fn unlinked_file(spool: &Spool) -> io::Result<BufWriter<File>> {
    disk::make_folder(&spool.folder)?;
    let path = spool.folder.join(format!(".{}.tmp", sys::random_hex(6)));
    let file = disk::private().read(true).create_new(true).open(&path)?;
    fs::remove_file(path)?;
    Ok(BufWriter::new(file))
}

fn spool_error(cause: io::Error) -> McpError {
    McpError::Broken(format!("a large message could not be stored: {cause}"))
}

/// Replaces invalid UTF-8 with `?` in place. U+FFFD could make the message three times as long as was counted.
fn mend(mut bytes: &mut [u8]) -> bool {
    let mut mended = false;
    while let Err(problem) = std::str::from_utf8(bytes) {
        bytes = &mut bytes[problem.valid_up_to()..];
        bytes[0] = b'?';
        mended = true;
    }
    mended
}
