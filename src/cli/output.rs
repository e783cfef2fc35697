//! What a command writes, and how it ends.

use std::io::Write;

use crate::base::error::Result;
use crate::base::text;
use crate::storage::records;

/// How a command ends, unless with an error.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Success = 0,
    Failed = 1,
    Interrupted = 130,
}

/// A line on standard output. A reader that has gone away is no error.
pub fn print(line: &str) -> Result<Exit> {
    let _ = writeln!(std::io::stdout(), "{}", text::printable(line));
    Ok(Exit::Success)
}

pub fn print_json(value: &impl serde::Serialize) -> Result<Exit> {
    let mut line = Vec::new();
    records::encode(value, &mut line);
    let _ = std::io::stdout().write_all(&line);
    Ok(Exit::Success)
}

/// A line on standard error.
pub fn remark(line: &str) {
    let _ = writeln!(std::io::stderr(), "{}", text::printable(line));
}

/// A string in a JSON reply, or a number as text.
pub fn word(value: &serde_json::Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// The line that is typed in answer, unless that is blank.
pub fn ask(question: &str) -> Option<String> {
    let _ = write!(std::io::stderr(), "{question} ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).ok()?;
    Some(answer.trim().to_owned()).filter(|answer| !answer.is_empty())
}
