//! The one gate that every tool call passes. Paths are judged later, by the fence, as they are opened.

use std::time::Duration;

use super::arguments::{Arguments, COMMAND, PATH, QUERY, URL};
use super::cron::Order;
use super::{Context, Fault, fault, hooks, sandbox};
use crate::config::ExecMode;
use crate::limits::APPROVAL_BYTES;
use crate::message::{Call, ToolSpec};
use crate::secrets;

pub enum Action {
    Read {
        path: String,
        offset: usize,
        limit: usize,
    },
    Write {
        path: String,
        content: String,
    },
    Edit {
        path: String,
        edits: Vec<(String, String)>,
    },
    SendFile {
        path: String,
    },
    Exec {
        command: String,
        timeout: Duration,
        place: Place,
    },
    Fetch {
        url: String,
    },
    Search {
        query: String,
    },
    Cron(Order),
    #[cfg(feature = "mcp")]
    Mcp {
        name: String,
        arguments: serde_json::Value,
    },
}

/// Where a command runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Sandbox,
    /// Unconfined, as is `Home`.
    Workspace,
    /// For the owner's own commands, which must not pick up files that the model wrote.
    Home,
}

/// Only this file can make one, and `tool::run` takes nothing else.
pub struct Cleared(Action);

impl Cleared {
    pub(super) fn into_action(self) -> Action {
        self.0
    }
}

/// `ask` shows a command to the owner, and returns the reason if it is not allowed.
pub fn check(
    call: &Call,
    offered: &[ToolSpec],
    context: &Context,
    ask: &mut dyn FnMut(&str) -> Result<(), String>,
) -> Result<Cleared, Fault> {
    if !offered.iter().any(|tool| tool.name == call.name) {
        let names = offered
            .iter()
            .map(|tool| tool.name.as_str())
            .collect::<Vec<_>>()
            .join(", ");
        return Err(fault(
            format!("there is no tool `{}` here; there are: {names}", call.name),
            "Use one of those.",
        ));
    }
    if call.broken {
        return Err(fault(
            "the arguments were not complete, valid JSON, so nothing was run",
            "Call it again, with less at a time.",
        ));
    }
    let mut action = understand(call, context)?;
    hooks::before_tool(context, call)
        .map_err(|reason| fault(format!("denied by a hook: {reason}"), DO_NOT_RETRY))?;
    if let Action::Exec { command, place, .. } = &mut action {
        let elevated = Arguments(&call.arguments).flag(&["elevated"]);
        *place = placement(command, elevated, context, ask)?;
    }
    Ok(Cleared(action))
}

/// A job's check command that the owner wrote: no model chose it, so it runs as the owner's hooks do.
pub fn owners_command(command: &str, context: &Context) -> Cleared {
    Cleared(Action::Exec {
        command: command.to_owned(),
        timeout: context.config.limits.exec_seconds.0,
        place: Place::Home,
    })
}

const DO_NOT_RETRY: &str = "Retrying will not help; only the owner can allow this.";

/// Outside the sandbox, a command needs `exec: "full"` or the owner's word.
fn placement(
    command: &str,
    elevated: bool,
    context: &Context,
    ask: &mut dyn FnMut(&str) -> Result<(), String>,
) -> Result<Place, Fault> {
    if secrets::holds_mask(command) {
        return Err(fault(
            "the command holds a secret's mask, not its value",
            "Use the variable or file that holds it.",
        ));
    }
    match sandbox::effective(context.agent.exec) {
        ExecMode::Off => Err(fault("exec is switched off", DO_NOT_RETRY)),
        ExecMode::Full => Ok(Place::Workspace),
        ExecMode::Sandbox if !elevated => Ok(Place::Sandbox),
        _ if context
            .agent
            .allow_commands
            .iter()
            .any(|allowed| allowed.trim() == command) =>
        {
            Ok(Place::Workspace)
        }
        _ if command.len() > APPROVAL_BYTES => Err(fault(
            "the command is too long to be approved",
            "Use a shorter one.",
        )),
        _ => ask(command)
            .map(|()| Place::Workspace)
            .map_err(|reason| fault(format!("not approved: {reason}"), DO_NOT_RETRY)),
    }
}

fn understand(call: &Call, context: &Context) -> Result<Action, Fault> {
    let arguments = Arguments(&call.arguments);
    Ok(match call.name.as_str() {
        "read" => Action::Read {
            path: arguments.required(PATH)?,
            offset: arguments
                .number(&["offset"])?
                .map_or(1, |line| (line as usize).max(1)),
            limit: arguments
                .number(&["limit"])?
                .map_or(usize::MAX, |lines| (lines as usize).max(1)),
        },
        "write" => Action::Write {
            path: arguments.required(PATH)?,
            content: arguments.text(&["content", "contents", "text"])?,
        },
        "edit" => Action::Edit {
            path: arguments.required(PATH)?,
            edits: arguments.edits()?,
        },
        "send_file" => Action::SendFile {
            path: arguments.required(PATH)?,
        },
        "exec" => {
            let longest = context.config.limits.exec_seconds.0;
            let asked = arguments
                .number(&["timeoutSeconds", "timeout"])?
                .map(Duration::from_secs_f64);
            Action::Exec {
                command: arguments.required(COMMAND)?,
                timeout: asked.unwrap_or(longest).min(longest),
                place: Place::Sandbox,
            }
        }
        "web_fetch" => Action::Fetch {
            url: arguments.required(URL)?,
        },
        "memory_search" => Action::Search {
            query: arguments.required(QUERY)?,
        },
        "cron" => Action::Cron(Order::from_arguments(arguments)?),
        #[cfg(feature = "mcp")]
        name => Action::Mcp {
            name: name.to_owned(),
            arguments: call.arguments.clone(),
        },
        #[cfg(not(feature = "mcp"))]
        name => return Err(fault(format!("there is no tool `{name}`"), DO_NOT_RETRY)),
    })
}
