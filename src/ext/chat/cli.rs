//! `peacrab chat`: one run after another.

use std::io::{self, IsTerminal};
use std::time::Duration;

use peacrab::base::{Code, Result, exhausted};
use peacrab::cli::{Args, Exit, agent, eprint_line};
use peacrab::sys::signals::Signals;

use super::editor::Editor;

pub fn run(args: &Args) -> Result<Exit> {
    let home = &args.make_home()?;
    // From a pipe, each line is a message.
    let piped = (!io::stdin().is_terminal())
        .then(|| agent::piped_text(""))
        .transpose()?;
    let mut lines = piped.as_deref().map(str::lines);
    let signals = Signals::catch().map_err(exhausted)?;
    let mut editor = Editor::default();
    let (mut programs, mut has_failed) = (Vec::new(), false);
    if lines.is_none() {
        eprint_line("/help lists the commands. Ctrl-C stops a reply, Ctrl-D leaves.");
    }
    loop {
        let message = match &mut lines {
            Some(lines) => lines.next().map(str::to_owned),
            None => editor.read(&signals).map_err(|cause| {
                Code::Internal.error(format!("Cannot read the terminal: {cause}."))
            })?,
        };
        let Some(message) = message.filter(|message| !matches!(message.trim(), "/exit" | "/quit"))
        else {
            // At a terminal, each failure has been seen and dealt with.
            return Ok(if has_failed && lines.is_some() {
                Exit::Failed
            } else {
                Exit::Success
            });
        };
        if message.trim().is_empty() {
            continue;
        }
        match agent::converse(home, args, &signals, &message, Vec::new(), &mut programs) {
            Ok(Exit::Interrupted) if lines.is_some() => return Ok(Exit::Interrupted),
            Ok(exit) => has_failed |= exit == Exit::Failed,
            Err(error) if matches!(error.code, Code::UnknownAgent | Code::AgentUnavailable) => {
                return Err(error);
            }
            Err(error) => {
                has_failed = true;
                eprint_line(&error.message);
            }
        }
        // A second Ctrl-C during the run must not also end the conversation.
        while signals.wait(Duration::ZERO) {}
        if lines.is_none() {
            eprint_line("");
        }
    }
}
