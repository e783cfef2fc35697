//! `peacrab chat`: a conversation in the terminal.
//!
//! It stores nothing of its own. It reads the terminal, and sends each message as `peacrab agent` would.

mod cli;
mod editor;
mod limits;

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
