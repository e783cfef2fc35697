//! The Markdown memory, in passages.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use peacrab::base::{disk, text};
use peacrab::limits::DOCUMENT_BYTES;
use peacrab::sandbox::PathPolicy;

use super::limits::{PASSAGE_BYTES, SEARCH_LINE_BYTES};

fn is_note(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
}

/// Calls `visit` with a folder's `MEMORY.md`, and each note in its `memory/` and that one's direct sub-folders, while it returns true.
pub fn each_file(paths: &PathPolicy, folder: &Path, visit: &mut dyn FnMut(&Path, File) -> bool) {
    let main = disk::in_any_case(folder, "MEMORY.md");
    if let Ok(file) = paths.find(&main).and_then(|found| found.open()) {
        visit(&main, file);
    }
    let top = disk::in_any_case(folder, "memory");
    let below = disk::entries(&top).filter(|path| !is_note(path) && path.is_dir());
    for path in [top.clone()].into_iter().chain(below) {
        let Ok(folder) = paths.find(&path) else {
            continue;
        };
        for note in disk::entries(&path).filter(|note| is_note(note)) {
            if paths
                .open_in(&folder, note.file_name().unwrap_or_default())
                .is_ok_and(|file| !visit(&note, file))
            {
                return;
            }
        }
    }
}

/// As UTF-8, if it was saved as UTF-16.
pub fn reader(file: File) -> io::Result<Box<dyn BufRead>> {
    let mut source = BufReader::new(file);
    if !matches!(source.fill_buf()?, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        return Ok(Box::new(source));
    }
    Ok(Box::new(Cursor::new(
        text::decode(&disk::read_up_to(source, DOCUMENT_BYTES)?.0).text,
    )))
}

/// Calls `visit` with each passage, its offset and the number of its first line, while it returns true.
pub fn each_passage(
    source: &mut dyn BufRead,
    visit: &mut dyn FnMut(&[u8], u64, u32) -> bool,
) -> io::Result<()> {
    let (mut passage, mut line) = (Vec::new(), Vec::new());
    let (mut start, mut offset, mut number) = ((0, 1), 0, 1);
    loop {
        line.clear();
        let read = source
            .take(SEARCH_LINE_BYTES)
            .read_until(b'\n', &mut line)?;
        // A long line is divided between characters, never inside one.
        while read as u64 == SEARCH_LINE_BYTES
            && text::unfinished_end(&line) > 0
            && line.len() < read + 3
            && source.take(1).read_to_end(&mut line)? > 0
        {}
        let is_blank = passage.trim_ascii().is_empty();
        let breaks = line.trim_ascii().is_empty()
            || line.starts_with(b"#")
            || passage.len() + read > PASSAGE_BYTES;
        if (breaks && !is_blank && !visit(&passage, start.0, start.1)) || read == 0 {
            return Ok(());
        }
        if breaks || is_blank {
            passage.clear();
            start = (offset, number);
        }
        passage.extend_from_slice(&line);
        offset += line.len() as u64;
        number += u32::from(line.ends_with(b"\n"));
    }
}
