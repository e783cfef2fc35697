//! Running a command under a keeper, and adopting it or what it leaves.

use std::time::Duration;

use crate::base::error::Error;
use crate::confine::child::ChildExit;
use crate::confine::way_back::WayBack;
use crate::limits::FOREVER;
use crate::processes::{Adoption, Leash, Plumbing, Remains};
use crate::tool::context::Context;
use crate::tool::gate::Place;
use crate::tool::outcome::{Fault, Outcome, barred};
use crate::tool::shell::{self, Attempt, Script, not_started};

const NO_STAND_IN: &str =
    "in this conversation a command's changes are kept only when it ends with its call";

struct Launched<'a> {
    context: &'a Context<'a>,
    back: &'a WayBack,
    script: &'a Script,
    is_confined: bool,
    leash: Option<Leash>,
}

pub fn run(
    context: &Context,
    back: &WayBack,
    script: &Script,
    place: Place,
) -> Result<Outcome, Fault> {
    if script.yields_after.is_some() {
        context
            .toolbox
            .processes
            .check_room(back, &context.config.limits)?;
    }
    let mut command = shell::command(context, script, place);
    let plumbing = Plumbing::lay(
        &mut command,
        script.has_terminal,
        script.yields_after.is_some(),
    )
    .map_err(not_started)?;
    let mut attempt = Attempt::confine(context, &mut command, script, place)?;
    if script.yields_after.is_some() && attempt.has_stand_in() {
        return Err(barred(format!(
            "nothing can run in the background, since {NO_STAND_IN}"
        )));
    }
    let mut leash = plumbing.start(command).map_err(not_started)?;
    let wait = script.yields_after.unwrap_or(FOREVER).min(script.timeout);
    let exit = match wait {
        Duration::ZERO => ChildExit::TimedOut,
        _ => leash
            .follow(wait, context.cancel, &mut |bytes| attempt.take(bytes))
            .map_err(not_started)?,
    };
    let remains = leash.remains;
    let mut launch = Launched {
        context,
        back,
        script,
        is_confined: place == Place::Sandbox,
        leash: Some(leash),
    };
    let note = match (exit, remains) {
        (ChildExit::TimedOut, _) if wait < script.timeout => {
            let id = launch.adopt(script.timeout - wait)?;
            let note = format!(
                "Running in the background as process {id}. It has not finished. {}",
                launch.promise()
            );
            return Ok(attempt.leave(&note, format!("running as {id}")));
        }
        (ChildExit::Code(_), Some(remains)) => launch.settle(remains, attempt.has_stand_in()),
        _ => None,
    };
    drop(launch);
    Ok(attempt.finish(exit, note))
}

impl Launched<'_> {
    fn adopt(&mut self, time_limit: Duration) -> Result<String, Error> {
        let adoption = Adoption {
            command: &self.script.text,
            back: self.back,
            is_confined: self.is_confined,
            takes_input: self.script.yields_after.is_some() || self.script.has_terminal,
            reach: self.context.reach(),
            time_limit,
        };
        let Context {
            toolbox, config, ..
        } = self.context;
        Ok(toolbox
            .processes
            .adopt(&mut self.leash, adoption, &config.limits)?
            .id
            .clone())
    }

    fn promise(&self) -> &'static str {
        if self.context.courier.is_serving() {
            "You will be told when it ends; do not wait for it."
        } else {
            "Its end is reported only once `peacrab serve` runs."
        }
    }

    /// Deals with what a command has left running, and says how.
    fn settle(&mut self, remains: Remains, has_stand_in: bool) -> Option<String> {
        if remains.in_session + remains.daemons == 0 {
            let code = remains.orphans_code;
            return (code != 0).then(|| {
                format!(
                    "What it started in the background has failed at once, with exit code {code}."
                )
            });
        }
        // What the owner has allowed outside the sandbox may be a service, which no limit of ours must stop.
        let time_limit = if self.is_confined {
            self.context.config.limits.background_seconds.0
        } else {
            FOREVER
        };
        let problem = if has_stand_in {
            NO_STAND_IN.to_owned()
        } else if !self.is_confined && remains.in_session == 0 {
            "it is a daemon".to_owned()
        } else {
            match self.adopt(time_limit) {
                Ok(id) => {
                    return Some(format!(
                        "It left something running, which is now process {id}. {}",
                        self.promise()
                    ));
                }
                Err(error) => error.message,
            }
        };
        Some(match self.leash.take_if(|_| !self.is_confined) {
            Some(leash) => {
                self.context.toolbox.processes.let_go(leash);
                format!("What it left running goes on, and is not followed: {problem}.")
            }
            None => format!("What it left running was killed: {problem}."),
        })
    }
}
