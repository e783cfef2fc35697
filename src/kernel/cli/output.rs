//! What a command writes, and how it ends.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use crate::base::{Code, Result, text};
use crate::config::Config;

/// How a command ends, unless with an error.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Success = 0,
    Failed = 1,
    Interrupted = 130,
}

/// A line on standard output.
pub fn print(line: &str) -> Result<Exit> {
    written(writeln!(io::stdout(), "{}", text::printable(line)))
}

pub fn print_json(value: &impl serde::Serialize) -> Result<Exit> {
    written(writeln!(io::stdout(), "{}", json(value)))
}

/// JSON leaves some control characters as they are, and a terminal would obey those.
pub fn json(value: &impl serde::Serialize) -> String {
    let mut escaped = String::new();
    for c in serde_json::to_string(value).unwrap_or_default().chars() {
        match c {
            '\u{7f}'..='\u{9f}' => escaped += &format!("\\u{:04x}", u32::from(c)),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// A reader that has gone away is no error.
pub fn written(outcome: io::Result<()>) -> Result<Exit> {
    match outcome {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Code::Internal.error(format!("Cannot write the output: {cause}.")))
        }
        _ => Ok(Exit::Success),
    }
}

/// A line on standard error.
pub fn eprint_line(line: &str) {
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

/// The home's config. If its file may have been misread, standard error says so.
pub fn load_config(home: &Path) -> Result<Config> {
    let config = Config::load(home)?;
    config
        .warning
        .as_deref()
        .inspect(|warning| eprint_line(warning));
    Ok(config)
}
