//! Asking, and asking again.

use std::cell::Cell;
use std::io::{self, Write};

use peacrab::base::{Code, Result};
use peacrab::cli::eprint_line;

use crate::ext::settings::hidden;

thread_local! {
    /// Since a step was last begun.
    static HAS_ANSWER: Cell<bool> = const { Cell::new(false) };
}

/// The line that is typed, which may be empty. The end of the input stops the dialogue.
pub fn ask(question: &str) -> Result<String> {
    let _ = write!(io::stderr(), "{question} ");
    HAS_ANSWER.set(true);
    let mut answer = String::new();
    match io::stdin().read_line(&mut answer) {
        Ok(1..) => Ok(answer.trim().to_owned()),
        _ => Err(Code::Interrupted.error("Stopped.")),
    }
}

pub fn ask_hidden(question: &str) -> Result<String> {
    hidden::ask(question).inspect(|_| HAS_ANSWER.set(true))
}

/// Repeats a step until it works, and shows the cause each time that it does not. What fails before
/// it has asked anything would only fail again.
pub fn until_right<T>(mut step: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        HAS_ANSWER.set(false);
        match step() {
            Err(error) if error.code != Code::Interrupted && HAS_ANSWER.get() => {
                eprint_line(&format!("✗ {}", peacrab::base::mask(&error.message)))
            }
            outcome => return outcome,
        }
    }
}

pub fn agrees(question: &str) -> Result<bool> {
    until_right(
        || match ask(&format!("{question} [Y/n]"))?.to_lowercase().as_str() {
            "" | "y" | "yes" => Ok(true),
            "n" | "no" | "skip" => Ok(false),
            _ => Err(peacrab::base::invalid("Answer y or n.")),
        },
    )
}

pub fn is_skip(answer: &str) -> bool {
    answer.eq_ignore_ascii_case("skip")
}
