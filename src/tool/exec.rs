//! `exec`: a shell command in the workspace.

use std::io;
use std::process::Command;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::arguments::Arguments;
use super::context::Context;
use super::files::meant_path;
use super::gate::{self, Action, Cleared, Place, Shell};
use super::outcome::{Fault, Outcome, Prospect, fault};
use super::seam::Tool;
use crate::base::message::{Block, text_of};
use crate::base::text;
use crate::config::{Agent, Config, ExecMode, Network, Strings};
use crate::confine::cell::Cell;
use crate::confine::child::{self, ChildExit, Stderr};
use crate::confine::grant::Right;
use crate::confine::sandbox;
use crate::limits::OUTPUT_BYTES;
use crate::sys::seccomp;
use crate::transcript::view::OUTCOME_UNKNOWN;

pub const TOOL: Tool = Tool {
    name: "exec",
    about,
    schema: concat!(
        r#"{"type":"object","properties":{"command":{"type":"string"},"#,
        r#""timeoutSeconds":{"type":"integer"},"elevated":{"type":"boolean"}},"#,
        r#""required":["command"]}"#,
    ),
    unlisted,
    needs: Right::Exec,
    parse,
};

fn about(agent: &Agent) -> String {
    let mode = sandbox::effective(agent.exec);
    let reach = match mode {
        ExecMode::Sandbox => {
            " Sandboxed: reads the system, writes only the workspace. elevated asks the owner to lift that."
        }
        ExecMode::Ask => " The owner is asked first.",
        ExecMode::Full | ExecMode::Off => "",
    };
    let listed = match mode {
        _ if agent.allow_commands.is_empty() => String::new(),
        ExecMode::Sandbox | ExecMode::Ask => format!(
            " Allowed with elevated, word for word, without asking: {}",
            json!(agent.allow_commands)
        ),
        ExecMode::Full | ExecMode::Off => String::new(),
    };
    let offline = match (&agent.network, mode) {
        (Network::Off, _) | (Network::Hosts(_), ExecMode::Sandbox) => " It has no network.",
        _ => "",
    };
    format!("Run a shell command.{offline}{reach}{listed}")
}

fn unlisted() -> Value {
    json!({"properties": {
        "command": {"aka": ["cmd"]},
        "timeoutSeconds": {"type": "number", "minimum": 0, "aka": ["timeout", "timeoutSec"]},
        "workdir": {"type": "string", "aka": ["cwd", "dir", "directory", "workingDirectory", "workingDir"]},
        "env": {"type": "object", "additionalProperties": {"type": "string"}},
        "background": {"type": "boolean", "enum": [false]},
        "pty": {"type": "boolean", "enum": [false]},
    }})
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Execution {
    command: String,
    timeout_seconds: f64,
    elevated: bool,
    workdir: String,
    env: Strings,
    #[serde(rename = "background")]
    _in_the_foreground: IgnoredAny,
    #[serde(rename = "pty")]
    _without_a_terminal: IgnoredAny,
}

fn parse(arguments: Arguments, context: &Context) -> Result<Action, Fault> {
    let Execution {
        command,
        timeout_seconds,
        elevated,
        workdir,
        env,
        ..
    } = arguments.read()?;
    if command.trim().is_empty() {
        return Err(fault(
            "`command` must be given",
            "Call it again with a command.",
        ));
    }
    let longest = context.config.limits.exec_seconds.0;
    if timeout_seconds > longest.as_secs_f64() {
        let problem = format!(
            "`timeoutSeconds` is over the limit of {} seconds (limits.execSeconds)",
            longest.as_secs_f64()
        );
        return Err(fault(
            problem,
            "Nothing was run. Ask for no more than that, and do less at a time.",
        ));
    }
    let timeout = if timeout_seconds > 0.0 {
        Duration::from_secs_f64(timeout_seconds)
    } else {
        longest
    };
    let command = preamble(context, &workdir, &env)? + command.trim();
    Ok(action(Shell { command, elevated }, timeout))
}

/// The folder and the variables as lines of the script, so that an approval shows all that will
/// run, and `allowCommands` cannot be stretched by either.
fn preamble(context: &Context, workdir: &str, env: &Strings) -> Result<String, Fault> {
    let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let (workspace, mut lines) = (&context.workspace.fence.workspace, String::new());
    let folder = if workdir.trim().is_empty() {
        workspace.clone()
    } else {
        workspace.join(meant_path(context, workdir)?)
    };
    if folder != *workspace {
        lines += &format!("cd {} || exit\n", quoted(&folder.to_string_lossy()));
    }
    for (name, value) in env {
        let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_name {
            return Err(fault(
                format!("`env.{name}` is no name for a variable"),
                "Use letters, digits and _.",
            ));
        }
        lines += &format!("export {name}={} || exit\n", quoted(value));
    }
    Ok(lines)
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
        .with(Prospect::Later)
    };
    let (fence, may_write) = (&context.workspace.fence, context.grant.allows(Right::Write));
    let mut command = prepare(context, script, place);
    let cell = (place == Place::Sandbox).then(|| Cell::around(&mut command, fence, may_write));
    let mut cell = cell.transpose().map_err(not_started)?;
    let is_offline = match (&context.agent.network, place) {
        (Network::Open, _) | (_, Place::Home) => false,
        (Network::Hosts(_), _) => place == Place::Sandbox,
        (Network::Off, _) => true,
    };
    if is_offline {
        seccomp::deny_sockets(&mut command);
    }
    let (mut output, mut total, mut fills_disk) = (context.output(), 0, false);
    let exit = child::run(
        command,
        Stderr::WithStdout,
        timeout,
        context.cancel,
        &mut |bytes| {
            output.push(bytes);
            total += bytes.len() as u64;
            fills_disk = cell.as_ref().is_some_and(Cell::endangers_reserve);
            total <= OUTPUT_BYTES && !fills_disk
        },
    );
    let not_kept = cell.as_mut().map_or(Vec::new(), Cell::settle);
    let (ending, prospect) = match exit.map_err(not_started)? {
        _ if !not_kept.is_empty() => (
            format!(
                "ran, but these changes were not kept: {}",
                not_kept.join("; ")
            ),
            Prospect::Barred,
        ),
        ChildExit::Code(0) => return Ok(Outcome::ok(output.finish(""), "exit 0".into())),
        ChildExit::Code(code) => (format!("exit code {code}"), Prospect::Otherwise),
        ChildExit::TimedOut => (
            format!("timed out after {timeout:?} and was killed"),
            Prospect::Uncertain,
        ),
        ChildExit::Refused if fills_disk => (
            "was killed, since the disk is full".into(),
            Prospect::Uncertain,
        ),
        ChildExit::Refused => (
            format!("was killed after {} of output", text::size(OUTPUT_BYTES)),
            Prospect::Uncertain,
        ),
        ChildExit::Stopped(_) => {
            return Ok(Outcome::failed(
                output.finish(OUTCOME_UNKNOWN),
                "was stopped before it ended".into(),
                Prospect::Uncertain,
            ));
        }
    };
    let mut content = output.finish(&ending);
    let hint = cell.and_then(|cell| sandbox_hint(&cell, &text_of(&content).to_lowercase()));
    content.extend(hint.map(|hint| Block::text(format!("[{hint}]"))));
    Ok(Outcome::failed(content, ending, prospect))
}

/// How the sandbox may be the cause of what a failed command said.
fn sandbox_hint(cell: &Cell, said: &str) -> Option<&'static str> {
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
    Some(if cell.disk_is_full {
        "The disk is full, so commands can remove files but not write any. Make room first."
    } else if is_denied && cell.top_is_closed {
        "On this system, this conversation's commands cannot make files at the top of the workspace. Make the file with write first, or use a folder."
    } else if lacks_login {
        "In the sandbox HOME is the workspace, so the user's own logins and settings are not seen. Retry with elevated: true; or the owner can pass a token in skills.entries.NAME.env, or list the command in allowCommands."
    } else if is_denied {
        "The sandbox may have blocked it. If it is needed, retry with elevated: true."
    } else {
        return None;
    })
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
        .filter(|skill| skill.eligible && skill.has_env)
    {
        command.envs(
            context
                .config
                .skills
                .entry(&skill.key)
                .into_iter()
                .flat_map(|entry| &entry.env),
        );
    }
    command
}
