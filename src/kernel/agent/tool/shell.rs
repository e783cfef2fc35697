//! One command that has passed the gate: its output and its result.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::io;
use std::time::Duration;

use super::context::Context;
use super::outcome::{Outcome, RetryAdvice, ToolError, tool_error};
use super::output::Output;
use crate::agent::transcript::OUTCOME_UNKNOWN;
use crate::base::{Block, text, text_of};
use crate::limits::OUTPUT_BYTES;
use crate::sandbox::{ChildExit, Permit, PermittedCommand, Sandbox};

pub struct Script {
    pub text: String,
    pub timeout: Duration,
    /// If it still runs then, it goes on in the background.
    pub yields_after: Option<Duration>,
    pub has_terminal: bool,
}

impl Script {
    pub fn plain(text: &str, timeout: Duration) -> Script {
        Script {
            text: text.to_owned(),
            timeout,
            yields_after: None,
            has_terminal: false,
        }
    }
}

pub struct Execution<'a> {
    pub sandbox: Option<Sandbox<'a>>,
    pub output: Output<'a>,
    timeout: Duration,
    total: u64,
    fills_disk: bool,
    is_offline: bool,
}

pub fn not_started(cause: io::Error) -> ToolError {
    tool_error(
        format!("the command could not start: {cause}"),
        "Try again in a moment.",
    )
    .with(RetryAdvice::Later)
}

/// Runs it to its end, and kills what it leaves.
pub fn run(context: &Context, permit: &Permit, script: &Script) -> Result<Outcome, ToolError> {
    let (mut execution, command) = Execution::prepare(context, permit, script)?;
    let exit = command.run(script.timeout, context.cancel, &mut |bytes| {
        execution.take(bytes)
    });
    Ok(execution.finish(exit.map_err(not_started)?, None))
}

impl<'a> Execution<'a> {
    pub fn prepare(
        context: &'a Context,
        permit: &Permit<'a>,
        script: &Script,
    ) -> Result<(Execution<'a>, PermittedCommand), ToolError> {
        let (command, sandbox) = permit.command(script.has_terminal).map_err(not_started)?;
        let execution = Execution {
            sandbox,
            output: context.output(),
            timeout: script.timeout,
            total: 0,
            fills_disk: false,
            is_offline: command.is_offline(),
        };
        Ok((execution, command))
    }

    /// Takes output, and says whether the command may go on.
    pub fn take(&mut self, bytes: &[u8]) -> bool {
        self.output.push(bytes);
        self.total += bytes.len() as u64;
        self.fills_disk = self
            .sandbox
            .as_ref()
            .is_some_and(Sandbox::endangers_reserve);
        self.total <= OUTPUT_BYTES && !self.fills_disk
    }

    /// `left` says what became of the processes that it left.
    pub fn finish(self, exit: ChildExit, left: Option<String>) -> Outcome {
        let mut outcome = self.describe(exit, left);
        if let ChildExit::Code(code) = exit {
            outcome.exit_code = Some(code);
        }
        outcome
    }

    fn describe(mut self, exit: ChildExit, left: Option<String>) -> Outcome {
        let not_kept = self
            .sandbox
            .as_mut()
            .map_or(Vec::new(), Sandbox::write_back);
        let (mut ending, advice) = match exit {
            ChildExit::Code(0) if !not_kept.is_empty() => ("ran".into(), RetryAdvice::Forbidden),
            ChildExit::Code(0) => {
                let summary = if left.is_some() {
                    "exit 0, and left a process"
                } else {
                    "exit 0"
                };
                return Outcome::ok(
                    self.output.finish(&left.unwrap_or_default()),
                    summary.into(),
                );
            }
            ChildExit::Code(code) => (format!("exit code {code}"), RetryAdvice::Otherwise),
            ChildExit::TimedOut => (
                format!("timed out after {:?} and was killed", self.timeout),
                RetryAdvice::Uncertain,
            ),
            ChildExit::Refused if self.fills_disk => (
                "was killed, since the disk is full".into(),
                RetryAdvice::Uncertain,
            ),
            ChildExit::Refused => (
                format!("was killed after {} of output", text::size(OUTPUT_BYTES)),
                RetryAdvice::Uncertain,
            ),
            ChildExit::Stopped(_) => {
                let content = self.output.finish(OUTCOME_UNKNOWN);
                return Outcome::failed(
                    content,
                    "was stopped before it ended".into(),
                    RetryAdvice::Uncertain,
                );
            }
        };
        if !not_kept.is_empty() {
            ending += &format!(", but these changes were not kept: {}", not_kept.join("; "));
        }
        let mut content = self.output.finish(&ending);
        let said = text_of(&content).to_lowercase();
        let is_cut_off = ["socket", "connect", "resolve", "resolution", "network"]
            .iter()
            .any(|word| said.contains(word));
        let hint = if self.is_offline && is_cut_off {
            Some(
                "This agent's `network` setting gives commands no network. Only the owner can change that.",
            )
        } else {
            self.sandbox
                .and_then(|sandbox| sandbox_hint(&sandbox, &said))
        };
        let notes = left.as_deref().into_iter().chain(hint);
        content.extend(notes.map(|note| Block::text(format!("[{note}]"))));
        Outcome::failed(content, ending, advice)
    }
}

/// How the sandbox may be the cause of what a failed command said.
fn sandbox_hint(sandbox: &Sandbox, said: &str) -> Option<&'static str> {
    let says = |words: &[&str]| words.iter().any(|word| said.contains(word));
    let is_denied = says(&[
        "permission denied",
        "operation not permitted",
        "no new privileges",
    ]);
    let lacks_login = says(&[
        "auth",
        "log in",
        "login",
        "logged",
        "token",
        "credential",
        "publickey",
        "identity",
        "not configured",
        "config file",
    ]);
    Some(if sandbox.disk_is_full {
        "The disk is full, so commands can remove files but not write any. Make room first."
    } else if is_denied && sandbox.top_is_closed {
        "On this system, this conversation's commands cannot make files at the top of the workspace. Make the file with write first, or use a folder."
    } else if lacks_login {
        "In the sandbox HOME is the workspace, so the user's own logins and settings are not seen. Retry with elevated: true; or the owner can pass a token in skills.entries.NAME.env, or list the command in allowCommands."
    } else if is_denied {
        "The sandbox may have blocked it. If it is needed, retry with elevated: true."
    } else {
        return None;
    })
}
