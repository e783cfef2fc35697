//! What a command writes, and how it ends.

use std::io::Write;

use log::LevelFilter;

use crate::base::error::Result;
use crate::base::masks::mask;
use crate::base::{clock, env, text};
use crate::storage::records;

/// How a command ends, unless with an error.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Success = 0,
    Failed = 1,
    Interrupted = 130,
}

/// Every record is masked and kept to one line, whatever text it quotes.
pub fn start_logging(level: LevelFilter) {
    let mut logger = env_logger::Builder::new();
    logger.filter_level(level);
    if let Some(filters) = env::variable("PEACRAB_LOG").or_else(|| env::variable("RUST_LOG")) {
        logger.parse_filters(&filters);
    }
    logger.format(|out, record| {
        // At trace level ureq dumps requests in pieces that a mask could miss.
        if record.level() == log::Level::Trace && !record.target().starts_with("peacrab") {
            return Ok(());
        }
        let message = text::printable(&mask(&record.args().to_string())).replace('\n', "\\n");
        writeln!(
            out,
            "{} {} {message}",
            clock::iso(clock::now()),
            record.level()
        )
    });
    let _ = logger.try_init();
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
