//! The commands. Data goes to standard output; progress and logs to standard error.

mod agent;
mod args;
mod chat;
mod doctor;
mod editor;
mod init;
mod inspect;
mod jobs;
mod link;
mod screen;
mod serve;
mod sessions;
mod watch;

use std::io::Write;
use std::process::ExitCode;

use args::{Args, USAGE};
use log::LevelFilter;

use crate::error::{Code, Result};
use crate::{clock, home, secrets, sys, text};

/// How a command ends, unless with an error.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Success = 0,
    Failed = 1,
    Interrupted = 130,
}

pub fn main() -> ExitCode {
    sys::tune_allocator();
    sys::signals::survive_file_size_limit();
    match Args::parse().and_then(|args| run(&args)) {
        Ok(exit) => ExitCode::from(exit as u8),
        Err(error) => {
            remark(&error.message);
            let usage = matches!(
                error.code,
                Code::InvalidRequest | Code::UnknownAgent | Code::AgentUnavailable | Code::TooLarge
            );
            ExitCode::from(if usage { 2 } else { 1 })
        }
    }
}

fn run(args: &Args) -> Result<Exit> {
    if args.has("--version") {
        return print(concat!("peacrab ", env!("CARGO_PKG_VERSION")));
    }
    if args.has("--help") || args.command() == "help" {
        return print(USAGE);
    }
    start_logging(if args.command() == "serve" {
        LevelFilter::Info
    } else {
        LevelFilter::Error
    });
    let home = &home::open(args.get("--home"))?;
    match args.command() {
        "agent" => agent::run(home, args),
        "chat" => chat::run(home, args),
        "serve" => serve::run(home, args),
        "link" => inspect::link(home, args),
        "init" => init::run(home, args),
        "doctor" => doctor::run(home, args),
        "status" => inspect::status(home, args),
        "sessions" => sessions::run(home, args),
        "skills" => inspect::skills(home, args),
        "prompt" => inspect::prompt(home, args),
        "jobs" => jobs::run(home, args),
        _ => jobs::send(home, args),
    }
}

/// Every record is masked and kept to one line, whatever text it quotes.
fn start_logging(level: LevelFilter) {
    let mut logger = env_logger::Builder::new();
    logger.filter_level(level);
    if let Some(filters) = home::variable("PEACRAB_LOG").or_else(|| home::variable("RUST_LOG")) {
        logger.parse_filters(&filters);
    }
    logger.format(|out, record| {
        // At trace level ureq dumps requests in pieces that a mask could miss.
        if record.level() == log::Level::Trace && !record.target().starts_with("peacrab") {
            return Ok(());
        }
        let message =
            text::printable(&secrets::mask(&record.args().to_string())).replace('\n', "\\n");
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
fn print(line: &str) -> Result<Exit> {
    let _ = writeln!(std::io::stdout(), "{}", text::printable(line));
    Ok(Exit::Success)
}

fn print_json(value: &impl serde::Serialize) -> Result<Exit> {
    let mut line = Vec::new();
    crate::records::encode(value, &mut line);
    let _ = std::io::stdout().write_all(&line);
    Ok(Exit::Success)
}

/// A line on standard error.
fn remark(line: &str) {
    let _ = writeln!(std::io::stderr(), "{}", text::printable(line));
}

/// A string in a JSON reply, or a number as text.
fn word(value: &serde_json::Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}
