//! A process's output: the newest two of a row of files, each named by its number.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use peacrab::base::{disk, text};
use peacrab::sandbox::Masker;

use super::limits::PROCESS_LOG_BYTES;

const PREFIX: &str = "output-";

fn part(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{PREFIX}{number}"))
}

pub struct OutputLog {
    folder: PathBuf,
    written: u64,
    /// The start of a character whose end has not come yet.
    undecoded: Vec<u8>,
    masker: Masker,
}

impl OutputLog {
    pub fn new(folder: &Path) -> OutputLog {
        OutputLog {
            folder: folder.to_owned(),
            written: 0,
            undecoded: Vec::new(),
            masker: Masker::default(),
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.undecoded.extend_from_slice(bytes);
        let whole = self.undecoded.len() - text::unfinished_end(&self.undecoded);
        let masked = self
            .masker
            .push(&String::from_utf8_lossy(&self.undecoded[..whole]));
        self.undecoded.drain(..whole);
        self.write(masked.as_bytes());
    }

    /// The output is on disk before the end is, whose report would otherwise say that there was none.
    pub fn finish(mut self) {
        let rest =
            self.masker.push(&String::from_utf8_lossy(&self.undecoded)) + &self.masker.finish();
        self.write(rest.as_bytes());
        let newest = self.written / PROCESS_LOG_BYTES;
        for path in (newest.saturating_sub(1)..=newest).map(|number| part(&self.folder, number)) {
            let _ = File::open(&path)
                .and_then(|file| file.sync_data())
                .and_then(|()| disk::sync_parent(&path));
        }
    }

    /// What a full disk refuses is dropped, so that the command is not held up.
    fn write(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (number, used) = (
                self.written / PROCESS_LOG_BYTES,
                self.written % PROCESS_LOG_BYTES,
            );
            if used == 0 && number >= 2 {
                let _ = fs::remove_file(part(&self.folder, number - 2));
            }
            let fits = bytes.len().min((PROCESS_LOG_BYTES - used) as usize);
            let file = disk::private()
                .create(true)
                .append(true)
                .open(part(&self.folder, number));
            let Ok(taken @ 1..) = file.and_then(|mut file| file.write(&bytes[..fits])) else {
                return;
            };
            (self.written, bytes) = (self.written + taken as u64, &bytes[taken..]);
        }
    }
}

/// A piece of the output, and where it lies in the whole.
pub struct OutputTail {
    pub text: String,
    pub start: u64,
    pub end: u64,
}

/// The last `most` bytes, but nothing before `from`.
pub fn tail(folder: &Path, from: u64, most: u64) -> OutputTail {
    let number_of = |path: PathBuf| {
        disk::file_name(&path)
            .strip_prefix(PREFIX)?
            .parse::<u64>()
            .ok()
    };
    let newest = disk::entries(folder)
        .filter_map(number_of)
        .max()
        .unwrap_or(0);
    let end =
        newest * PROCESS_LOG_BYTES + part(folder, newest).metadata().map_or(0, |file| file.len());
    let oldest = newest.saturating_sub(1) * PROCESS_LOG_BYTES;
    let start = end.saturating_sub(most).max(from).max(oldest).min(end);
    let mut bytes = Vec::new();
    for number in start / PROCESS_LOG_BYTES..=newest {
        let _ = File::open(part(folder, number)).and_then(|mut file| -> io::Result<usize> {
            file.seek(SeekFrom::Start(
                start.saturating_sub(number * PROCESS_LOG_BYTES),
            ))?;
            file.take(end - start - bytes.len() as u64)
                .read_to_end(&mut bytes)
        });
    }
    let text = String::from_utf8_lossy(&bytes)
        .trim_start_matches('\u{fffd}')
        .to_owned();
    OutputTail { text, start, end }
}
