//! A job's check: the command whose output decides whether the model is asked.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::sync::Arc;

use peacrab::agent::tool::{Context, Outcome, Script, exec};
use peacrab::agent::{ActiveCall, Hub, Plan, Run, calls};
use peacrab::base::{Call, Cancel, Halt, Notice, Result, SessionKey, invalid, mask};
use peacrab::config::Config;
use peacrab::queue::Quote;
use serde_json::json;

use super::book::Jobs;
use super::source::Check;
use super::{CheckResult, Job, check_output};

/// Returns what to add to the job's message, or `None` if the model need not be asked.
pub fn run(run: &mut Run, plan: &Plan, id: &str, check: &Check) -> Result<Option<String>, Halt> {
    let jobs = run.hub.state::<Jobs>();
    let book = jobs.book(run.config)?;
    let job = book.jobs.iter().find(|job| job.id == id);
    let Some(outcome) = execute(run, plan, job, check)? else {
        return Ok(None);
    };
    run.cancel.check()?;
    let output = check_output::output(&outcome);
    let last = job.and_then(|job| job.found.as_ref());
    // A run that goes on after a restart finds what it has noted itself.
    let is_new = last.map_or(!output.is_empty(), |last| {
        last.output != output || (last.run_id == run.id && last.is_new)
    });
    let on_change = job.is_some_and(|job| job.task.on_change);
    let is_due = if on_change {
        is_new
    } else {
        !output.is_empty()
    };
    if is_due || is_new {
        let found = CheckResult {
            run_id: run.id.to_owned(),
            output: output.clone(),
            is_new,
        };
        jobs.update(run.config, id, |job| job.found = Some(found))?;
    }
    if !is_due {
        let found = if on_change { "no change" } else { "nothing" };
        run.events.notice(
            Notice::Warning,
            format!("The check found {found}, so no model was called."),
        );
        return Ok(None);
    }
    let part = |title: &str, output: &str| {
        let text = if output.is_empty() {
            "(nothing)"
        } else {
            output
        };
        let quote = Quote {
            source: title.into(),
            text: text.into(),
        };
        format!("\n\n{}", quote.marked())
    };
    let before = last.filter(|last| on_change && last.output != output);
    let before = before.map_or(String::new(), |last| {
        part("Last time the check gave", &last.output)
    });
    Ok(Some(before + &part("The job's check gave", &output)))
}

/// `None` if the job, and the owner's check with it, has been removed since it fired.
fn execute(
    run: &mut Run,
    plan: &Plan,
    job: Option<&Job>,
    check: &Check,
) -> Result<Option<Outcome>, Halt> {
    let context = calls::context(
        run,
        plan,
        &Call {
            id: "check".into(),
            name: "exec".into(),
            ..Call::default()
        },
        check_output::result_bytes(run.config),
    );
    let filed = job.and_then(|job| job.task.check.as_ref());
    let as_owner = |command: &String| run_owners_check(&context, command);
    Ok(match check {
        // A model may have rewritten it since.
        Check::Filed => filed
            .filter(|_| job.is_some_and(|job| job.task.made_in.is_none()))
            .map(as_owner),
        Check::Owners(command) => job.map(|_| as_owner(command)),
        Check::Models(command) => {
            let command = filed
                .filter(|filed| mask(filed) == *command)
                .unwrap_or(command);
            let call = Call {
                id: "check".into(),
                name: "exec".into(),
                arguments: json!({"command": command}),
                ..Call::default()
            };
            Some(calls::permit_and_run(run, plan, &context, &call)?)
        }
    })
}

#[expect(
    clippy::disallowed_methods,
    reason = "the owner wrote it, and no model chose it"
)]
fn run_owners_check(context: &Context, command: &str) -> Outcome {
    let script = Script::plain(command, context.config.limits.exec_seconds.0);
    exec::action(script, true).run_as_owner(context)
}

/// Runs a check that the owner has written, as its job will. Refuses one that can never work.
pub fn try_filed(
    hub: &Arc<Hub>,
    config: &Arc<Config>,
    job: &Job,
    command: &str,
) -> Result<CheckResult> {
    #[expect(
        clippy::disallowed_methods,
        reason = "no call is running: this makes the context of one"
    )]
    let services = hub.services();
    let (task, cancel) = (&job.task, Cancel::default());
    let workspace =
        services
            .workspaces
            .current(config, &task.agent, &task.grant.workspace_scope())?;
    let session = &SessionKey::new(&task.agent, &job.session_name());
    let context = Context {
        call: Arc::new(ActiveCall::without_run(hub, session, &task.grant)),
        messages: Arc::default(),
        config,
        toolbox: &services.toolbox,
        hub,
        agent: config.agent(&task.agent)?,
        workspace: &workspace,
        session,
        grant: &task.grant,
        chat: None,
        reply_to: None,
        in_view_since: 0,
        takes_pdf: false,
        run_id: "",
        cancel: &cancel,
        result_bytes: check_output::result_bytes(config),
    };
    let outcome = run_owners_check(&context, command);
    check_output::judge(&outcome).map_err(|problem| {
        invalid(format!(
            "Nothing was changed, since {problem}. It runs in {}.",
            config.home.display()
        ))
    })
}
