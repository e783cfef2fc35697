//! `peacrab chat`: a conversation in the terminal.

pub mod cli;
pub mod editor;
pub mod limits;
#[cfg(test)]
mod tests;

use peacrab::cli::Command;
use peacrab::extension::Rows;

pub const ROWS: Rows = &[&Command {
    options: &["--session-key", "--agent", "--model"],
    ..Command::new(
        "chat",
        (
            20,
            "chat [--session-key K] [--agent ID] [--model P/M]
                        A conversation in the terminal",
        ),
        cli::run,
    )
}];
