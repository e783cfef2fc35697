//! What a call would do, and taking it to the gate. This file is part of the trusted base.

use std::sync::Arc;

use super::outcome::{Outcome, ToolError};
use crate::agent::active_call::ActiveCall;
use crate::agent::hook::hooks;
use crate::agent::workspace::Workspace;
use crate::base::{Call, SessionKey, net};
use crate::config::{Agent, Config};
use crate::sandbox::Question;
use crate::sandbox::{Ask, Gate, Grant, Permit, Right, Shell, WebAccess, confinement};

use super::context::Context;
use super::exec;

/// Its work is private to this file, which starts it only with a `Permit`.
pub struct Action {
    shell: Option<Shell>,
    question: Option<Question>,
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
            question: None,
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
            question: None,
            work: Box::new(work),
        }
    }

    /// It does not start unless a person agrees to this.
    pub fn asking(self, question: Option<Question>) -> Action {
        Action { question, ..self }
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
            permit: context
                .gate()
                .check(needs, self.shell, self.question, veto, ask)?,
            work: self.work,
            context,
        })
    }

    /// Only for a command that the owner wrote: it is not judged, and not confined.
    pub fn run_as_owner(self, context: &Context) -> Outcome {
        let command = self.shell.map(|shell| shell.command).unwrap_or_default();
        let permit = context.gate().for_owners_command(command);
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

impl<'a> Context<'a> {
    fn gate(&self) -> Gate<'a> {
        gate(
            self.config,
            self.agent,
            self.workspace,
            self.session,
            self.grant,
            &self.call,
        )
    }
}

/// What the command of `call`, which has outlived an earlier server, may reach today.
pub fn web_of_running_command(call: &Arc<ActiveCall>) -> Option<(WebAccess, String)> {
    let (config, ActiveCall { session, grant, .. }) = (call.hub.config(), &**call);
    let agent = config.agent(&session.agent).ok()?.for_caller(&grant.caller);
    let workspace = call
        .hub
        .services()
        .workspaces
        .current(&config, &session.agent, &grant.workspace_scope())
        .ok()?;
    let gate = gate(&config, &agent, &workspace, session, grant, call);
    let permit = gate
        .check(Right::Exec, None, None, || Ok(()), &mut |_| {
            Err(String::new())
        })
        .ok()?;
    Some((
        permit.web_of_commands()?,
        confinement::identity(&workspace.paths, grant.allows(Right::Write)),
    ))
}

fn gate<'a>(
    config: &'a Config,
    agent: &'a Agent,
    workspace: &'a Workspace,
    session: &'a SessionKey,
    grant: &'a Grant,
    call: &Arc<ActiveCall>,
) -> Gate<'a> {
    // Which skill a command serves cannot be known, so it gets the variables and hosts of all that the agent may use.
    let skills = workspace.skills.iter().filter(|skill| skill.eligible);
    let entries =
        skills.filter_map(|skill| Some((config.skills.entry(&skill.key)?, skill.has_env)));
    let mut allow_hosts = agent.allow_hosts.clone();
    for (entry, has_env) in entries.clone() {
        // A host of this machine's network is shared only with those who share the skill's variables.
        let is_open = |host: &&String| {
            has_env || !net::is_local(&format!("http://{}", host.trim_start_matches("*.")))
        };
        allow_hosts
            .0
            .extend(entry.hosts.0.iter().filter(is_open).cloned());
    }

    Gate {
        authority: config,
        grant,
        paths: &workspace.paths,
        restrictions: agent.restrictions(),
        network: &agent.network,
        allow_hosts,
        allow_commands: &agent.allow_commands,
        agent_id: &session.agent,
        approver: Arc::clone(call) as _,
        zone: config.zone_name(grant.caller.person()),
        has_proxy: exec::proxy().is_some(),

        environment: entries
            .filter(|(_, has_env)| *has_env)
            .flat_map(|(entry, _)| &entry.env)
            .collect(),
    }
}
