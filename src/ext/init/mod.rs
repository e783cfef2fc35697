//! `peacrab init`. On a terminal it is the whole set-up, as a dialogue. With options, or in a script, it
//! writes a first `config.json` and never replaces one.
//!
//! The dialogue asks this machine's usual model servers what they have, and tries the model and the bot
//! that it is given. It writes the config and the secrets, and may install the service.

mod dialogue;
mod first_config;
mod model;
mod pairing;
mod questions;
mod zone;

use std::io::{self, IsTerminal};
use std::path::Path;

use peacrab::base::{Code, Result};
use peacrab::cli::{Args, Command, Exit, eprint_line};
use peacrab::extension::{self, Row, Rows};

const OPTIONS: &[&str] = &["--model", "--base-url", "--key-variable", "--search"];

pub const ROWS: Rows = &[&Command {
    options: OPTIONS,
    ..Command::new(
        "init",
        (
            50,
            "init [--model P/M] [--base-url URL] [--key-variable NAME] [--search PROVIDER|URL]
                        Set it all up, in a dialogue. With options, only write a first config",
        ),
        run,
    )
}];

fn run(args: &Args) -> Result<Exit> {
    if !io::stdin().is_terminal() || OPTIONS.iter().any(|option| args.has(option)) {
        return first_config::run(args);
    }
    match dialogue::run(args) {
        Err(error) if error.code == Code::Interrupted => Ok(Exit::Interrupted),
        outcome => outcome,
    }
}

fn give_advice(home: &Path) {
    extension::rows()
        .filter_map(|Advice(advise)| advise(home))
        .for_each(|advice| eprint_line(&advice));
}

/// A hint from another extension for someone who sets up this home.
pub struct Advice(pub fn(&Path) -> Option<String>);

impl Row for Advice {}
