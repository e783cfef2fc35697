//! The commands. Data goes to standard output; progress and logs to standard error.

mod agent;
mod args;
#[cfg(feature = "backup")]
pub mod backup;
mod chat;
mod doctor;
mod editor;
#[cfg(feature = "import")]
pub mod import;
mod init;
mod inspect;
mod jobs;
mod link;
mod output;
mod people;
mod processes;
mod reload;
mod screen;
mod serve;
mod sessions;
#[cfg(feature = "skill-store")]
mod skill_store;
#[cfg(feature = "trace")]
mod trace;
mod trial;
#[cfg(feature = "tune")]
mod tune;
#[cfg(feature = "undo")]
mod undo;
mod upkeep;
mod watch;
pub mod wiring;

use std::process::ExitCode;

use self::args::{Args, USAGE};
use self::output::{Exit, print, remark};
use log::LevelFilter;

use crate::base::error::{Code, Result};
use crate::base::logging;
use crate::config::home;
use crate::confine::supervisor;
use crate::sys;

pub fn main() -> ExitCode {
    sys::tune_allocator();
    sys::signals::survive_file_size_limit();
    if let Some(code) = supervisor::run_if_asked(&[
        supervisor::ATTACHED,
        #[cfg(feature = "processes")]
        crate::processes::DETACHABLE,
    ]) {
        return code;
    }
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
    logging::start(if args.command() == "serve" {
        LevelFilter::Info
    } else {
        LevelFilter::Error
    });
    // It comes before the home is made, since a dry run makes nothing.
    if args.command() == "import" {
        #[cfg(feature = "import")]
        return import::run(args);
        #[cfg(not(feature = "import"))]
        return Err(Code::InvalidRequest.error(crate::config::lacks_feature("import")));
    }
    let home = &home::open(args.get("--home"))?;
    match args.command() {
        "agent" => agent::run(home, args),
        "chat" => chat::run(home, args),
        "serve" => serve::run(home, args),
        "link" => inspect::link(home, args),
        "init" => init::run(home, args),
        "doctor" => doctor::run(home, args),
        "status" => inspect::status(home, args),
        "reload" => reload::run(home, args),
        #[cfg(feature = "trace")]
        "trace" => trace::trace(home, args),
        #[cfg(feature = "trace")]
        "usage" => trace::usage(home, args),
        #[cfg(not(feature = "trace"))]
        "trace" | "usage" => Err(Code::InvalidRequest.error(crate::config::lacks_feature("trace"))),
        "sessions" => sessions::run(home, args),
        "skills" => inspect::skills(home, args),
        "prompt" => inspect::prompt(home, args),
        #[cfg(feature = "tune")]
        "tune" => tune::run(home, args),
        #[cfg(not(feature = "tune"))]
        "tune" => Err(Code::InvalidRequest.error(crate::config::lacks_feature("tune"))),
        #[cfg(feature = "undo")]
        "undo" => undo::run(home, args),
        #[cfg(not(feature = "undo"))]
        "undo" => Err(Code::InvalidRequest.error(crate::config::lacks_feature("undo"))),
        #[cfg(feature = "backup")]
        "backup" => backup::run(home, args),
        #[cfg(not(feature = "backup"))]
        "backup" => Err(Code::InvalidRequest.error(crate::config::lacks_feature("backup"))),
        "processes" => processes::run(home, args),
        "pair" => people::pair(home, args),
        "people" => people::run(home, args),
        "jobs" => jobs::run(home, args),
        _ => jobs::send(home, args),
    }
}
