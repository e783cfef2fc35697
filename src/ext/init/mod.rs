//! `peacrab init`: writes a first `config.json`, and never replaces one. It touches nothing else.

mod cli;

use std::path::Path;

use peacrab::cli::Command;
use peacrab::extension::{Row, Rows};

pub const ROWS: Rows = &[&Command {
    options: &["--model", "--base-url", "--key-variable", "--search"],
    ..Command::new(
        "init",
        (
            50,
            "init [--model P/M] [--base-url URL] [--key-variable NAME] [--search PROVIDER|URL]
                        Write a first config",
        ),
        cli::run,
    )
}];

/// A hint from another extension for someone who sets up this home.
pub struct Advice(pub fn(&Path) -> Option<String>);

impl Row for Advice {}
