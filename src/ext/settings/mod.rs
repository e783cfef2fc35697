//! `peacrab config` and `peacrab secret`: changing the settings with no editor.
//!
//! It writes `config.json` and `secrets.json`, and has a running server reload.

mod commands;
mod draft;
mod edit;
pub mod hidden;

use peacrab::cli::Command;
use peacrab::extension::Rows;

pub use draft::Draft;

pub const ROWS: Rows = &[
    &Command {
        takes_words: true,
        ..Command::new(
            "config",
            (
                52,
                "config get [KEY] | set KEY VALUE | unset KEY [--json]
                        Read or change a setting, such as agents.main.model",
            ),
            commands::config,
        )
    },
    &Command {
        takes_words: true,
        ..Command::new(
            "secret",
            (
                54,
                "secret set NAME | list | remove NAME [--json]
                        Store a key where no tool can read it. ${NAME} in the config finds it",
            ),
            commands::secret,
        )
    },
];
