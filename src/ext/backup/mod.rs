//! `peacrab backup`: the home as one tar archive, whether or not a server is running.
//!
//! It stores nothing in the home. It reads all of it, keys included, and writes only the archive.

mod command;
mod limits;
mod snapshot;
pub mod tar;
mod walk;

use peacrab::cli::Command;
use peacrab::extension::Rows;

pub const ROWS: Rows = &[&Command {
    takes_words: true,
    ..Command::new(
        "backup",
        (
            230,
            "backup [FILE | FOLDER | -] [--json]
                        The home as a tar archive, also while the server runs",
        ),
        command::run,
    )
}];
