//! `peacrab skills add` and `remove`. Nothing of a skill is run.
//!
//! It stores skills in the home's `skills/`. It reads the folder that the user names, or runs git,
//! unconfined and with the user's environment, to clone the repository that they name.

mod command;
mod limits;
mod package;
mod source;

use peacrab::base::{Result, invalid};
use peacrab::cli::{Args, Command};
use peacrab::extension::Rows;

pub const ROWS: Rows = &[
    &Command {
        takes_words: true,
        ..Command::new(
            "skills add",
            (
                160,
                "skills add DIR-OR-GIT-URL | remove NAME [--json]
                        Skills for all agents. Nothing of one is run",
            ),
            |args| command::add(&args.make_home()?, args, subject(args)?),
        )
    },
    &Command {
        takes_words: true,
        ..Command::new("skills remove", (0, ""), |args| {
            command::remove(&args.home()?, args, subject(args)?)
        })
    },
];

fn subject(args: &Args) -> Result<&str> {
    match args.rest()[..] {
        [_, subject] => Ok(subject),
        _ => Err(invalid(
            "Use: peacrab skills list | add DIR-OR-GIT-URL | remove NAME.",
        )),
    }
}
