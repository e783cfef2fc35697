//! `peacrab backup`: the home as one tar archive, whether or not a server is running.

pub mod command;
pub mod limits;
pub mod moment;
pub mod tar;
#[cfg(test)]
mod tests;
pub mod walk;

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
