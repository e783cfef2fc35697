//! A file of one JSON record a line that only grows. Transcripts and the journal are such files.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::{disk, reserve};
use crate::limits::RECORD_BYTES;

pub struct Appender {
    file: Arc<File>,
    /// The file's device and inode.
    identity: (u64, u64),
    len: u64,
    /// What a failed sync falls back to.
    synced: u64,
    /// Also true when just opened, since a process that was killed may have left data unsynced.
    dirty: bool,
    /// A failed write left bytes after `len` that could not be removed then.
    torn: bool,
}

impl Appender {
    /// Opens or makes the file, and repairs a last record that a crash tore.
    pub fn open(path: &Path) -> io::Result<Appender> {
        let file = reserve::or_spend(|| disk::private().create(true).open(path))?;
        let stats = file.metadata()?;
        let mut len = stats.len();
        if len == 0 {
            disk::sync_parent(path)?;
        } else if last_byte(&file, len)? != b'\n' {
            len = repair(&file, len)?;
            log::warn!("repaired the torn end of {}", path.display());
        }
        Ok(Appender {
            file: Arc::new(file),
            identity: (stats.dev(), stats.ino()),
            len,
            synced: len,
            dirty: true,
            torn: false,
        })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// False once another program has removed, replaced, cut or added to the file.
    pub(crate) fn is_still(&self, path: &Path) -> bool {
        path.metadata().is_ok_and(|named| {
            (named.dev(), named.ino()) == self.identity && (self.torn || named.len() == self.len)
        })
    }

    pub fn inode(&self) -> u64 {
        self.identity.1
    }

    pub fn end(&self) -> u64 {
        self.len
    }

    /// Writes all of `lines`, or none of them.
    pub fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        if lines.len() > RECORD_BYTES {
            return Err(io::Error::other("the record is too long to be read again"));
        }
        if self.torn {
            self.file.set_len(self.len)?;
            self.torn = false;
        }
        let written = reserve::or_spend(|| self.file.write_all_at(lines, self.len));
        written.inspect_err(|_| self.cut_to(self.len))?;
        self.len += lines.len() as u64;
        self.dirty = true;
        Ok(())
    }

    pub fn sync(&mut self) -> io::Result<()> {
        if !self.dirty {
            return Ok(());
        }
        self.finish_sync(self.len, self.file.sync_data())
    }

    /// For a sync during which others append: the file to sync, and the length that this covers.
    pub(crate) fn begin_sync(&self) -> (Arc<File>, u64) {
        (Arc::clone(&self.file), self.len)
    }

    /// After a failed sync the kernel may have dropped the data, so all unsynced is taken back.
    pub(crate) fn finish_sync(&mut self, covered: u64, outcome: io::Result<()>) -> io::Result<()> {
        outcome.inspect_err(|_| self.cut_to(self.synced))?;
        (self.synced, self.dirty) = (covered, self.len > covered);
        Ok(())
    }

    fn cut_to(&mut self, len: u64) {
        self.len = len;
        self.torn = self.file.set_len(len).is_err();
    }
}

fn last_byte(file: &File, len: u64) -> io::Result<u8> {
    let mut byte = [0];
    file.read_exact_at(&mut byte, len - 1)?;
    Ok(byte[0])
}

/// Keeps the last line if only its line feed is missing, and otherwise drops it. Returns the new length.
fn repair(file: &File, len: u64) -> io::Result<u64> {
    let Some((start, line)) = Backwards::new(file, len).next().transpose()? else {
        return Ok(0);
    };
    let record = line.split(|&byte| byte == 0).next().unwrap_or_default();
    let mut end = start;
    if parse::<IgnoredAny>(record).is_some() {
        end += record.len() as u64 + 1;
        file.write_all_at(b"\n", end - 1)?;
    }
    file.set_len(end)?;
    file.sync_data()?;
    Ok(end)
}

pub fn encode(record: &impl Serialize, lines: &mut Vec<u8>) {
    serde_json::to_writer(&mut *lines, record)
        .expect("records have string keys and memory takes any write");
    lines.push(b'\n');
}

/// A power cut can leave a run of NULs where a block was never written; a whole record may follow them.
pub fn parse<T: DeserializeOwned>(line: &[u8]) -> Option<T> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    let record = if line.contains(&0) {
        line.rsplit(|&byte| byte == 0).next()?
    } else {
        line
    };
    serde_json::from_slice(record).ok()
}

/// A line and the offset at which it starts. One that is too long comes cut, so that it does not parse.
pub type Line = (u64, Vec<u8>);

/// The lines from `start` on.
pub fn forwards(mut file: &File, start: u64) -> io::Result<impl Iterator<Item = io::Result<Line>>> {
    file.seek(SeekFrom::Start(start))?;
    let mut reader = BufReader::new(file);
    let mut next = start;
    let mut read_line = move || {
        let (start, mut line) = (next, Vec::new());
        next += reader
            .by_ref()
            .take(RECORD_BYTES as u64)
            .read_until(b'\n', &mut line)? as u64;
        if line.len() == RECORD_BYTES && !line.ends_with(b"\n") {
            next += reader.skip_until(b'\n')? as u64;
        }
        Ok((!line.is_empty()).then_some((start, line)))
    };
    Ok(std::iter::from_fn(move || read_line().transpose()))
}

/// The lines before an offset, last first, reading no more of the file than is asked for.
pub struct Backwards<'a> {
    file: &'a File,
    /// Where the next line to be given ends.
    end: u64,
    /// The bytes just before `end`.
    block: Vec<u8>,
}

impl<'a> Backwards<'a> {
    pub fn new(file: &'a File, end: u64) -> Backwards<'a> {
        Backwards {
            file,
            end,
            block: Vec::new(),
        }
    }

    fn previous(&mut self) -> io::Result<Line> {
        let line_end = self.end;
        let buffered_from = line_end - self.block.len() as u64;
        let own_break = self.block.len().saturating_sub(1);
        if let Some(at) = self.block[..own_break]
            .iter()
            .rposition(|&byte| byte == b'\n')
        {
            self.end = buffered_from + at as u64 + 1;
            return Ok((self.end, self.block.split_off(at + 1)));
        }
        let mut searched_from = buffered_from.min(line_end - 1);
        loop {
            let size = searched_from.min(16 << 10);
            searched_from -= size;
            self.block.resize(size as usize, 0);
            self.file.read_exact_at(&mut self.block, searched_from)?;
            let line_break = self.block.iter().rposition(|&byte| byte == b'\n');
            if line_break.is_some() || searched_from == 0 {
                self.block.truncate(line_break.map_or(0, |at| at + 1));
                self.end = searched_from + self.block.len() as u64;
                break;
            }
        }
        let mut line = vec![0; (line_end - self.end).min(RECORD_BYTES as u64) as usize];
        self.file.read_exact_at(&mut line, self.end)?;
        Ok((self.end, line))
    }
}

impl Iterator for Backwards<'_> {
    type Item = io::Result<Line>;

    fn next(&mut self) -> Option<io::Result<Line>> {
        (self.end > 0).then(|| self.previous().inspect_err(|_| self.end = 0))
    }
}
