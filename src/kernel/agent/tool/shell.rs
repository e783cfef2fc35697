//! One command that has passed the gate: its output and its result.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::context::Context;
use super::exec::{self, ProxiedCommand};
use super::outcome::{Outcome, RetryAdvice, ToolError, tool_error};
use super::output::Output;
use crate::agent::active_call::ActiveCall;
use crate::agent::transcript::OUTCOME_UNKNOWN;
use crate::base::{Block, disk, text, text_of};
use crate::limits::{COMMAND_FILES, FOREVER, OUTPUT_BYTES};
use crate::sandbox::{ChildExit, CommandNetwork, Permit, PermittedCommand, Sandbox, Surroundings};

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
    pub surroundings: Surroundings<'a>,
    pub output: Output<'a>,
    call: &'a ActiveCall,
    started: Instant,
    /// It does not count the time that a person takes to answer.
    timeout: Duration,
    total: u64,
    fills_disk: bool,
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
    let exit = command.run(FOREVER, context.cancel, &mut |bytes| execution.take(bytes));
    Ok(execution.finish(exit.map_err(not_started)?, None))
}

impl<'a> Execution<'a> {
    pub fn prepare(
        context: &'a Context,
        permit: &Permit<'a>,
        script: &Script,
    ) -> Result<(Execution<'a>, PermittedCommand), ToolError> {
        let files = stored_files(context, &script.text);
        let (command, mut surroundings) = permit
            .command(script.has_terminal, &files)
            .map_err(not_started)?;
        if surroundings.network == CommandNetwork::Direct && seems_to_fetch(&script.text) {
            context.call.note_outside_text();
        }
        context.call.before_change().map_err(not_started)?;
        if let (Some((link, web)), Some(sandbox), Some(proxy)) = (
            surroundings.proxy.take(),
            &surroundings.sandbox,
            exec::proxy(),
        ) {
            let (call, text, sandbox) = (
                Arc::clone(&context.call),
                script.text.clone(),
                disk::file_name(&sandbox.temporary).to_owned(),
            );
            (proxy.start)(ProxiedCommand {
                link,
                web,
                call,
                text,
                sandbox,
            })
            .map_err(not_started)?;
        }
        let execution = Execution {
            surroundings,
            output: context.output(),
            call: &context.call,
            started: Instant::now(),
            timeout: script.timeout,
            total: 0,
            fills_disk: false,
        };
        Ok((execution, command))
    }

    fn is_overdue(&self) -> bool {
        self.started.elapsed() >= self.timeout + self.call.waited()
    }

    /// Takes output, and says whether the command may go on.
    pub fn take(&mut self, bytes: &[u8]) -> bool {
        self.output.push(bytes);
        self.total += bytes.len() as u64;

        self.fills_disk = self
            .surroundings
            .sandbox
            .as_ref()
            .is_some_and(Sandbox::endangers_reserve);
        self.total <= OUTPUT_BYTES && !self.fills_disk && !self.is_overdue()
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
        let exit = if exit == ChildExit::Refused && self.is_overdue() {
            ChildExit::TimedOut
        } else {
            exit
        };
        let not_kept = self
            .surroundings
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
        let needs_root = [
            "no new privileges",
            "interactive authentication required",
            "access denied",
        ]
        .iter()
        .any(|words| said.contains(words));
        let hint = match self.surroundings.network {
            _ if needs_root && self.surroundings.sandbox.is_none() => Some(
                "Outside the sandbox it is still peacrab's user, and sudo cannot work. For systemctl, the owner can run `sudo peacrab service allow UNIT`.",
            ),
            _ if said.contains(" bus") => self
                .surroundings
                .sandbox
                .as_ref()
                .and_then(|sandbox| sandbox_hint(sandbox, &said)),
            CommandNetwork::None if is_cut_off => Some(
                "Commands have no network here. Only the owner can change that, with the agent's `network` setting.",
            ),
            CommandNetwork::Proxy
                if is_cut_off && !said.contains("tunnel") && !said.contains("proxy") =>
            {
                Some(
                    "Commands reach the network only through the HTTP proxy in $https_proxy: there is no DNS, ping or direct connection.",
                )
            }
            _ => self
                .surroundings
                .sandbox
                .as_ref()
                .and_then(|sandbox| sandbox_hint(sandbox, &said)),
        };
        let notes = left.as_deref().into_iter().chain(hint);
        content.extend(notes.map(|note| Block::text(format!("[{note}]"))));
        Outcome::failed(content, ending, advice)
    }
}

/// Without the proxy, only the programs that it runs tell that a command may bring outside text.
fn seems_to_fetch(command: &str) -> bool {
    const CLIENTS: [&str; 8] = ["curl", "wget", "ssh", "scp", "rsync", "nc", "lynx", "w3m"];
    let before_any_document = command.split("<<").next().unwrap_or(command);
    before_any_document
        .split(['\n', ';', '|', '&', '(', '`'])
        .any(|part| {
            let mut words = part.split_whitespace().skip_while(|word| {
                word.contains('=') || ["do", "then", "time", "exec"].contains(word)
            });
            let (program, first) = (words.next().unwrap_or(""), words.next().unwrap_or(""));
            let is_interpreter = ["sh", "bash", "python", "python3", "node"].contains(&program);
            CLIENTS.contains(&disk::file_name(Path::new(program)))
                || (program == "git"
                    && ["clone", "pull", "fetch"]
                        .iter()
                        .any(|verb| part.contains(verb)))
                || program.contains("skills/")
                || (is_interpreter && (first.contains("skills/") || command.contains("://")))
        })
}

/// The stored files that a command names, and the newest that its conversation does. Their names cannot be guessed.
fn stored_files(context: &Context, command: &str) -> Vec<PathBuf> {
    let store = &context.toolbox.store;
    let named_in = |text: &str| -> Vec<PathBuf> {
        let names = text.split("/files/").skip(1).filter_map(|rest| {
            rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '.')
                .next()
        });
        names
            .filter_map(|name| store.find(name.trim_end_matches('.')))
            .collect()
    };
    let mut files = named_in(command);
    if !files.is_empty() {
        context.call.note_outside_text();
    }
    let texts = context
        .messages
        .iter()
        .rev()
        .flat_map(|item| item.message.content())
        .filter_map(Block::as_text);
    files.extend(texts.flat_map(named_in).take(COMMAND_FILES));
    files
}

/// How the sandbox may be the cause of what a failed command said.
fn sandbox_hint(sandbox: &Sandbox, said: &str) -> Option<&'static str> {
    let says = |words: &[&str]| words.iter().any(|word| said.contains(word));
    let is_denied = says(&[
        "permission denied",
        "operation not permitted",
        "no new privileges",
        "read-only file system",
    ]);
    // In a root of its own, what is closed is not there.
    let is_hidden = said.contains("no such file")
        && [" /", "'/", "../"].iter().any(|start| said.contains(start));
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
    Some(
        if says(&[
            "been booted with systemd",
            "connect to bus",
            "system scope bus",
        ]) {
            "The sandbox cannot reach systemd. Retry with elevated: true."
        } else if sandbox.disk_is_full {
            "The disk is full, so commands can remove files but not write any. Make room first."
        } else if is_denied && sandbox.top_is_closed {
            "On this system, this conversation's commands cannot make files at the top of the workspace. Make the file with write first, or use a folder."
        } else if lacks_login {
            "In the sandbox HOME is the workspace, so the user's own logins and settings are not seen. Retry with elevated: true; or the owner can pass a token in skills.entries.NAME.env, or list the command in allowCommands."
        } else if is_denied || is_hidden {
            "The sandbox may have blocked it. If it is needed, retry with elevated: true."
        } else {
            return None;
        },
    )
}
