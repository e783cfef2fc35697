//! `cron`: jobs that run with the rights of the conversation that made them.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use peacrab::agent::tool::{
    Action, Arguments, Context, Effect, Outcome, Script, Tool, ToolError, exec, forbidden, stopped,
    tool_error,
};
use peacrab::base::{Call, Code, Result, Target, clock, mask, text};
use peacrab::sandbox::{Grant, Right};
use serde_json::{Map, Value, json};

use super::book::Jobs;
use super::{CheckResult, Job, JobChanges, JobSummary, check_output, consent, wording};
use crate::ext::jobs::{self};
use crate::ext::people::HasDirectory;

pub const TOOL: Tool = Tool {
    name: "cron",
    about: |_| {
        "Reminders (text) and tasks (message). Give at (20m, 18:30), every (2h) or cron. \
         check: a command; run only if it prints (onChange: differs)."
            .into()
    },
    schema: concat!(
        r#"{"type":"object","properties":{"#,
        r#""action":{"type":"string","enum":["add","list","remove","update","pause","resume"]},"#,
        r#""text":{"type":"string"},"message":{"type":"string"},"at":{"type":"string"},"every":{"type":"string"},"#,
        r#""cron":{"type":"string"},"tz":{"type":"string"},"to":{"type":"string","description":"a person"},"check":{"type":"string"},"#,
        r#""onChange":{"type":"boolean"},"id":{"type":"string"}},"#,
        r#""required":["action"]}"#,
    ),
    unlisted: || {
        json!({"required": [], "properties": {
            "action": {"enum": ["add", "list", "remove", "update", "pause", "resume", "create", "delete"]},
             "id": {"aka": ["jobId"]}, "model": {"type": "string"},
            "once": {"type": "boolean"},
        }})
    },
    needs: Right::Schedule,
    effect: Effect::None,
    is_useful: |_, _, _| true,
    parse,
};

/// What a recurring job's run has in its place.
pub const OWN_JOB: Tool = Tool {
    name: "cron",
    about: |_| "Remove this recurring job, if it is not needed again.".into(),
    schema: r#"{"type":"object","properties":{"action":{"type":"string","enum":["remove"]}},"required":["action"]}"#,
    unlisted: || json!({"properties": {"id": {"type": "string", "aka": ["jobId"]}}}),
    needs: Right::EndSchedule,
    effect: Effect::None,
    is_useful: |_, _, _| true,
    parse: |arguments, context| {
        let id = Job::id_in(context.session)
            .unwrap_or(&context.session.name)
            .to_owned();
        if arguments.0["id"]
            .as_str()
            .is_some_and(|given| !given.is_empty() && given != id)
        {
            return Err(tool_error(
                "a job can remove only itself",
                "Leave out `id`.",
            ));
        }
        let job = context.hub.state::<Jobs>().find(context.config, &id).ok();
        let question = job.and_then(|job| consent::for_change(context, "remove", &job));
        Ok(Action::new(move |context| remove(context, &id, |_| true)).asking(question))
    },
};

const HINT: &str = "Correct the arguments and retry.";

fn parse(arguments: Arguments, context: &Context) -> Result<Action, ToolError> {
    let mut given: Map<String, Value> = arguments.read()?;
    // In an update, an empty one of these removes it.
    let is_update = given.get("action").is_some_and(|action| action == "update");
    given.retain(|name, value| {
        let is_removal = is_update && ["check", "tz", "model"].contains(&name.as_str());
        !value.is_null()
            && (is_removal || value.as_str().is_none_or(|text| !text.trim().is_empty()))
    });
    let mut take = |name: &str| Some(given.remove(name)?.as_str()?.trim().to_owned());
    let missing = |name: &str| tool_error(format!("`{name}` must be given"), HINT);
    let action = take("action").unwrap_or("add".into());
    let id = match action.as_str() {
        "add" | "create" | "list" => None,
        _ => Some(take("id").ok_or_else(|| missing("id"))?),
    };
    let sets_terms = matches!(action.as_str(), "add" | "create" | "update");
    let to = if sets_terms { take("to") } else { None };
    let is_unused =
        |(name, value): &(&String, &Value)| (!sets_terms && **value != false) || *name == "id";
    if let Some((unused, _)) = given.iter().find(is_unused) {
        return Err(tool_error(
            format!("`{unused}` does not go with the action {action}"),
            "Nothing was done. Leave it out.",
        ));
    }
    let terms = match (action.as_str(), id.clone()) {
        ("list", _) => return Ok(Action::new(list)),
        ("remove" | "delete", Some(id)) => {
            let job = context.hub.state::<Jobs>().find(context.config, &id).ok();
            let question = job
                .filter(|job| is_open(context, job))
                .and_then(|job| consent::for_change(context, "remove", &job));
            let action =
                Action::new(move |context| remove(context, &id, |job| is_open(context, job)));
            return Ok(action.asking(question));
        }
        ("pause" | "resume", _) => JobChanges {
            paused: Some(action == "pause"),
            ..JobChanges::default()
        },
        (_, None) if !given.contains_key("message") && !given.contains_key("text") => {
            return Err(missing("message"));
        }
        _ => JobChanges {
            to: to.map(|to| target(context, &to)).transpose()?,
            ..Arguments(given.into()).read()?
        },
    };
    if terms == JobChanges::default() {
        return Err(tool_error(
            "there is nothing to change",
            "Give the new message, time or check.",
        ));
    }
    if terms.model.is_some() && !context.grant.caller.may_choose_model() {
        return Err(forbidden("only an owner can choose the model"));
    }
    plan(context, id, terms)
}

fn target(context: &Context, written: &str) -> Result<Target, ToolError> {
    let (config, own) = (context.config, context.chat);
    let place = |target: &Target| config.directory().reach(target).ok();
    let is_own = |target: &Target| {
        own.is_some_and(|own| {
            own == target || (place(own).is_some() && place(own) == place(target))
        })
    };
    match (
        Target::try_from(written.to_owned()),
        config.directory().known_target(written),
        own,
    ) {
        (Ok(target), _, Some(own)) | (_, Ok(target), Some(own)) if is_own(&target) => {
            Ok(own.clone())
        }
        (_, known, _) if context.grant.allows(Right::Message) => Ok(known?),
        _ => Err(tool_error(
            "`to` cannot be another chat: this conversation's jobs report to it",
            "Nothing was added. Leave out `to`, or tell the user to run `peacrab jobs add --to`.",
        )),
    }
}

fn is_open(context: &Context, job: &Job) -> bool {
    context.grant.oversees()
        || (job.task.made_in.as_ref() == Some(context.session)
            && context.grant.may_manage(&job.task.grant))
}

/// A job that a model has reworded can do no more than its conversation, and a check that a model
/// has written passes the gate each time.
fn amend(context: &Context, terms: &JobChanges, job: &mut Job) -> Result<()> {
    if !is_open(context, job) {
        return Err(jobs::missing(&job.id));
    }
    let task = &mut job.task;
    let only_pausing = JobChanges {
        paused: terms.paused,
        ..JobChanges::default()
    };
    if terms.run.is_some() || (task.run.is_some() && *terms != only_pausing) {
        return Err(Code::Forbidden.error(
            "Only the owner can add or change a job that runs a command, with `peacrab jobs` or on the web page.",
        ));
    }
    // A time is meant where the speaker is, whoever made the job.
    let zone = |grant: &Grant| context.config.zone_name(grant.caller.person());
    if terms.has_time() && task.tz.is_none() && zone(context.grant) != zone(&task.grant) {
        task.tz = zone(context.grant);
    }
    task.is_reworded |= task.made_in.is_none() && terms.words().is_some();
    if terms.words().is_some() || terms.check.is_some() || terms.to.is_some() {
        task.grant = task.grant.clone().edited_by(context.grant);
    }
    if terms.new_check().is_some() {
        task.made_in.get_or_insert(context.session.clone());
    }
    if let Some(to) = &terms.to {
        task.from = (Some(to) != context.chat)
            .then(|| context.config.title(&context.grant.caller, context.session));
    }
    terms.apply(job, context.config)
}

/// Without an `id`, the job is new.
fn plan(context: &Context, id: Option<String>, terms: JobChanges) -> Result<Action, ToolError> {
    let Context {
        config,
        session,
        grant,
        ..
    } = *context;
    let mut draft = match &id {
        Some(id) => context.hub.state::<Jobs>().find(config, id)?,
        None => Job::blank(
            &session.agent,
            context.chat.cloned(),
            Some(session.clone()),
            grant.clone(),
        ),
    };
    amend(context, &terms, &mut draft)?;
    let question = match &id {
        Some(_) => consent::for_change(context, "change", &draft),
        None => consent::for_new(context, &mut draft),
    };
    let Some(command) = terms.new_check().map(str::to_owned) else {
        return Ok(
            Action::new(move |context| store(context, id, draft, &terms, None)).asking(question),
        );
    };
    if !exec::TOOL.is_open(grant, context.agent) {
        return Err(forbidden(
            "this conversation may not run commands, so a job of its can have no check",
        ));
    }
    // Its first output would otherwise show one person's files to another.
    if draft.task.grant.workspace_scope().kind != grant.workspace_scope().kind
        && draft.task.grant.caller.non_owner().is_some()
    {
        return Err(forbidden(
            "only the person who made that job can change its check",
        ));
    }
    let action = Action::new(move |context| {
        let found = try_check(context, &command)?;
        store(context, id, draft, &terms, found)
    });
    Ok(action.asking(question))
}

/// `None` if it would need the owner's approval, which is asked for only when the job fires.
fn try_check(context: &Context, command: &str) -> Result<Option<CheckResult>, ToolError> {
    let call = Call {
        name: "exec".into(),
        arguments: json!({"command": command}),
        ..Call::default()
    };
    let context = Context {
        reply_to: None,
        result_bytes: check_output::result_bytes(context.config),
        ..context.clone()
    };
    let action = exec::action(
        Script::plain(command, context.config.limits.exec_seconds.0),
        false,
    );
    let mut needs_approval = false;
    #[expect(
        clippy::disallowed_methods,
        reason = "a check is a call of its own; this approves nothing"
    )]
    let permitted = action.authorize(&call, Right::Exec, &context, &mut |_| {
        needs_approval = true;
        Err(String::new())
    });
    if needs_approval {
        return Ok(None);
    }
    let outcome = permitted?.run();
    context.cancel.check().map_err(|_| stopped())?;
    check_output::judge(&outcome)
        .map(Some)
        .map_err(|problem| tool_error(problem, "No job was added or changed. Correct the check."))
}

fn store(
    context: &Context,
    id: Option<String>,
    draft: Job,
    terms: &JobChanges,
    found: Option<CheckResult>,
) -> Result<Outcome, ToolError> {
    let (config, jobs) = (context.config, context.hub.state::<Jobs>());
    let tried = match found.as_ref().map(|found| found.output.as_str()) {
        None if terms.new_check().is_none() => String::new(),
        None => "\nIts check was not tried, since it needs the owner's approval each time.".into(),
        Some("") => "\nIts check prints nothing now.".into(),
        Some(output) => format!("\nIts check gives this now:\n{output}"),
    };
    let (verb, job) = match id {
        None => ("Added", jobs.add(config, Job { found, ..draft })?),
        Some(id) => {
            let edit = |job: &mut Job| {
                amend(context, terms, job).map(|()| job.found = found.or(job.found.take()))
            };
            ("Changed", jobs.change(config, &id, edit)?)
        }
    };
    let said = format!("{verb} {}", describe(context, &job));
    let next = job
        .next_at
        .filter(|_| !job.paused)
        .map_or(String::new(), |at| {
            let words = wording::in_words(at, clock::now(), &job.zone(config));
            format!("\nIt is next due {words}.")
        });
    let said = format!("{said}{next}{tried}");
    Ok(reported(context, &said, verb, &job))
}

/// The model is told `said`, and people what has become of the job.
fn reported(context: &Context, said: &str, verb: &str, job: &Job) -> Outcome {
    let summary = JobSummary::of(job, context.config);
    let mut outcome = context.say(said, format!("{verb} {summary}"));
    outcome.details.data = json!([summary]);
    outcome
}

pub fn describe(context: &Context, job: &Job) -> String {
    let task = &job.task;
    if task.is_outside_text {
        context.call.note_outside_text();
    }
    let mut facts = vec![job.schedule.describe()];
    facts.push(match job.next_at {
        _ if job.paused => "paused".into(),
        Some(at) => format!("next {}", clock::readable(at, &job.zone(context.config))),
        None => "next done".into(),
    });
    facts.extend(task.tz.clone());
    facts.extend(
        task.to
            .as_ref()
            .filter(|to| Some(*to) != context.chat)
            .map(|to| format!("to {to}")),
    );
    facts.extend(
        task.check
            .as_ref()
            .map(|check| format!("check `{}`", text::preview(&mask(check), 100))),
    );
    facts.extend(
        job.last
            .as_ref()
            .map(|last| format!("last time: {}", last.outcome)),
    );
    format!(
        "{} ({}): {}",
        job.id,
        facts.join(", "),
        text::preview(&task.shown(), 200)
    )
}

fn list(context: &Context) -> Result<Outcome, ToolError> {
    let book = context.hub.state::<Jobs>().book(context.config)?;
    let open = book
        .jobs
        .iter()
        .filter(|job| is_open(context, job) && job.next_at.is_some());
    let summaries = open.clone().map(|job| JobSummary::of(job, context.config));
    let lines: Vec<_> = open.map(|job| describe(context, job)).collect();
    let said = if lines.is_empty() {
        "No jobs.".into()
    } else {
        lines.join("\n")
    };
    let mut outcome = context.say(&said, text::preview(&said, 100));
    outcome.details.data = json!(summaries.collect::<Vec<_>>());
    Ok(outcome)
}

fn remove(
    context: &Context,
    id: &str,
    allowed: impl Fn(&Job) -> bool,
) -> Result<Outcome, ToolError> {
    let jobs = context.hub.state::<Jobs>();
    let job = jobs.find(context.config, id)?;
    jobs.remove(context.config, id, allowed)?;
    if job.task.is_outside_text {
        context.call.note_outside_text();
    }
    Ok(reported(
        context,
        &format!("Removed {id}."),
        "Removed",
        &job,
    ))
}
