//! `peacrab backup` and `restore`: the home as one tar archive, whether or not a server is running.
//!
//! A backup reads all of the home, keys included, and writes only the archive.

mod command;
mod limits;
mod restore;
mod snapshot;
pub mod tar;
mod walk;

use peacrab::cli::Command;
use peacrab::extension::Rows;

pub const ROWS: Rows = &[
    &Command {
        takes_words: true,
        keeps_root: true,
        ..Command::new(
            "backup",
            (
                230,
                "backup [FILE | FOLDER | -] [--json]
                        The home as a tar archive, also while the server runs",
            ),
            command::run,
        )
    },
    &Command {
        takes_words: true,
        keeps_root: true,
        ..Command::new(
            "restore",
            (
                231,
                "restore FILE | -        Unpack such an archive into an empty home",
            ),
            restore::run,
        )
    },
];
