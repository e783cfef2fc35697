//! The commands: one row each, which also gives `--help`.

use super::args::Args;
use super::output::{Exit, print};
use crate::base::Result;
use crate::extension::{self, Row};

pub struct Command {
    /// One word, or two for a part of another command.
    pub name: &'static str,
    /// Its lines in `--help`, and their place there.
    pub help: (u8, &'static str),
    /// Those that take a value, beside `--home`.
    pub options: &'static [&'static str],
    /// Those that take none unless it is attached, as in `--once=false`, beside `--json`.
    pub switches: &'static [&'static str],
    /// Whether further words may follow its name.
    pub takes_words: bool,
    /// Started by root on another user's home, it goes on as root.
    pub keeps_root: bool,
    pub run: fn(&Args) -> Result<Exit>,
}

impl Row for Command {}

/// Called before any command runs. It may start that command anew, as another user.
pub struct BeforeCommand(pub fn(&Command, &Args) -> Result<()>);

impl Row for BeforeCommand {}

impl Command {
    pub const fn new(
        name: &'static str,
        help: (u8, &'static str),
        run: fn(&Args) -> Result<Exit>,
    ) -> Command {
        Command {
            name,
            help,
            options: &[],
            switches: &[],
            takes_words: false,
            keeps_root: false,
            run,
        }
    }
}

const HELP: Command = Command {
    takes_words: true,
    ..Command::new("help", (0, ""), |_| print(&usage()))
};

pub fn all() -> impl Iterator<Item = &'static Command> + Clone {
    let own = [
        &super::agent::COMMAND,
        &super::serve::COMMAND,
        &super::skills::COMMAND,
        &HELP,
    ];
    own.into_iter().chain(extension::rows())
}

const INTRODUCTION: &str = "peacrab: a personal AI agent server

Usage: peacrab [--home DIR] COMMAND

";

const CONCLUSION: &str = "
  -h, --help              This text
  -V, --version           The version

The home is --home, else PEACRAB_HOME, else ~/.peacrab.
Exit codes: 0 success, 1 the work failed, 2 wrong usage or config, 130 Ctrl-C.";

pub fn usage() -> String {
    let mut helps: Vec<_> = all().map(|command| command.help).collect();
    helps.sort_unstable();
    let lines = helps.iter().flat_map(|(_, help)| help.lines());
    let lines: String = lines.map(|line| format!("  {line}\n")).collect();
    format!("{INTRODUCTION}{lines}{CONCLUSION}")
}
