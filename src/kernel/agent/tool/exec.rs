//! `exec`: a shell command in the workspace.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::action::Action;
use super::arguments::Arguments;
use super::context::Context;
use super::definition::{Effect, Tool};
use super::files::parse_path;
use super::outcome::{Outcome, ToolError, tool_error};
use super::shell::{self, Script};
use crate::agent::active_call::ActiveCall;
use crate::config::{Agent, Config, Strings};
use crate::extension::{self, Row};
use crate::limits::COMMAND_BYTES;
use crate::queue::ReplyTo;
use crate::sandbox::RelayLink;
use crate::sandbox::{ExecMode, Network, Permit, Right, Shell, WebAccess, confinement};

use std::io;
use std::time::Duration;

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
    effect: Effect::Any,
    is_useful: |_, _, _| true,
    parse,
};

const WITH_BACKGROUND: Tool = Tool {
    schema: concat!(
        r#"{"type":"object","properties":{"command":{"type":"string"},"#,
        r#""timeoutSeconds":{"type":"integer"},"elevated":{"type":"boolean"},"#,
        r#""background":{"type":"boolean"}},"required":["command"]}"#,
    ),
    ..TOOL
};

/// Runs commands so that they can outlast their call.
pub struct Background {
    /// The tool that looks after them. An agent that is denied it has no background.
    pub tool: &'static str,
    /// How long one may run, and the key in `limits` that says so.
    pub time_limit: fn(&Config) -> (Duration, &'static str),
    pub run: fn(&Context, &Permit, &ReplyTo, &Script) -> Result<Outcome, ToolError>,
}

impl Row for Background {}

/// Serves the connections of confined commands.
pub struct Proxy {
    /// It returns at once, and goes on until that command has ended.
    pub start: fn(ProxiedCommand) -> io::Result<()>,
}

impl Row for Proxy {}

pub struct ProxiedCommand {
    pub link: RelayLink,
    pub web: WebAccess,
    pub call: Arc<ActiveCall>,
    /// Shown with its questions.
    pub text: String,
    /// As `confinement::identity`.
    pub sandbox: String,
}

pub fn proxy() -> Option<&'static Proxy> {
    extension::rows().next()
}

pub fn tool() -> &'static Tool {
    extension::rows::<Background>()
        .next()
        .map_or(&TOOL, |_| &WITH_BACKGROUND)
}

fn background_of(agent: &Agent) -> Option<&'static Background> {
    extension::rows::<Background>()
        .find(|own| !agent.deny_tools.iter().any(|tool| tool == own.tool))
}

fn about(agent: &Agent) -> String {
    let mode = confinement::effective(agent.exec);
    let reach = match mode {
        ExecMode::Sandbox => {
            " Sandboxed: writes only the workspace. elevated asks the owner to lift that (no sudo)."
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
        (Network::Off, _) => " It has no network.",
        (Network::Ask | Network::Hosts(_), ExecMode::Sandbox) if proxy().is_none() => {
            " It has no network."
        }
        _ => "",
    };
    let long = if background_of(agent).is_some() {
        " background: for long work."
    } else {
        ""
    };
    format!("Run a shell command.{offline}{reach}{listed}{long}")
}

fn unlisted() -> Value {
    json!({"properties": {
        "command": {"aka": ["cmd"]},
        "timeoutSeconds": {"type": "number", "minimum": 0, "aka": ["timeout", "timeoutSec"]},
        "workdir": {"type": "string", "aka": ["cwd", "dir", "directory", "workingDirectory", "workingDir"]},
        "env": {"type": "object", "additionalProperties": {"type": "string"}},
        "background": {"type": "boolean"},
        "yieldMs": {"type": "integer", "minimum": 0},
        "pty": {"type": "boolean"},
    }})
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct ExecArguments {
    command: String,
    timeout_seconds: f64,
    elevated: bool,
    workdir: String,
    env: Strings,
    background: bool,
    yield_ms: Option<u64>,
    pty: bool,
}

fn parse(arguments: Arguments, context: &Context) -> Result<Action, ToolError> {
    let ExecArguments {
        command,
        timeout_seconds,
        elevated,
        workdir,
        env,
        background,
        yield_ms,
        pty,
    } = arguments.read()?;
    if command.trim().is_empty() {
        return Err(tool_error(
            "`command` must be given",
            "Call it again with a command.",
        ));
    }
    let yields_after = if background { Some(0) } else { yield_ms }.map(Duration::from_millis);
    if (pty || yields_after.is_some()) && background_of(context.agent).is_none() {
        return Err(tool_error(
            "nothing runs in the background here: this agent or this build has no `process` tool",
            "Leave out `background`, `yieldMs` and `pty`.",
        ));
    }
    let script = Script {
        timeout: time_limit(context.config, timeout_seconds, yields_after)?,
        text: preamble(context, &workdir, &env)? + command.trim(),
        yields_after,
        has_terminal: pty,
    };
    if script.text.len() > COMMAND_BYTES || script.text.contains('\0') {
        return Err(tool_error(
            "a command must be under 128 KiB, and hold no NUL character",
            "Write a script to a file, and run that.",
        ));
    }
    Ok(action(script, elevated))
}

fn time_limit(
    config: &Config,
    seconds: f64,
    yields_after: Option<Duration>,
) -> Result<Duration, ToolError> {
    let foreground = config.limits.exec_seconds.0;
    let background = extension::rows::<Background>()
        .next()
        .map(|own| (own.time_limit)(config));
    let over = |argument: &str, longest: Duration, key: &str| {
        let problem = format!(
            "`{argument}` is over the limit of {} seconds (limits.{key})",
            longest.as_secs_f64()
        );
        let remedy = if background.is_some() && yields_after.is_none() {
            "set `background`"
        } else {
            "do less at a time"
        };
        Err(tool_error(
            problem,
            format!("Nothing was run. Ask for no more than that, or {remedy}."),
        ))
    };
    let (longest, key) = yields_after
        .and(background)
        .unwrap_or((foreground, "execSeconds"));
    if yields_after > Some(foreground) {
        return over("yieldMs", foreground, "execSeconds");
    }
    if seconds > longest.as_secs_f64() {
        return over("timeoutSeconds", longest, key);
    }
    Ok(if seconds > 0.0 {
        Duration::from_secs_f64(seconds)
    } else {
        longest
    })
}

/// The folder and the variables as lines of the script, so that an approval shows all that will
/// run, and `allowCommands` cannot be stretched by either.
fn preamble(context: &Context, workdir: &str, env: &Strings) -> Result<String, ToolError> {
    let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let (workspace, mut lines) = (context.folder(), String::new());
    let folder = if workdir.trim().is_empty() {
        workspace.to_owned()
    } else {
        workspace.join(parse_path(context, workdir)?)
    };
    if folder != workspace {
        lines += &format!("cd {} || exit\n", quoted(&folder.to_string_lossy()));
    }
    for (name, value) in env {
        let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_name {
            return Err(tool_error(
                format!("`env.{name}` is no name for a variable"),
                "Use letters, digits and _.",
            ));
        }
        lines += &format!("export {name}={} || exit\n", quoted(value));
    }
    Ok(lines)
}

pub fn action(script: Script, elevated: bool) -> Action {
    let command = script.text.clone();
    Action::in_shell(
        Shell { command, elevated },
        move |context, permit| match context.reply_to.zip(background_of(context.agent)) {
            Some((reply_to, background)) => (background.run)(context, permit, reply_to, &script),
            None => shell::run(context, permit, &script),
        },
    )
}
