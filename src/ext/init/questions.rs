//! Asking, and asking again.

use std::io::{self, Write};

use peacrab::base::{Code, Result};
use peacrab::cli::eprint_line;

/// The line that is typed, which may be empty. The end of the input stops the dialogue.
pub fn ask(question: &str) -> Result<String> {
    let _ = write!(io::stderr(), "{question} ");
    let mut answer = String::new();
    match io::stdin().read_line(&mut answer) {
        Ok(1..) => Ok(answer.trim().to_owned()),
        _ => Err(Code::Interrupted.error("Stopped.")),
    }
}

/// Repeats a step until it works, and shows the cause each time that it does not.
pub fn until_right<T>(mut step: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        match step() {
            Err(error) if error.code != Code::Interrupted => {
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
