//! `exec`: a shell command in the workspace.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::gate::Place;
use super::output::Output;
use super::{Context, Fault, Outcome, fault, sandbox};
use crate::child::{self, Exit, Stderr};
use crate::limits::OUTPUT_BYTES;
use crate::message::text_of;
use crate::transcript::view::OUTCOME_UNKNOWN;
use crate::{disk, sys, text};

pub fn run(
    context: &Context,
    script: &str,
    timeout: Duration,
    place: Place,
) -> Result<Outcome, Fault> {
    let mut output = context.output();
    let exit = start(context, script, timeout, place, &mut output).map_err(|cause| {
        fault(
            format!("the command could not start: {cause}"),
            "Try again in a moment.",
        )
    })?;
    let (ending, hint) = match exit {
        Exit::Code(0) => return Ok(Outcome::ok(output.finish(""), "exit 0".into())),
        Exit::Code(code) => (
            format!("exit code {code}"),
            "Read its output and change the command before retrying.",
        ),
        Exit::TimedOut => (
            format!("timed out after {timeout:?} and was killed"),
            "Retry with less work at a time.",
        ),
        Exit::TooMuchOutput => (
            format!("was killed after {} of output", text::size(OUTPUT_BYTES)),
            "Retry with its output filtered.",
        ),
        Exit::Stopped(_) => (
            OUTCOME_UNKNOWN.to_owned(),
            "Check what it did before running it again.",
        ),
    };
    let mut outcome = Outcome::ok(output.finish(&ending), ending);
    let blocked =
        place == Place::Sandbox && text_of(&outcome.content).contains("Permission denied");
    let sandbox_hint =
        "The sandbox may have blocked it. If it is needed, retry with elevated: true.";
    if blocked {
        outcome
            .content
            .push(crate::message::Block::text(format!("[{sandbox_hint}]")));
    }
    outcome.details.hint = Some(if blocked { sandbox_hint } else { hint }.into());
    Ok(outcome)
}

fn start(
    context: &Context,
    script: &str,
    timeout: Duration,
    place: Place,
    output: &mut Output,
) -> io::Result<Exit> {
    let fence = &context.workspace.fence;
    let mut command = child::shell(script);
    command.current_dir(if place == Place::Home {
        &fence.home
    } else {
        &fence.workspace
    });
    // Which skill a command serves cannot be known, so it gets the variables of all that the agent may use.
    for skill in context
        .workspace
        .skills
        .iter()
        .filter(|skill| skill.eligible)
    {
        command.envs(
            context
                .config
                .skills
                .entries
                .get(&skill.key)
                .into_iter()
                .flat_map(|entry| &entry.env),
        );
    }
    let temporary = (place == Place::Sandbox)
        .then(|| Temporary(fence.home.join("tmp").join(sys::random_hex(6))));
    if let Some(Temporary(folder)) = &temporary {
        disk::make_folder(&fence.home.join("tmp"))?;
        std::fs::create_dir(folder)?;
        command.env("TMPDIR", folder).env("HOME", &fence.workspace);
        sandbox::ruleset(fence, folder, context.rights().write)?.confine(&mut command);
    }
    let mut total = 0;
    child::run(
        command,
        Stderr::WithStdout,
        timeout,
        context.cancel,
        &mut |bytes| {
            output.push(bytes);
            total += bytes.len() as u64;
            total <= OUTPUT_BYTES
        },
    )
}

struct Temporary(PathBuf);

impl Drop for Temporary {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}
