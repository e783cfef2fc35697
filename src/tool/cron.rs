//! `cron`: jobs that report to the conversation that made them, with that conversation's rights.

use super::arguments::Arguments;
use super::{Context, Fault, Outcome, fault};
use crate::config::ExecMode;
use crate::jobs::schedule::When;
use crate::jobs::{Job, Task};
use crate::{clock, text};

const HINT: &str = "Correct the arguments and retry.";

pub enum Order {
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

impl Order {
    pub fn from_arguments(arguments: Arguments) -> Result<Order, Fault> {
        let get = |name| arguments.optional(&[name]);
        Ok(match get("action").as_deref().unwrap_or("add") {
            "add" | "create" => Order::Add {
                when: When {
                    at: get("at"),
                    every: get("every"),
                    cron: get("cron"),
                },
                message: arguments.required(&["message", "text"])?,
                check: get("check"),
            },
            "list" => Order::List,
            "remove" | "delete" => Order::Remove {
                id: arguments.required(&["id", "jobId"])?,
            },
            _ => return Err(fault("`action` must be add, list or remove", HINT)),
        })
    }
}

pub fn run(context: &Context, order: Order) -> Result<Outcome, Fault> {
    let Context {
        config,
        session,
        settings,
        agent,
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
        Order::Add {
            when,
            message,
            check,
        } => {
            // The gate judges the check again each time that it runs.
            let may_exec = context.rights().exec
                && agent.exec != ExecMode::Off
                && !agent.deny_tools.contains(&"exec".into());
            if check.is_some() && !may_exec {
                return Err(fault(
                    "this conversation may not run commands",
                    "Leave out `check`.",
                ));
            }
            let (to, made_in) = (settings.chat.clone(), Some(session.clone()));
            let task = Task {
                message,
                agent: session.agent.clone(),
                to,
                check,
                made_in,
                group: settings.group,
            };
            jobs.add(config, &when, task)
                .map(|job| format!("Added {}", describe(&job)))
        }
        Order::List => jobs.book().map(|book| {
            let own = book
                .jobs
                .iter()
                .filter(|job| job.task.made_in.as_ref() == Some(session) && job.next_at.is_some());
            Some(own.map(describe).collect::<Vec<_>>().join("\n"))
                .filter(|list| !list.is_empty())
                .unwrap_or("No jobs.".into())
        }),
        Order::Remove { id } => jobs
            .remove(&id, Some(session))
            .map(|()| format!("Removed {id}.")),
    };
    let said = said.map_err(|error| fault(error.message, HINT))?;
    Ok(context.say(&said, text::preview(&said, 100)))
}
