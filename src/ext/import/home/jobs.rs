//! Jobs, each with its zone, its chat, and no more rights than it had.

use peacrab::base::{Digest, Result, SessionKey, Target, clock, mask, text};
use peacrab::cli::word;
use peacrab::config::Config;
use peacrab::extension::State;
use peacrab::sandbox::{Grant, Right};
use serde::Deserialize;
use serde_json::Value;

use super::writer::Writer;
use crate::ext::import::advice;
use crate::ext::import::settings::draft::Draft;
use crate::ext::import::settings::policy::{Layer, TOOLS, ToolPolicy};
use crate::ext::import::settings::{providers, routes};
use crate::ext::import::source::job_store::{SourceJob, SourceSchedule, stored_jobs};
use crate::ext::import::source::openclaw::OpenClaw;
use crate::ext::jobs::{Job, JobChanges, Jobs, Schedule};
use crate::ext::people::HasDirectory;

/// If the imported config is not in force, jobs are paused: they would run with another config's rights.
pub fn import(
    source: &OpenClaw,
    default_agent: &str,
    is_in_force: bool,
    draft: &mut Draft,
    writer: &mut Writer,
) -> Result<()> {
    let stored = stored_jobs(source).unwrap_or_else(|error| {
        draft.report.failed("The jobs", &error.message);
        Vec::new()
    });
    let (store, mut built_in) = (Jobs::new(&writer.home), Vec::new());
    for stored in &stored {
        let name = stored["name"]
            .as_str()
            .or(stored["id"].as_str())
            .unwrap_or("");
        let name = text::preview(&mask(name), 60);
        let what = format!("The job \"{name}\"");
        let Ok(theirs) = SourceJob::deserialize(stored) else {
            draft
                .report
                .left(&what, "it has a form that is not known here");
            continue;
        };
        if theirs.is_built_in() {
            built_in.push(name);
            continue;
        }
        // The id is derived from the original's, so that no job is imported twice.
        let id = Digest::of(if theirs.id.is_empty() {
            &name
        } else {
            &theirs.id
        })
        .hex(4);
        let key = format!("job {id}");
        if writer.record.contains_key(&key) || store.find(&draft.config, &id).is_ok() {
            writer.record.entry(key).or_insert(clock::now());
            draft
                .report
                .left(&what, &format!("it came over before, as {id}"));
            continue;
        }
        let mut job = match convert(source, &theirs, &what, default_agent, draft) {
            Ok(job) => Job { id, ..job },
            Err(why) => {
                draft.report.left(&what, &why);
                continue;
            }
        };
        job.paused |= source.get("cron.enabled").is_off();
        if !is_in_force && !job.paused {
            job.paused = true;
            draft.report.next("The jobs are paused. Once config.json has their agents and chats, `peacrab jobs resume ID` starts each.");
        }
        let line = format!("{what}, as {}", describe(&job));
        advice::check_text(&what, &job.task.message, &mut draft.report);
        if !writer.is_dry
            && let Err(error) = store.add(&draft.config, job)
        {
            draft.report.failed(&what, &error.message);
            continue;
        }
        writer.record.insert(key, clock::now());
        draft.report.brought(&line);
    }
    draft
        .report
        .left_all("Jobs", &built_in, "OpenClaw made them for itself");
    writer.save()
}

fn describe(job: &Job) -> String {
    let zone = job
        .task
        .tz
        .as_ref()
        .map_or(String::new(), |zone| format!(" in {zone}"));
    let to = job
        .task
        .to
        .as_ref()
        .map_or("the log".into(), ToString::to_string);
    let paused = if job.paused { ", paused" } else { "" };
    format!(
        "{}: {}{zone}, to {to}{paused}",
        job.id,
        job.schedule.describe()
    )
}

fn convert(
    source: &OpenClaw,
    theirs: &SourceJob,
    what: &str,
    default_agent: &str,
    draft: &mut Draft,
) -> Result<Job, String> {
    let (payload, config, report) = (&theirs.payload, &draft.config, &mut draft.report);
    let kind = payload
        .kind
        .as_deref()
        .unwrap_or("agentTurn")
        .to_lowercase();
    if !["agentturn", "systemevent"].contains(&kind.as_str()) || theirs.trigger.is_some() {
        return Err(
            "it runs a command or a script. `peacrab jobs add --check` does that here".into(),
        );
    }
    let agent = theirs
        .agent_id
        .as_deref()
        .unwrap_or(default_agent)
        .to_lowercase();
    let grant = grant(config, &agent, payload.tools_allow.clone())?;
    let mut terms = timing(&theirs.schedule)?;
    terms.message = theirs.words().cloned();
    let to = target(theirs, &agent, config);
    terms.paused = Some(theirs.enabled == Some(false) || to.is_err());
    let model = payload
        .model
        .as_ref()
        .map(|name| providers::model_name(source, name, config));
    terms.model = model.clone().and_then(Result::ok);
    let mut job = Job::blank(&agent, to.clone().unwrap_or(None), None, grant);
    terms
        .apply(&mut job, config)
        .map_err(|error| error.message)?;
    // A model may have written it there, so no address in it counts as a person's choice.
    job.task.is_reworded = true;
    if let (Schedule::EveryMs(_), Some(anchor)) = (&job.schedule, theirs.schedule.anchor_ms) {
        let now = clock::now();
        job.next_at = job.schedule.next(anchor.max(0), now, config.zone());
    }
    if let Err(why) = to {
        report.note(&format!(
            "{what} is paused, since {why}. `peacrab jobs update ID --to TARGET` gives it another."
        ));
    }
    if let Some(Err(why)) = model {
        report.note(&format!(
            "{what} uses its agent's model in place of its own: {why}"
        ));
    }
    if terms.cron.is_some() && terms.tz.is_none() && config.time_zone.is_some() {
        report.note(&format!(
            "{what} has no zone. It follows `timeZone` here, and followed the machine's there."
        ));
    }
    Ok(job)
}

fn timing(schedule: &SourceSchedule) -> Result<JobChanges, String> {
    let mut terms = JobChanges {
        tz: schedule.tz.clone(),
        ..JobChanges::default()
    };
    let kind = schedule.kind.as_deref().map(str::to_lowercase);
    let may_be = |wanted: &str| kind.as_ref().is_none_or(|kind| kind == wanted);
    if let Some(expression) = schedule.expr.as_ref().filter(|_| may_be("cron")) {
        let mut fields: Vec<&str> = expression.split_whitespace().collect();
        // The first of six fields is the second. A fixed second does not matter, and is dropped.
        if fields.len() == 6 && fields.remove(0).parse::<u8>().is_err() {
            return Err("it runs several times a minute. Add it with `--every`".into());
        }
        terms.cron = Some(fields.join(" "));
    } else if let Some(millis) = schedule.every_ms.filter(|_| may_be("every")) {
        terms.every = Some(format!("{millis}ms"));
    } else if !schedule.at.is_null() && may_be("at") {
        let at = word(&schedule.at);
        // Without an offset it is UTC to OpenClaw.
        let in_utc = || {
            at.parse::<jiff::civil::DateTime>()
                .ok()
                .map(|time| format!("{time}Z"))
        };
        terms.at = match (at.parse::<i64>(), at.parse::<jiff::Timestamp>()) {
            (Ok(millis), _) => Some(clock::iso(millis)),
            (_, Ok(_)) => Some(at.clone()),
            _ => in_utc().or(Some(at.clone())),
        };
    } else {
        return Err("it has no time, interval or cron expression".into());
    }
    Ok(terms)
}

/// A right is kept only if the job had every tool that the right gives to its agent.
fn grant(config: &Config, agent: &str, allowed: Option<Vec<String>>) -> Result<Grant, String> {
    let agent = config.agent(agent).map_err(|error| error.message)?;
    let mut grant = config.owners_grant(agent).map_err(|error| error.message)?;
    let policy = ToolPolicy(Vec::from_iter(allowed.map(Layer::allowing)));
    for (tool, right, _) in TOOLS {
        if !policy.allows(tool) && !agent.deny_tools.iter().any(|denied| denied == tool) {
            grant = grant.without(right);
        }
    }
    if !policy.allows_mcp_tool("any__\0") {
        grant = grant.without(Right::ExternalTools);
    }
    Ok(grant)
}

/// `None` is the log. An error says where it went that cannot be reached from here.
fn target(job: &SourceJob, agent: &str, config: &Config) -> Result<Option<Target>, String> {
    let delivery = job.delivery.as_ref().unwrap_or(&job.payload);
    // OpenClaw posts such a job in the main conversation, whatever its `delivery` is.
    let is_spoken = job.payload.text.is_some() && job.payload.message.is_none();
    match delivery.mode.as_deref() {
        Some("webhook") => return Err("it reported to a webhook".into()),
        Some("none") if !is_spoken => return Ok(None),
        None if delivery.deliver == Some(false) => return Ok(None),
        _ => {}
    }
    let channel = delivery
        .channel
        .as_deref()
        .or(job.channel.as_deref())
        .filter(|name| *name != "last");
    let to = [&delivery.to, &job.to]
        .into_iter()
        .find(|to| !to.is_null())
        .map(word);
    let unreachable = |channel: &str, location: &str| match config
        .directory()
        .channels
        .contains_key(&channel.trim().to_lowercase())
    {
        true => format!("it reported to {location}, and no chat there is known for it"),
        false => format!("it reported to {location}, which did not come over"),
    };
    if let Some(mut to) = to {
        if delivery.thread_id != Value::Null {
            to = format!("{to}:{}", word(&delivery.thread_id));
        }
        // Without a channel, the address may name one.
        let channel = channel
            .or(to.split_once(':').map(|(channel, _)| channel))
            .unwrap_or("");
        let chat = routes::chat(config, channel, &to);
        return chat
            .map(Some)
            .ok_or_else(|| unreachable(channel, &format!("{channel} {to}")));
    }
    let made_in = job
        .session_key
        .as_ref()
        .and_then(|key| SessionKey::parse(key, agent).ok());
    let chat = made_in.and_then(|key| routes::chat_named(config, &key.name));
    let own = Target::Session(SessionKey::new(agent, "main"));
    let usual = chat.or(config.directory().owner.clone()).unwrap_or(own);
    match channel {
        Some(channel) if !usual.to_string().starts_with(channel) => {
            Err(unreachable(channel, channel))
        }
        _ => Ok(Some(usual)),
    }
}
