//! What a call would do, and taking it to the gate. This file is part of the trusted base.

use super::context::Context;
use super::outcome::{Outcome, ToolError};
use crate::agent::hook::hooks;
use crate::base::Call;
use crate::sandbox::{Ask, Gate, Permit, Right, Shell};

/// Its work is private to this file, which starts it only with a `Permit`.
pub struct Action {
    shell: Option<Shell>,
    work: Work,
}

type Work = Box<dyn FnOnce(&Context, &Permit) -> Result<Outcome, ToolError>>;

impl Action {
    /// For work that opens no file, starts no command and makes no connection.
    pub fn new(work: impl FnOnce(&Context) -> Result<Outcome, ToolError> + 'static) -> Action {
        Action::with_permit(|context, _| work(context))
    }

    pub fn with_permit(
        work: impl FnOnce(&Context, &Permit) -> Result<Outcome, ToolError> + 'static,
    ) -> Action {
        Action {
            shell: None,
            work: Box::new(work),
        }
    }

    /// The gate judges `shell` too, and the permit can start no other command.
    pub fn in_shell(
        shell: Shell,
        work: impl FnOnce(&Context, &Permit) -> Result<Outcome, ToolError> + 'static,
    ) -> Action {
        Action {
            shell: Some(shell),
            work: Box::new(work),
        }
    }

    pub fn authorize<'a>(
        self,
        call: &Call,
        needs: Right,
        context: &'a Context,
        ask: Ask,
    ) -> Result<PermittedAction<'a>, ToolError> {
        let veto = || hooks().try_for_each(|hook| hook.before_tool(context, call));
        Ok(PermittedAction {
            permit: gate(context).check(needs, self.shell, veto, ask)?,
            work: self.work,
            context,
        })
    }

    /// Only for a command that the owner wrote: it is not judged, and not confined.
    pub fn run_as_owner(self, context: &Context) -> Outcome {
        let command = self.shell.map(|shell| shell.command).unwrap_or_default();
        let permit = gate(context).for_owners_command(command);
        (self.work)(context, &permit).unwrap_or_else(Outcome::from)
    }
}

/// It has passed the gate, and has not started. An approval is stored in between.
pub struct PermittedAction<'a> {
    work: Work,
    context: &'a Context<'a>,
    permit: Permit<'a>,
}

impl PermittedAction<'_> {
    pub fn run(self) -> Outcome {
        (self.work)(self.context, &self.permit).unwrap_or_else(Outcome::from)
    }
}

fn gate<'a>(context: &Context<'a>) -> Gate<'a> {
    let (config, agent, workspace) = (context.config, context.agent, context.workspace);
    // Which skill a command serves cannot be known, so it gets the variables of all that the agent may use.
    let skills = workspace.skills.iter();
    let entries = skills
        .filter(|skill| skill.eligible && skill.has_env)
        .filter_map(|skill| config.skills.entry(&skill.key));
    Gate {
        authority: config,
        grant: context.grant,
        paths: &workspace.paths,
        restrictions: agent.restrictions(),
        network: &agent.network,
        allow_hosts: &agent.allow_hosts,
        allow_commands: &agent.allow_commands,
        environment: entries.flat_map(|entry| &entry.env).collect(),
    }
}
