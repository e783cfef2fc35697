//! Running a command, and adopting it or what it leaves.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::time::Duration;

use peacrab::agent::tool::{
    Context, Execution, Outcome, Script, ToolError, forbidden, not_started,
};
use peacrab::base::{Digest, Error};
use peacrab::limits::FOREVER;
use peacrab::queue::ReplyTo;
use peacrab::sandbox::{ChildExit, ExitReport, Network, PathLock, PathUse, Permit, Right, Sandbox};
use serde_json::json;

use super::limits::ProcessLimits;
use super::table::Processes;
use super::{Adoptable, Adoption};

const ONLY_IN_FOREGROUND: &str =
    "in this conversation a command's changes are kept only when it ends with its call";

struct Launched<'a> {
    context: &'a Context<'a>,
    reply_to: &'a ReplyTo,
    script: &'a Script,
    is_confined: bool,
    running: Option<Adoptable>,
    paths: PathUse,
}

pub fn run(
    context: &Context,
    permit: &Permit,
    reply_to: &ReplyTo,
    script: &Script,
) -> Result<Outcome, ToolError> {
    if script.yields_after.is_some() {
        context
            .hub
            .state::<Processes>()
            .check_room(reply_to, ProcessLimits::of(context.config))?;
    }
    let (mut execution, command) = Execution::prepare(context, permit, script)?;
    let is_filtered = execution
        .surroundings
        .sandbox
        .as_ref()
        .is_some_and(Sandbox::has_filtered_workspace);
    if script.yields_after.is_some() && is_filtered {
        return Err(forbidden(format!(
            "nothing can run in the background, since {ONLY_IN_FOREGROUND}"
        )));
    }
    let mut running = Adoptable::start(command, script.has_terminal, script.yields_after.is_some())
        .map_err(not_started)?;
    // `execution` keeps the time limit.
    let wait = script
        .yields_after
        .filter(|wait| *wait < script.timeout)
        .unwrap_or(FOREVER);
    let exit = match wait {
        Duration::ZERO => ChildExit::TimedOut,
        _ => running
            .follow(wait, context.cancel, &mut |bytes| execution.take(bytes))
            .map_err(not_started)?,
    };
    let report = running.handle.report;
    let mut launch = Launched {
        context,
        reply_to,
        script,
        is_confined: execution.surroundings.sandbox.is_some(),
        running: Some(running),
        paths: execution.surroundings.lock.paths(),
    };
    let note = match (exit, report) {
        (ChildExit::TimedOut, _) => {
            let id = launch.adopt(script.timeout - wait)?;
            let note = format!(
                "Running in the background as process {id}. It has not finished. {}",
                launch.when_reported()
            );
            let content = execution.output.finish(&note);
            return Ok(Outcome::ok(content, format!("running as {id}")));
        }
        (ChildExit::Code(_), Some(report)) => launch.handle_leftovers(report, is_filtered),
        _ => None,
    };
    drop(launch);
    Ok(execution.finish(exit, note))
}

impl Launched<'_> {
    fn adopt(&mut self, time_limit: Duration) -> Result<String, Error> {
        let adoption = Adoption {
            command: &self.script.text,
            reply_to: self.reply_to,
            is_confined: self.is_confined,
            takes_input: self.script.yields_after.is_some() || self.script.has_terminal,
            reach: reach(self.context),
            lock: PathLock::resume(self.paths.clone()),
            time_limit,
        };
        let Context { hub, config, .. } = self.context;
        Ok(hub
            .state::<Processes>()
            .adopt(&mut self.running, adoption, ProcessLimits::of(config))?
            .id
            .clone())
    }

    fn when_reported(&self) -> &'static str {
        if self.context.hub.queue.is_serving() {
            "You will be told when it ends; do not wait for it."
        } else {
            "Its end is reported only once `peacrab serve` runs."
        }
    }

    /// Deals with what a command has left running, and says how.
    fn handle_leftovers(&mut self, report: ExitReport, is_filtered: bool) -> Option<String> {
        if report.in_session + report.daemons == 0 {
            let code = report.orphans_code;
            return (code != 0).then(|| {
                format!(
                    "What it started in the background has failed at once, with exit code {code}."
                )
            });
        }
        // What the owner has allowed outside the sandbox may be a service, which no limit of ours must stop.
        let time_limit = if self.is_confined {
            ProcessLimits::of(self.context.config).time
        } else {
            FOREVER
        };
        let problem = if is_filtered {
            ONLY_IN_FOREGROUND.to_owned()
        } else if !self.is_confined && report.in_session == 0 {
            "it is a daemon".to_owned()
        } else {
            match self.adopt(time_limit) {
                Ok(id) => {
                    return Some(format!(
                        "It left something running, which is now process {id}. {}",
                        self.when_reported()
                    ));
                }
                Err(error) => error.message,
            }
        };
        Some(match self.running.take_if(|_| !self.is_confined) {
            Some(running) => {
                self.context.hub.state::<Processes>().abandon(running);
                format!("What it left running goes on, and is not followed: {problem}.")
            }
            None => format!("What it left running was killed: {problem}."),
        })
    }
}

/// A digest of what a confined command of this run can reach.
pub fn reach(context: &Context) -> String {
    #[expect(clippy::disallowed_fields, reason = "the paths are only hashed")]
    let (shared, write_dirs, hidden) = context.workspace.paths.extent();
    let may_write = context.grant.allows(Right::Write);
    // What it can reach without a question, which input could make it use.
    let is_open = match &context.agent.network {
        Network::Open => json!(true),
        Network::Off => json!(false),
        Network::Ask => json!(context.agent.allow_hosts.0),
        Network::Hosts(hosts) => json!({"only": hosts.0}),
    };
    let parts = (
        may_write,
        is_open,
        context.folder(),
        shared,
        write_dirs,
        hidden,
        &context.agent.read_dirs,
    );
    Digest::of(serde_json::to_vec(&parts).unwrap_or_default()).hex(8)
}
