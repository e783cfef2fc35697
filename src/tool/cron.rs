//! `cron`: jobs that report to the conversation that made them, with that conversation's rights.

use super::arguments::Arguments;
use super::context::Context;
use super::exec;
use super::gate::Action;
use super::outcome::{Fault, Outcome, fault};
use super::seam::Tool;
use crate::base::{clock, text};
use crate::confine::grant::Right;
use crate::jobs::schedule::When;
use crate::jobs::{Job, Task};

const HINT: &str = "Correct the arguments and retry.";

pub const TOOL: Tool = Tool {
    name: "cron",
    about: "Reminders and recurring tasks. To add, give message and one of at (20m, 18:30), \
        every (2h), cron. check: a command; run only if it prints.",
    schema: concat!(
        r#"{"type":"object","properties":{"#,
        r#""action":{"type":"string","enum":["add","list","remove"]},"#,
        r#""message":{"type":"string"},"at":{"type":"string"},"every":{"type":"string"},"#,
        r#""cron":{"type":"string"},"check":{"type":"string"},"id":{"type":"string"}},"#,
        r#""required":["action"]}"#,
    ),
    needs: Right::Cron,
    parse,
};

fn parse(arguments: Arguments, _: &Context) -> Result<Action, Fault> {
    let order = JobChange::from_arguments(arguments)?;
    Ok(Action::new(move |context| run(context, order)))
}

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

impl JobChange {
    fn from_arguments(arguments: Arguments) -> Result<JobChange, Fault> {
        let get = |name| arguments.optional(&[name]);
        Ok(match get("action").as_deref().unwrap_or("add") {
            "add" | "create" => JobChange::Add {
                when: When {
                    at: get("at"),
                    every: get("every"),
                    cron: get("cron"),
                },
                message: arguments.required(&["message", "text"])?,
                check: get("check"),
            },
            "list" => JobChange::List,
            "remove" | "delete" => JobChange::Remove {
                id: arguments.required(&["id", "jobId"])?,
            },
            _ => return Err(fault("`action` must be add, list or remove", HINT)),
        })
    }
}

fn run(context: &Context, order: JobChange) -> Result<Outcome, Fault> {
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
    let said = match order {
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
                ));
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
        JobChange::List => jobs.book().map(|book| {
            let own = book
                .jobs
                .iter()
                .filter(|job| job.task.made_in.as_ref() == Some(session) && job.next_at.is_some());
            Some(own.map(describe).collect::<Vec<_>>().join("\n"))
                .filter(|list| !list.is_empty())
                .unwrap_or("No jobs.".into())
        }),
        JobChange::Remove { id } => jobs
            .remove(&id, Some(session))
            .map(|()| format!("Removed {id}.")),
    };
    let said = said.map_err(|error| fault(error.message, HINT))?;
    Ok(context.say(&said, text::preview(&said, 100)))
}
