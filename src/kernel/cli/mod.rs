//! The commands. Data goes to standard output; progress and logs to standard error.

pub mod agent;
mod args;
mod command;
mod link;
mod maintenance;
pub mod output;
mod piped;
mod screen;
mod serve;
mod skills;
pub mod watch;

use std::process::ExitCode;

use log::LevelFilter;

use crate::agent::names;
use crate::base::{Code, Result, logging};
use crate::extension::{self, Extension};
use crate::sandbox::supervisor;
use crate::sys;

pub use args::Args;
pub use command::{BeforeCommand, Command};
pub use link::{Link, running_server};
pub use output::{Exit, ask, eprint_line, load_config, print, print_json, word};
pub use serve::prepare_agents;

/// The whole program: the kernel with these extensions.
pub fn main(extensions: &[Extension]) -> ExitCode {
    sys::tune_allocator();
    sys::signals::survive_file_size_limit();
    install(extensions);
    if let Some(code) = supervisor::run_if_asked() {
        return code;
    }
    match Args::parse().and_then(|args| run(&args)) {
        Ok(exit) => ExitCode::from(exit as u8),
        Err(error) => {
            eprint_line(&error.message);
            let usage = matches!(
                error.code,
                Code::InvalidRequest | Code::UnknownAgent | Code::AgentUnavailable | Code::TooLarge
            );
            ExitCode::from(if usage { 2 } else { 1 })
        }
    }
}

/// As `main` does, for a program that only uses the kernel's parts.
pub fn install(extensions: &[Extension]) {
    const KERNEL: Extension = Extension {
        name: "kernel",
        rows: Some(&[&names::SECTION, &supervisor::ATTACHED]),
        names: &[],
    };
    extension::install(&[&[KERNEL], extensions].concat());
}

fn run(args: &Args) -> Result<Exit> {
    if args.has("--version") {
        return print(concat!("peacrab ", env!("CARGO_PKG_VERSION")));
    }
    if args.has("--help") {
        return print(&command::usage());
    }
    let command = args.find_command()?;
    logging::start(if args.command() == "serve" {
        LevelFilter::Info
    } else {
        LevelFilter::Error
    });
    extension::rows().try_for_each(|BeforeCommand(prepare)| prepare(command, args))?;
    (command.run)(args)
}
