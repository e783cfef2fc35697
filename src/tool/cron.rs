//! `cron`: jobs that report to the conversation that made them, with that conversation's rights.

use serde_json::json;

use super::arguments::Arguments;
use super::context::Context;
use super::exec;
use super::gate::Action;
use super::outcome::{Fault, Outcome, Prospect, fault};
use super::seam::Tool;
use crate::base::address::Target;
use crate::base::error::Code;
use crate::base::{clock, text};
use crate::config::Strings;
use crate::confine::grant::Right;
use crate::jobs::schedule::When;
use crate::jobs::{Job, Task};

pub const TOOL: Tool = Tool {
    name: "cron",
    about: |_| {
        "Reminders and recurring tasks. To add, give message and one of at (20m, 18:30), \
         every (2h), cron. check: a command; run only if it prints."
            .into()
    },
    schema: concat!(
        r#"{"type":"object","properties":{"#,
        r#""action":{"type":"string","enum":["add","list","remove"]},"#,
        r#""message":{"type":"string"},"at":{"type":"string"},"every":{"type":"string"},"#,
        r#""cron":{"type":"string"},"check":{"type":"string"},"id":{"type":"string"}},"#,
        r#""required":["action"]}"#,
    ),
    unlisted: || {
        json!({"required": [], "properties": {
            "action": {"enum": ["add", "list", "remove", "create", "delete"]},
            "message": {"aka": ["text"]}, "id": {"aka": ["jobId"]}, "to": {"type": "string"},
        }})
    },
    needs: Right::Cron,
    parse,
};

const HINT: &str = "Correct the arguments and retry.";

enum JobChange {
    Add {
        when: When,
        message: String,
        check: Option<String>,
    },
    List,
    Remove {
        id: String,
    },
}

fn parse(arguments: Arguments, context: &Context) -> Result<Action, Fault> {
    let mut given: Strings = arguments.read()?;
    given.retain(|_, value| !value.trim().is_empty());
    let mut take = |name: &str| given.remove(name).map(|value| value.trim().to_owned());
    let required = |value: Option<String>, name| {
        value.ok_or_else(|| fault(format!("`{name}` must be given"), HINT))
    };
    let action = take("action").unwrap_or("add".into());
    let change = match action.as_str() {
        "list" => JobChange::List,
        "remove" | "delete" => JobChange::Remove {
            id: required(take("id"), "id")?,
        },
        _ => {
            if take("to").is_some_and(|to| Target::try_from(to).ok().as_ref() != context.chat) {
                let hint = "Nothing was added. Leave out `to`, or tell the user to run `peacrab jobs add --to`.";
                return Err(fault(
                    "`to` cannot be another chat: a job reports to the conversation that made it",
                    hint,
                ));
            }
            let when = When {
                at: take("at"),
                every: take("every"),
                cron: take("cron"),
            };
            JobChange::Add {
                when,
                message: required(take("message"), "message")?,
                check: take("check"),
            }
        }
    };
    if let Some(unused) = given.keys().next() {
        return Err(fault(
            format!("`{unused}` does not go with the action {action}"),
            "Nothing was done. Leave it out.",
        ));
    }
    Ok(Action::new(move |context| run(context, change)))
}

fn run(context: &Context, change: JobChange) -> Result<Outcome, Fault> {
    let Context {
        config,
        session,
        grant,
        agent,
        chat,
        ..
    } = *context;
    let jobs = &context.toolbox.jobs;
    let describe = |job: &Job| {
        let next = job
            .next_at
            .map_or("done".into(), |at| clock::readable(at, config.zone()));
        format!(
            "{} ({}, next {next}): {}",
            job.id,
            job.schedule.describe(),
            text::preview(&job.task.message, 200)
        )
    };
    let is_own = |job: &Job| {
        job.task.made_in.as_ref() == Some(session)
            && grant.caller.may_manage(&job.task.grant.caller)
    };
    let said = match change {
        JobChange::Add {
            when,
            message,
            check,
        } => {
            // The gate judges the check again each time that it runs.
            if check.is_some() && !exec::TOOL.is_open(grant, agent) {
                return Err(fault(
                    "this conversation may not run commands",
                    "Leave out `check`.",
                )
                .with(Prospect::Barred));
            }
            let (to, made_in) = (chat.cloned(), Some(session.clone()));
            let task = Task {
                message,
                agent: session.agent.clone(),
                to,
                check,
                made_in,
                grant: grant.clone(),
            };
            jobs.add(config, &when, task)
                .map(|job| format!("Added {}", describe(&job)))
        }
        JobChange::List => jobs.book(config).map(|book| {
            let own = book
                .jobs
                .iter()
                .filter(|job| is_own(job) && job.next_at.is_some());
            let lines: Vec<_> = own.map(describe).collect();
            if lines.is_empty() {
                "No jobs.".into()
            } else {
                lines.join("\n")
            }
        }),
        JobChange::Remove { id } => jobs
            .remove(config, &id, is_own)
            .map(|()| format!("Removed {id}.")),
    };
    let said = said.map_err(|error| match error.code {
        Code::StorageFull | Code::Busy => {
            fault(error.message, "Retry later.").with(Prospect::Later)
        }
        _ => fault(error.message, HINT),
    })?;
    Ok(context.say(&said, text::preview(&said, 100)))
}
