//! Writes tar in GNU's form, which BusyBox reads too. A router's own `tar` could not be given open files.

use std::fs::Metadata;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const BLOCK: usize = 512;
const NAME_BYTES: usize = 100;

pub struct Tar<'a> {
    out: &'a mut dyn Write,
    pub files: usize,
    pub bytes: u64,
}

impl<'a> Tar<'a> {
    pub fn new(out: &'a mut dyn Write) -> Tar<'a> {
        Tar {
            out,
            files: 0,
            bytes: 0,
        }
    }

    pub fn folder(&mut self, name: &Path, stats: &Metadata) -> io::Result<()> {
        self.entry(b'5', name, b"", 0, stats)
    }

    pub fn link(&mut self, name: &Path, target: &Path, stats: &Metadata) -> io::Result<()> {
        self.entry(b'2', name, target.as_os_str().as_bytes(), 0, stats)
    }

    /// Takes as many bytes as `stats` says. False if `content` had fewer, and zeros stand for the rest.
    pub fn file(
        &mut self,
        name: &Path,
        content: &mut dyn Read,
        stats: &Metadata,
    ) -> io::Result<bool> {
        let size = stats.len();
        self.entry(b'0', name, b"", size, stats)?;
        let copied = io::copy(&mut content.take(size), self.out)?;
        self.zeros(size.next_multiple_of(BLOCK as u64) - copied)?;
        self.files += 1;
        self.bytes += size;
        Ok(copied == size)
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.zeros(2 * BLOCK as u64)?;
        self.out.flush()
    }

    fn zeros(&mut self, count: u64) -> io::Result<()> {
        io::copy(&mut io::repeat(0).take(count), self.out).map(drop)
    }

    fn entry(
        &mut self,
        kind: u8,
        name: &Path,
        target: &[u8],
        size: u64,
        stats: &Metadata,
    ) -> io::Result<()> {
        let name = name.as_os_str().as_bytes();
        // A text that is too long for its field goes first, as the content of an entry of its own.
        for (kind, text) in [(b'K', target), (b'L', name)] {
            if text.len() >= NAME_BYTES {
                let size = text.len() as u64 + 1;
                self.out
                    .write_all(&header(kind, b"././@LongLink", b"", size, stats))?;
                self.out.write_all(text)?;
                self.zeros(size.next_multiple_of(BLOCK as u64) - text.len() as u64)?;
            }
        }
        self.out.write_all(&header(kind, name, target, size, stats))
    }
}

fn header(kind: u8, name: &[u8], target: &[u8], size: u64, stats: &Metadata) -> [u8; BLOCK] {
    let mut block = [0; BLOCK];
    for (at, text) in [(0, name), (157, target)] {
        let length = text.len().min(NAME_BYTES - 1);
        block[at..at + length].copy_from_slice(&text[..length]);
    }
    // Without set-id bits, since root may unpack what a model has written.
    number(&mut block[100..108], (stats.mode() & 0o777).into());
    number(&mut block[108..116], stats.uid().into());
    number(&mut block[116..124], stats.gid().into());
    number(&mut block[124..136], size);
    number(&mut block[136..148], stats.mtime().max(0) as u64);
    block[156] = kind;
    block[257..264].copy_from_slice(b"ustar  ");
    block[148..156].fill(b' ');
    let sum = block.iter().map(|&byte| u64::from(byte)).sum();
    number(&mut block[148..155], sum);
    block
}

/// In octal where that fits, and otherwise in binary under a set top bit.
fn number(field: &mut [u8], value: u64) {
    let width = field.len();
    let octal = format!("{value:0digits$o}\0", digits = width - 1);
    if octal.len() == width {
        field.copy_from_slice(octal.as_bytes());
    } else {
        field[width - 8..].copy_from_slice(&value.to_be_bytes());
        field[0] = 0x80;
    }
}

pub struct Entry {
    pub kind: u8,
    pub name: PathBuf,
    pub target: PathBuf,
    pub mode: u32,
    pub size: u64,
    pub modified: u64,
}

pub fn damaged() -> io::Error {
    io::Error::other("it is cut short, damaged or compressed")
}

/// The next entry, whose content follows. `None` at the archive's end.
pub fn next(source: &mut dyn Read) -> io::Result<Option<Entry>> {
    let path = |field: &[u8]| {
        PathBuf::from(std::ffi::OsStr::from_bytes(
            field.split(|byte| *byte == 0).next().unwrap_or(field),
        ))
    };
    let (mut name, mut target) = (None, None);
    loop {
        let mut block = [0; BLOCK];
        source.read_exact(&mut block).map_err(|_| damaged())?;
        if block == [0; BLOCK] {
            return Ok(None);
        }
        let stated = read_number(&block[148..156])?;
        block[148..156].fill(b' ');
        if stated != block.iter().map(|&byte| u64::from(byte)).sum::<u64>() {
            return Err(damaged());
        }
        let (kind, size) = (block[156], read_number(&block[124..136])?);
        if !matches!(kind, b'K' | b'L') {
            return Ok(Some(Entry {
                kind,
                name: name.unwrap_or_else(|| path(&block[..NAME_BYTES])),
                target: target.unwrap_or_else(|| path(&block[157..257])),
                mode: read_number(&block[100..108])? as u32 & 0o777,
                size,
                modified: read_number(&block[136..148])?,
            }));
        }
        let mut text = Vec::new();
        copy_content(
            source,
            Some(size)
                .filter(|size| *size <= 1 << 16)
                .ok_or_else(damaged)?,
            &mut text,
        )?;
        *(if kind == b'L' { &mut name } else { &mut target }) = Some(path(&text));
    }
}

pub fn copy_content(source: &mut dyn Read, size: u64, sink: &mut dyn Write) -> io::Result<()> {
    if io::copy(&mut source.take(size), sink)? < size {
        return Err(damaged());
    }
    let padding = (size.next_multiple_of(BLOCK as u64) - size) as usize;
    source
        .read_exact(&mut [0; BLOCK][..padding])
        .map_err(|_| damaged())
}

fn read_number(field: &[u8]) -> io::Result<u64> {
    if let (0x80, Some(binary)) = (field[0], field.last_chunk()) {
        return Ok(u64::from_be_bytes(*binary));
    }
    u64::from_str_radix(String::from_utf8_lossy(field).trim_matches(['\0', ' ']), 8)
        .map_err(|_| damaged())
}
