//! `exec`: a shell command in the workspace.

use std::io;
use std::process::Command;
use std::time::Duration;

use super::arguments::{Arguments, COMMAND};
use super::context::Context;
use super::gate::{self, Action, Cleared, Place, Shell};
use super::outcome::{Fault, Outcome, fault};
use super::seam::Tool;
use crate::base::message::{Block, text_of};
use crate::base::text;
use crate::config::Config;
use crate::confine::cell::Cell;
use crate::confine::child::{self, ChildExit, Stderr};
use crate::confine::grant::Right;
use crate::limits::OUTPUT_BYTES;
use crate::transcript::view::OUTCOME_UNKNOWN;

pub const TOOL: Tool = Tool {
    name: "exec",
    about: "Run a shell command. elevated asks the owner to lift the sandbox.",
    schema: concat!(
        r#"{"type":"object","properties":{"command":{"type":"string"},"#,
        r#""timeoutSeconds":{"type":"integer"},"elevated":{"type":"boolean"}},"#,
        r#""required":["command"]}"#,
    ),
    needs: Right::Exec,
    parse,
};

const NO_NEW_FILES: &str = "On this system, this conversation's commands cannot make files at the \
    top of the workspace. Make the file with write first, or use a folder.";

fn parse(arguments: Arguments, context: &Context) -> Result<Action, Fault> {
    let longest = context.config.limits.exec_seconds.0;
    let asked = arguments
        .number(&["timeoutSeconds", "timeout"])?
        .map(Duration::from_secs_f64);
    let shell = Shell {
        command: arguments.required(COMMAND)?,
        elevated: arguments.flag(&["elevated"]),
    };
    Ok(action(shell, asked.unwrap_or(longest).min(longest)))
}

fn action(shell: Shell, timeout: Duration) -> Action {
    let script = shell.command.clone();
    Action::in_shell(shell, move |context, place| {
        run(context, &script, timeout, place)
    })
}

/// A job's check that the owner wrote.
pub fn owners_command(command: &str, config: &Config) -> Cleared {
    let shell = Shell {
        command: command.to_owned(),
        elevated: true,
    };
    gate::as_owner(action(shell, config.limits.exec_seconds.0))
}

fn run(context: &Context, script: &str, timeout: Duration, place: Place) -> Result<Outcome, Fault> {
    let not_started = |cause: io::Error| {
        fault(
            format!("the command could not start: {cause}"),
            "Try again in a moment.",
        )
    };
    let (fence, may_write) = (&context.workspace.fence, context.grant.allows(Right::Write));
    let mut command = prepare(context, script, place);
    let cell = (place == Place::Sandbox).then(|| Cell::around(&mut command, fence, may_write));
    let mut cell = cell.transpose().map_err(not_started)?;
    let (mut output, mut total) = (context.output(), 0);
    let exit = child::run(
        command,
        Stderr::WithStdout,
        timeout,
        context.cancel,
        &mut |bytes| {
            output.push(bytes);
            total += bytes.len() as u64;
            total <= OUTPUT_BYTES
        },
    );
    let not_kept = cell.as_mut().map_or(Vec::new(), Cell::settle);
    let (ending, hint) = match exit.map_err(not_started)? {
        _ if !not_kept.is_empty() => (
            format!(
                "ran, but these changes were not kept: {}",
                not_kept.join("; ")
            ),
            "Use other names.",
        ),
        ChildExit::Code(0) => return Ok(Outcome::ok(output.finish(""), "exit 0".into())),
        ChildExit::Code(code) => (
            format!("exit code {code}"),
            "Read its output and change the command before retrying.",
        ),
        ChildExit::TimedOut => (
            format!("timed out after {timeout:?} and was killed"),
            "Retry with less work at a time.",
        ),
        ChildExit::TooMuchOutput => (
            format!("was killed after {} of output", text::size(OUTPUT_BYTES)),
            "Retry with its output filtered.",
        ),
        ChildExit::Stopped(_) => (
            OUTCOME_UNKNOWN.to_owned(),
            "Check what it did before running it again.",
        ),
    };
    let mut outcome = Outcome::ok(output.finish(&ending), ending);
    let blocked =
        place == Place::Sandbox && text_of(&outcome.content).contains("Permission denied");
    let sandbox_hint = if cell.is_some_and(|cell| cell.top_is_closed) {
        NO_NEW_FILES
    } else {
        "The sandbox may have blocked it. If it is needed, retry with elevated: true."
    };
    if blocked {
        outcome
            .content
            .push(Block::text(format!("[{sandbox_hint}]")));
    }
    outcome.details.hint = Some(if blocked { sandbox_hint } else { hint }.into());
    Ok(outcome)
}

fn prepare(context: &Context, script: &str, place: Place) -> Command {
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
    command
}
