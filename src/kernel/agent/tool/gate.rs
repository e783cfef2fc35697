//! The one gate that every tool call passes. Paths are judged later, by the fence, as they are opened.

use super::context::Context;
use super::outcome::{Outcome, ToolError, forbidden, tool_error};
use crate::agent::hook::hooks;
use crate::base::{Call, mask};
use crate::limits::APPROVAL_BYTES;
use crate::sandbox::{ExecMode, Right, sandbox, secrets};

/// What a call would do. Its work is private to this file, so only a `Permit` can start it.
pub struct Action {
    shell: Option<Shell>,
    work: Deed,
}

type Deed = Box<dyn FnOnce(&Context, Place) -> Result<Outcome, ToolError>>;

/// A command, for which the gate chooses the place.
pub struct Shell {
    pub command: String,
    pub elevated: bool,
}

impl Action {
    pub fn new(work: impl FnOnce(&Context) -> Result<Outcome, ToolError> + 'static) -> Action {
        Action {
            shell: None,
            work: Box::new(|context, _| work(context)),
        }
    }

    pub fn in_shell(
        shell: Shell,
        work: impl FnOnce(&Context, Place) -> Result<Outcome, ToolError> + 'static,
    ) -> Action {
        Action {
            shell: Some(shell),
            work: Box::new(work),
        }
    }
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

/// Only this file can make one, and there is no other way to run a tool.
pub struct Permit {
    work: Deed,
    place: Place,
}

impl Permit {
    pub fn run(self, context: &Context) -> Outcome {
        (self.work)(context, self.place).unwrap_or_else(Outcome::from)
    }
}

/// Shows a command to the owner, and returns the reason if it is not allowed.
pub type Ask<'a> = &'a mut dyn FnMut(&str) -> Result<(), String>;

pub fn check(
    call: &Call,
    needs: Right,
    action: Action,
    context: &Context,
    ask: Ask,
) -> Result<Permit, ToolError> {
    if !context.grant.allows(needs)
        || (action.shell.is_some() && !context.grant.allows(Right::Exec))
    {
        return Err(forbidden("this conversation has no right to that"));
    }
    hooks()
        .try_for_each(|hook| hook.before_tool(context, call))
        .map_err(|reason| forbidden(format!("denied by a hook: {reason}")))?;
    let place = match &action.shell {
        Some(shell) => placement(&shell.command, shell.elevated, context, ask)?,
        None => Place::Sandbox,
    };
    Ok(Permit {
        work: action.work,
        place,
    })
}

/// For what the owner wrote and no model chose. It runs as the owner's hooks do.
pub fn as_owner(action: Action) -> Permit {
    Permit {
        work: action.work,
        place: Place::Home,
    }
}

/// Outside the sandbox, a command needs `exec: "full"` or the owner's word.
fn placement(
    command: &str,
    elevated: bool,
    context: &Context,
    ask: Ask,
) -> Result<Place, ToolError> {
    if secrets::holds_mask(command) {
        return Err(tool_error(
            "the command holds a secret's mask, not its value",
            "Use the variable or file that holds it.",
        ));
    }
    match sandbox::effective(context.agent.exec) {
        ExecMode::Off => Err(forbidden("exec is switched off")),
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
        _ if command.len() > APPROVAL_BYTES => Err(tool_error(
            "the command is too long to be approved",
            "Use a shorter one.",
        )),
        _ => ask(&mask(command))
            .map(|()| Place::Workspace)
            .map_err(|reason| forbidden(format!("not approved: {reason}"))),
    }
}
