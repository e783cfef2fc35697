//! Sub-agents: runs with a fresh context, whose results start a run in the conversation that started them.

use std::sync::{Arc, Mutex};

use peacrab::agent::tool::Output;
use peacrab::agent::{Ended, Hub, Source, SourceKind};
use peacrab::base::{Cancel, Code, Result, RunResult, SessionKey, Status, Stop, lock, text_of};
use peacrab::queue::{Quote, ReplyTo, Request, RunHandle, RunOptions, Work};
use peacrab::sys;
use serde::{Deserialize, Serialize};

use super::limits::MostChildren;
use crate::ext::background::limits::NON_OWNER_TASKS;
use crate::ext::background::{Activity, CompletionReport, Tasks, report};
use crate::ext::delivery::results;

const BRIEF: &str = "[You are a sub-agent. Do this task to its end. Your last reply is its result, for the assistant that asked.]";

pub fn start(
    hub: &Arc<Hub>,
    reply_to: &ReplyTo,
    task: &str,
    label: &str,
    model: Option<String>,
    parent: &Cancel,
    is_outside_text: bool,
) -> Result<String> {
    let name = format!(
        "{}child:{}",
        reply_to.grant.caller.prefix().unwrap_or_default(),
        sys::random_hex(4)
    );
    let origin = KIND.origin(&ChildRun {
        reply_to: Box::new(reply_to.clone()),
        label: label.to_owned(),
    });
    let (session, grant) = (
        SessionKey::new(&reply_to.session.agent, &name),
        reply_to.grant.clone().for_child(),
    );
    let request = Request {
        model: model.or(reply_to.model.clone()),
        is_outside_text,
        ..Request::new(
            session,
            Work::Message,
            format!("{BRIEF}\n{task}"),
            grant,
            origin,
        )
    };
    // Counting and starting are one step.
    static STARTING: Mutex<()> = Mutex::new(());
    let _starting = lock(&STARTING);
    check_room(hub, reply_to)?;
    let handle = hub.accept(&request, None)?;
    // A `/stop` that came meanwhile has not seen it.
    if parent.check() == Err(Stop::Aborted) {
        hub.abort(&handle);
    }
    Ok(handle.id.clone())
}

/// Whoever stops a child has been told so, and its parent is left alone.
fn report(hub: &Arc<Hub>, reply_to: &ReplyTo, label: &str, result: &RunResult) -> Result<()> {
    if result.status == Status::Aborted {
        return Ok(());
    }
    let (ending, said) = match &result.error {
        Some(error) => ("has failed", format!("{}\n{error}", result.reply)),
        None => ("has finished", result.reply.clone()),
    };
    let store = &hub.services().toolbox.store;
    let mut shown = Output::new(store, hub.config().limits.tool_result_bytes);
    shown.push(said.trim().as_bytes());
    let report = CompletionReport {
        key: format!("child:{}", result.run_id),
        news: format!("The sub-agent {} ({label}) {ending}.", result.run_id),
        has_failed: result.error.is_some(),
        quote: Quote {
            source: "Its result".into(),
            text: text_of(&shown.finish("")).into_owned(),
        },
        process: None,
    };
    report::send(hub, reply_to, report)
}

fn check_room(hub: &Hub, reply_to: &ReplyTo) -> Result<()> {
    let MostChildren(most) = *hub.config().section();
    let mut children = hub.queue.all_open();
    children.retain(|run| run.parent.is_some());
    let non_owner = reply_to.grant.caller.non_owner();
    let theirs = children
        .iter()
        .filter(|run| non_owner.is_some() && run.person.as_deref() == non_owner)
        .count();
    if children.len() >= most || theirs >= NON_OWNER_TASKS {
        let most = if theirs >= NON_OWNER_TASKS {
            theirs
        } else {
            most
        };
        return Err(Code::Busy.error(format!(
            "the limit of {most} sub-agents at once is reached (limits.children)"
        )));
    }
    Ok(())
}

pub const KIND: SourceKind = SourceKind::new::<ChildRun>("child");

#[derive(Serialize, Deserialize)]
struct ChildRun {
    #[serde(rename = "back")]
    reply_to: Box<ReplyTo>,
    label: String,
}

impl Source for ChildRun {
    fn options(&self) -> RunOptions {
        RunOptions {
            parent: Some((self.reply_to.clone(), self.label.clone())),
            ..RunOptions::background("subagent", None)
        }
    }

    fn deliver(&self, hub: &Arc<Hub>, request: &Request, ended: &Ended) -> Result<(), Stop> {
        let result = &ended.result;
        let reported = results::with_retries(hub, request, || {
            report(hub, &self.reply_to, &self.label, result)
        })?;
        results::log_failure(result, &reported);
        Ok(())
    }
}

pub struct Children;

impl Tasks for Children {
    fn list(&self, hub: &Hub) -> Vec<Activity> {
        let activity = |run: &Arc<RunHandle>| {
            Some(Activity::running(
                &run.id,
                "child",
                &run.preview,
                run.accepted_at,
                run.parent.as_ref()?,
            ))
        };
        hub.queue.all_open().iter().filter_map(activity).collect()
    }

    fn output(&self, hub: &Hub, id: &str) -> Option<String> {
        hub.queue.find(id).map(|run| run.events.reply())
    }

    fn kill(&self, hub: &Arc<Hub>, id: &str) -> Result<()> {
        hub.queue.find(id).inspect(|run| hub.abort(run));
        Ok(())
    }
}
