//! The programs of this box that read what peacrab links no code for: SQLite and zstd.

use std::io::ErrorKind;
use std::path::Path;

use peacrab::base::{Cancel, text};
use peacrab::sandbox::{ChildExit, Stderr, child};

use crate::ext::import::limits::{IMPORT_FILE_BYTES, IMPORT_HELPER_WAIT};

/// A program and its first arguments.
pub type Helper = &'static [&'static str];

// None may read a start-up file or a module of the user's.
pub const SQLITE: [Helper; 2] = [
    &["sqlite3", "-batch", "-init", "/dev/null"],
    &[
        "python3",
        "-Ic",
        "import sqlite3, sys
for row in sqlite3.connect(sys.argv[1]).execute(sys.argv[2]): print(row[0])",
    ],
];

/// Python has no module for it before 3.14, but a box with a package manager has the library.
pub const ZSTD: [Helper; 2] = [
    &["zstd", "-dcq"],
    &[
        "python3",
        "-Ic",
        "import ctypes as c, sys
z, packed = c.CDLL('libzstd.so.1'), open(sys.argv[1], 'rb').read()
z.ZSTD_decompressBound.restype, z.ZSTD_decompress.restype = c.c_ulonglong, c.c_size_t
size = c.c_size_t(len(packed))
room = c.create_string_buffer(min(z.ZSTD_decompressBound(packed, size), 1 << 28))
size = z.ZSTD_decompress(room, c.c_size_t(len(room)), packed, size)
sys.stdout.buffer.write(room[:size]) if size <= len(room) else sys.exit('damaged data')",
    ],
];

/// The output of the first of `helpers` that works on `file`, or else what was wrong with each.
pub fn output(helpers: &[Helper], file: &Path, more: &[&str]) -> Result<Vec<u8>, String> {
    let mut problems = Vec::new();
    for helper in helpers {
        let mut command = child::command(helper[0]);
        command.args(&helper[1..]).arg(file).args(more);
        let (mut output, mut errors) = (Vec::new(), String::new());
        let exit = child::run(
            command,
            Stderr::Tail(&mut errors),
            IMPORT_HELPER_WAIT,
            &Cancel::default(),
            &mut |bytes| {
                output.extend_from_slice(bytes);
                output.len() <= IMPORT_FILE_BYTES
            },
        );
        let problem = match exit {
            Ok(ChildExit::Code(0)) => return Ok(output),
            Ok(ChildExit::Code(_)) => {
                let last = errors.trim().lines().last().unwrap_or("");
                format!("said \"{last}\"")
            }
            Ok(ChildExit::Refused) => format!("gave over {}", text::size(IMPORT_FILE_BYTES as u64)),
            Ok(_) => format!("took over {IMPORT_HELPER_WAIT:?}"),
            Err(cause) if cause.kind() == ErrorKind::NotFound => "is not installed".into(),
            Err(cause) => format!("could not start ({cause})"),
        };
        problems.push(format!("{} {problem}", helper[0]));
    }
    Err(problems.join(", and "))
}
